"""The pictures that go into a paper, from a task's test predictions: those that suit its kind of target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from study.analysis.predictions import Examples, Predicted
from study.outputs.html import curves, plots
from study.outputs.html.plots import COLOURS, GREY, Chart, Trace, axes, line, series, text
from study.outputs.html.task_data import TaskData
from trainables.targets.survival import Survival

MOST_CLASSES, MOST_TARGETS = 20, 6  # that are drawn
MOST_POINTS, IN_BIN, MOST_BINS = 1500, 25, 10


@dataclass(frozen=True)
class _Question:
    """A question of yes or no, and the probabilities that one model gave it."""

    examples: Examples
    is_positive: np.ndarray
    probabilities: np.ndarray  # [seeds, examples]
    draw: Callable[..., list[Trace]]  # takes the points and the mode

    def mean_curve(self, curve: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> list[tuple[float, float]]:
        """Curves are taken in each fold and seed and then averaged, as the scores are."""
        parts = [part for part in self.examples.parts if np.ptp(self.is_positive[part] * 1)]
        each = [np.mean([curve(self.is_positive[p], row[p]) for row in self.probabilities], 0) for p in parts]
        weights = [part.stop - part.start for part in parts]
        return list(zip(curves.GRID, np.average(each, 0, weights), strict=True)) if parts else []


def charts(data: TaskData) -> list[Chart]:
    if not data.tested:
        return []
    examples, predicted = data.analysis.table.examples, data.analysis.table.models[data.recommended]
    made = [_differences(data)]
    if isinstance(data.target, Survival):
        made.append(_survival(data, examples, predicted))
    elif data.target.has_logits:
        made += _of_classes(data, examples, predicted)
    elif examples.by_target:
        made += [_scatter(data, o.examples, o.of(predicted), o.name) for o in examples.by_target[:MOST_TARGETS]]
    else:
        made.append(_scatter(data, examples, predicted, "value"))
    return [chart for chart in made if chart.traces]


def _differences(data: TaskData) -> Chart:
    traces, others = [], list(data.tested.items())[1:]
    for model, tested in others:
        found = tested.summary.interval("recommended_difference")
        bars = plots.whiskers([found], plots.colour(data, model))
        traces += series(data, model, [(found.value, text(model))], "markers", marker={"size": 9}, error_x=bars)
    better = "right" if data.sign > 0 else "left"
    caption = f"Paired by example, with 95% intervals widened for the number of models. Better is to the {better}."
    layout = axes(f"difference in {data.metric}", "", y="category")
    layout["xaxis"] |= {"zeroline": True, "zerolinecolor": "#555", "rangemode": "tozero"}
    layout["yaxis"] |= {"autorange": "reversed", "dtick": 1}
    return Chart(f"Difference from {data.recommended}", caption, traces, layout)


def _of_classes(data: TaskData, examples: Examples, predicted: Predicted) -> list[Chart]:
    questions, whose = _questions(data, examples, predicted)
    rocs, precisions, calibrations = [], [], []
    for question in questions:
        points = question.mean_curve(curves.roc)
        rocs += question.draw([(0, 0), *points] if points else [], "lines")
        precisions += question.draw(question.mean_curve(curves.precision), "lines")
        bins, seeds = min(MOST_BINS, max(3, len(question.is_positive) // IN_BIN)), len(question.probabilities)
        found = curves.calibration(np.tile(question.is_positive, seeds), question.probabilities.ravel(), bins)
        calibrations += question.draw(found, "lines+markers")
    diagonal, mean = (
        line("", [(0, 0), (1, 1)], mode="lines", line=GREY, hoverinfo="skip"),
        "Means over folds and seeds.",
    )
    made = [
        Chart("ROC curves", f"{whose} {mean}", [diagonal, *rocs], axes("false positive rate", "true positive rate")),
        Chart("Precision and recall", f"{whose} {mean}", precisions, axes("recall", "precision")),
        Chart(
            "Calibration",
            f"{whose} On the diagonal, a probability can be taken at its word.",
            [diagonal, *calibrations],
            axes("predicted probability", "observed share"),
        ),
    ]
    for chart in made:
        chart.layout["yaxis"]["range"] = chart.layout["xaxis"]["range"] = [-0.02, 1.02]
    return [*made, _confusion(data, examples, predicted)] if not examples.by_target else made


def _questions(data: TaskData, examples: Examples, predicted: Predicted) -> tuple[list[_Question], str]:
    """With two classes, every model gets a curve. Otherwise each class of the recommended model does."""

    def by_model(model: str) -> Callable[..., list[Trace]]:
        return lambda points, mode: series(data, model, points, mode)

    def by_name(name: str, number: int) -> Callable[..., list[Trace]]:
        style = {"showlegend": True, "line": {"color": COLOURS[number], "width": 2}}
        return lambda points, mode: [line(name[:30], points, mode=mode, **style)] if points else []

    if len(examples.classes) == 2:
        models = data.analysis.table.models
        found = [
            _Question(examples, examples.targets == 1, models[m].outputs[..., 1], by_model(m)) for m in data.tested
        ]
        return found, f'The positive class is "{examples.classes[1]}".'
    found = []
    targets = [(f"{one.name}: ", one.examples, one.of(predicted)) for one in examples.by_target]
    for prefix, own, rows in targets or [("", examples, predicted)]:
        for label in range(len(own.classes) == 2, len(own.classes)):
            if len(found) < MOST_CLASSES and (own.targets == label).any():
                draw = by_name(prefix + own.classes[label], len(found))
                found.append(_Question(own, own.targets == label, rows.outputs[..., label], draw))
    first = f", for the first {MOST_CLASSES}" if len(found) == MOST_CLASSES else ""
    return found, f"Each class against the rest, by {data.recommended}{first}."


def _confusion(data: TaskData, examples: Examples, predicted: Predicted) -> Chart:
    count = len(examples.classes)
    if count > MOST_CLASSES:
        return Chart("", "", [], {})
    cells = (examples.targets * count + predicted.answers).astype(int).ravel()
    counts = np.bincount(cells, minlength=count**2).reshape(count, count) / len(predicted.answers)
    trace = plots.heat_map(list(range(count)), list(range(count)), counts / counts.sum(1, keepdims=True).clip(min=1))
    trace |= {"text": [[f"{round(value, 1):,.10g}" for value in row] for row in counts], "texttemplate": "%{text}"}
    layout = axes("predicted class", "true class")
    for axis in layout.values():
        axis |= {
            "tickvals": list(range(count)),
            "ticktext": [text(c[:20]) for c in examples.classes],
            "showgrid": False,
        }
    layout["yaxis"]["autorange"] = "reversed"
    caption = f"Test examples by {data.recommended}, as a mean over seeds. The shade is the share of a row."
    return Chart("Confusion matrix", caption, [trace], layout)


def _scatter(data: TaskData, examples: Examples, predicted: Predicted, name: str) -> Chart:
    shown = np.random.default_rng(0).permutation(len(examples.targets))[:MOST_POINTS]
    outputs = max(predicted.outputs[..., 0], key=lambda seed: len(np.unique(seed)))  # A failed seed has the constant.
    points = list(zip(examples.targets[shown], outputs[shown], strict=True))
    ends = [(end, end) for end in (examples.targets[shown].min(), examples.targets[shown].max())]
    marker = {"color": plots.colour(data, data.recommended), "size": 5, "opacity": 0.4}
    traces = [line(data.recommended, points, mode="markers", marker=marker), line("", ends, mode="lines", line=GREY)]
    which = f"A sample of {MOST_POINTS:,} test examples" if len(shown) < len(examples.targets) else "Test examples"
    layout = axes(f"true {text(name[:30])}", f"predicted {text(name[:30])}")
    return Chart("Predicted against true", f"{which}, by one seed of {data.recommended}.", traces, layout)


def _survival(data: TaskData, examples: Examples, predicted: Predicted) -> Chart:
    risks = predicted.outputs[..., 0].mean(0)
    is_high = np.concatenate([risks[part] > np.median(risks[part]) for part in examples.parts])
    traces = []
    for name, group, shade in (("lower risk", ~is_high, "#2166ac"), ("higher risk", is_high, "#b2182b")):
        if group.any():
            points = curves.kaplan_meier(np.abs(examples.targets[group]), examples.targets[group] > 0)
            points = [*points[: -1 : len(points) // MOST_POINTS + 1], points[-1]]
            style = {"mode": "lines", "showlegend": True, "line": {"shape": "hv", "color": shade}}
            traces.append(line(f"{name} ({group.sum():,})", points, **style))
    layout = axes("time", "share without an event")
    layout["yaxis"]["range"] = [0, 1.02]
    caption = f"Test examples, divided in each fold at the median risk that {data.recommended} gave them."
    return Chart("Kaplan-Meier curves by risk", caption, traces, layout)
