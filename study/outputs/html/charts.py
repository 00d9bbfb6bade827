"""A task's charts, as Plotly figures in plain dicts, which are much quicker to build than its classes."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from plotly.colors import qualitative

from study.analysis.importance import importances
from study.outputs.html.formats import settings
from study.outputs.html.task_data import TaskData
from study.record.runs import Run, signed_score
from trainables.targets import metrics

Trace = dict[str, Any]
COLOURS = [*qualitative.D3[:7], "#d4a800", qualitative.D3[9], "#393b79", "#8fbc5a", *qualitative.Dark24]
GREY = {"color": "#555", "dash": "dot", "width": 1.5}
SIZE_BINS, LEAST_IN_BIN = 16, 80
LEAST_FOR_IMPORTANCE = 8  # trials
MOST_EPOCHS = 200  # points of a curve
NO_PLAIN_MEANS = (
    "correlation",
    "auroc",
    "average_precision",
    "balanced_accuracy",
    "c_index",
)  # These are scored anew in each bin.
SAMPLES = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    traces: list[Trace]
    layout: dict[str, Any]


def colour(data: TaskData, model: str) -> str:
    return COLOURS[list(data.record.manifest.models).index(model) % len(COLOURS)]


def charts(data: TaskData) -> list[Chart]:
    """Return the charts that have something to show."""
    made = [_cost(data), *_samples(data), _order(data), _truncation(data), *_sizes(data)]
    made += [_importance(data), _history(data), _curves(data)]
    return [_ticked(chart) for chart in made if chart.traces]


def _ticked(chart: Chart) -> Chart:
    """Set the ticks of logarithmic axes. On a short one, Plotly would print its labels on top of each other."""
    for axis in "xy":
        if chart.layout[f"{axis}axis"]["type"] == "log":
            values = [value for trace in chart.traces for value in trace[axis]]
            chart.layout[f"{axis}axis"]["dtick"] = 1 if max(values) > 300 * min(values) else "D2"  # 1, 2, 5, 10
    return chart


def _cost(data: TaskData) -> Chart:
    traces = []
    front: list[tuple[float, float]] = []
    for model, runs in data.trials.items():
        complete = [run for run in runs if run.outcome.state == "complete"]
        points = [(run.outcome.metrics["cost"], _score(run)) for run in complete]
        traces += _series(data, model, points, "markers", marker={"size": 6, "opacity": 0.45}, text=_notes(complete))
    winners = {m: (t.summary.numbers["cost"], t.summary.numbers["val_score"]) for m, t in data.tested.items()}
    for model, point in winners.items():
        traces += _series(data, model, [point], "markers", marker={"size": 13, "symbol": "diamond"})
    for cost, score in sorted(winners.values(), key=lambda point: (point[0], -data.sign * point[1])):
        if not front or data.sign * (score - front[-1][1]) > 0:
            front.append((cost, score))
    ring = {"size": 22, "symbol": "circle-open", "color": "#555"}
    if front:
        traces.append(_line("front", front, line=GREY | {"shape": "hv"}, mode="lines+markers", marker=ring))
    caption = "Diamonds are winners and dots other complete trials. No cheaper winner beats a ringed one."
    layout = _axes("multiply-adds per example", f"validation {data.metric}", x="log")
    return Chart("Score against cost", caption, traces, layout)


def _samples(data: TaskData) -> list[Chart]:
    scores, variances = [], []
    for model, tested in data.tested.items():
        if tested.passes is not None and tested.summary.numbers.get("permutation_variance"):
            means = {n: tested.passes.reshape(-1, n, *tested.passes.shape[1:]).mean(1) for n in SAMPLES}
            found = [(n, fmean(data.score(rows, tested.probed) for rows in means[n])) for n in SAMPLES]
            scores += _series(data, model, found)
            spread = data.target.variance(data.targets)
            found = [(n, metrics.variance_over_passes(means[n]) / spread) for n in SAMPLES if spread]
            variances += _series(data, model, [point for point in found if point[1] > 0])
    caption = "One trained winner per model, on a sample of test examples. Models that order cannot move are left out."
    axes = [
        _axes("mc_samples", f"test {data.metric}", x="log"),
        _axes("mc_samples", "share of target variance", "log", "log"),
    ]
    for layout in axes:
        layout["xaxis"]["tickvals"] = SAMPLES
    return [
        Chart("Score against Monte Carlo samples", caption, scores, axes[0]),
        Chart("Permutation variance against samples", "It should fall as one over their number.", variances, axes[1]),
    ]


def _order(data: TaskData) -> Chart:
    moved = {m: t.summary.numbers for m, t in data.tested.items()}
    traces = []
    for level, name, shade in (
        ("elements", "order of elements", "#34495e"),
        ("members", "order of member sets", "#a9b7c6"),
    ):
        found = {m: n[key] for m, n in moved.items() if n.get(key := f"permutation_variance_{level}")}
        bars = {"type": "bar", "marker": {"color": shade}, "showlegend": True}
        if found:
            traces.append(_line(name, [(_text(m), value) for m, value in found.items()]) | bars)
    caption = "The variance of one pass when only that level is permuted. A missing bar is zero."
    return Chart("Order sensitivity by level", caption, traces, _axes("", "share of target variance", "category"))


def _truncation(data: TaskData) -> Chart:
    traces = []
    trials = {model: runs for model, runs in data.trials.items() if runs and "truncate_k" in runs[0].params}
    tried = sorted(
        {run.params["truncate_k"] for runs in trials.values() for run in runs},
        key=lambda k: np.inf if k == "all" else k,
    )
    for model, runs in trials.items() if len(tried) > 1 else ():
        best: dict[object, dict[int | None, float]] = {}  # by k and fold
        for run in sorted(runs, key=lambda run: signed_score(run, data.metric)):
            best.setdefault(run.params["truncate_k"], {})[run.pair.fold] = _score(run)
        traces += _series(data, model, [(str(k), np.mean(list(best[k].values()))) for k in tried if k in best])
    layout = _axes("truncate_k", f"validation {data.metric}", "category")
    layout["xaxis"]["categoryarray"] = list(map(str, tried))
    return Chart(
        "Score against truncation", "The best trial at each k. Those stopped early count as they stood.", traces, layout
    )


def _sizes(data: TaskData) -> list[Chart]:
    if not data.tested:
        return []
    sizes, classes = data.sizes, data.target.classes
    count = min(SIZE_BINS, max(3, len(sizes) // LEAST_IN_BIN))
    edges = np.unique(sizes if len(np.unique(sizes)) <= count else np.quantile(sizes, np.arange(count) / count))
    bins = [inside for i in range(len(edges)) if (inside := np.digitize(sizes, edges) == i + 1).any()]
    if len(bins) < 2:
        return []

    def binned(values: np.ndarray) -> list[tuple[float, float]]:
        return [(float(np.median(sizes[inside])), values[inside].mean()) for inside in bins]

    scores, outputs = [], []
    for model, tested in data.tested.items():
        points = binned(tested.values.mean(0))
        if data.metric in NO_PLAIN_MEANS or data.target.parts:
            points = [(x, data.score(tested.predictions[b], b)) for (x, _), b in zip(points, bins, strict=True)]
        scores += _series(data, model, points)
        outputs += _series(data, model, binned(tested.predictions[:, -1]))
    if (truth := data.target.in_units_of_last_output(data.targets)) is None:
        outputs = []
    else:
        outputs.append(_line("target", binned(truth), line=GREY | {"width": 3}, mode="lines", showlegend=True))
    scale, across = "log" if sizes.max() > 30 * max(sizes.min(), 1) else "linear", "elements in the example"
    said = f"probability of {_text(classes[-1][:30])}" if classes else "mean output"
    caption = "Where the target follows set size, a model can score by counting alone."
    return [
        Chart(
            "Score against set size",
            "Test examples, grouped by size.",
            scores,
            _axes(across, f"test {data.metric}", scale),
        ),
        Chart("Output against set size", caption, outputs, _axes(across, said, scale)),
    ]


def _importance(data: TaskData) -> Chart:
    spaces = {pair.model: space for pair, space in data.record.manifest.spaces.items() if pair.task == data.task}
    rows = {
        model: found
        for model, runs in data.trials.items()
        if len(runs) >= LEAST_FOR_IMPORTANCE and (found := importances(spaces[model], runs, data.metric))
    }
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    trace = {
        **{"type": "heatmap", "x": list(map(_text, keys)), "y": list(map(_text, rows))},
        "z": [[round(row[key], 2) if key in row else None for key in keys] for row in rows.values()],
        **{
            "colorscale": [[0, "#f4f7fb"], [1, "#1f5fa8"]],
            "zmin": 0,
            "zmax": 1,
            "showscale": False,
            "xgap": 2,
            "ygap": 2,
        },
        **{"texttemplate": "%{z}", "hoverinfo": "skip"},
    }
    layout = _axes("", "", "category", "category")
    layout["yaxis"] |= {"autorange": "reversed", "showgrid": False}
    layout["xaxis"] |= {"showgrid": False}
    caption = "What sets the best trials apart from the rest (PED-ANOVA). With few trials it is a rough guide."
    return Chart("Hyperparameter importance", caption, [trace] if rows else [], layout)


def _history(data: TaskData) -> Chart:
    traces = []
    for model, runs in data.trials.items():
        points = [(run.trial, _score(run)) for run in runs]
        traces += _series(data, model, points, "markers", marker={"size": 5, "opacity": 0.45}, text=_notes(runs))
        best = np.full((max(data.entry.folds, 1), 1 + max((run.trial for run in runs), default=0)), np.nan)
        for run in runs:
            best[run.pair.fold or 0, run.trial] = signed_score(run, data.metric)
        so_far = data.sign * np.fmax.accumulate(best, 1).mean(0)
        points = [(trial, score) for trial, score in enumerate(so_far) if np.isfinite(score)]
        traces += _series(data, model, points, "lines", line={"shape": "hv"})
    caption = f"Each trial, and the best so far{', averaged over folds' if data.entry.folds else ''}."
    layout = _axes("trial", f"validation {data.metric}")
    layout["xaxis"]["tickformat"] = ",d"
    layout["xaxis"]["dtick"] = max(1, max(map(len, data.trials.values())) // max(data.entry.folds, 1) // 6)
    return Chart("Search history", caption, traces, layout)


def _curves(data: TaskData) -> Chart:
    traces = []
    for model, runs in data.trials.items():
        winner = data.summaries[model].winner if model in data.summaries else None
        run = winner or max(runs, key=lambda run: signed_score(run, data.metric), default=None)
        if run and data.record.manifest.models[model].has_epochs:
            points = [(epoch, row[f"val_{data.metric}"]) for epoch, row in enumerate(run.outcome.curve, 1)]
            traces += _series(
                data, model, points[:: len(points) // MOST_EPOCHS + 1], "lines" if points[1:] else "markers"
            )
    return Chart("Learning curves", "Each model's winning trial.", traces, _axes("epoch", f"validation {data.metric}"))


def _series(data: TaskData, model: str, points: list[Any], mode: str = "lines+markers", **style: Any) -> list[Trace]:
    shade = {"color": colour(data, model)}
    style |= {part: shade | style.get(part, {}) for part in ("line", "marker")}
    return [_line(model, points, mode=mode, meta=list(data.trials).index(model), **style)] if points else []


def _line(name: str, points: Iterable[tuple[Any, Any]], **style: Any) -> Trace:
    def short(value: Any) -> Any:
        return value if isinstance(value, str) else float(f"{value:.5g}")

    x, y = ([short(point[axis]) for point in points] for axis in (0, 1))
    return {"name": _text(name), "x": x, "y": y, "showlegend": False, **style}


def _axes(across: str, up: str, x: str = "linear", y: str = "linear") -> dict[str, Any]:
    return {"xaxis": {"title": {"text": across}, "type": x}, "yaxis": {"title": {"text": up}, "type": y}}


def _notes(runs: list[Run]) -> list[str]:
    return ["<br>".join(map(_text, [f"trial {run.trial}, {run.outcome.state}", *settings(run)])) for run in runs]


def _score(run: Run) -> float:
    assert run.outcome.val_score is not None
    return run.outcome.val_score


def _text(text: str) -> str:
    """Plotly reads a few HTML tags in any text."""
    return html.escape(text, quote=False)
