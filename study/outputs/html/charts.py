"""A task's charts of cost, order, set size and the search."""

from collections.abc import Callable
from statistics import fmean

import numpy as np

from study.analysis.importance import importances
from study.outputs.html import plots
from study.outputs.html.formats import settings
from study.outputs.html.plots import GREY, Chart, axes, focused, line, series, text
from study.outputs.html.task_data import TaskData, Tested
from study.record.runs import Run, complete, kept_epoch, signed_score
from trainables.targets import Survival, metrics

SIZE_BINS, LEAST_IN_BIN = 16, 80
LEAST_FOR_IMPORTANCE = 8  # trials
MOST_EPOCHS = 200  # points of a curve
MOST_CLASSES = 6  # that get a chart of their output
# These are scored anew in each bin.
NO_PLAIN_MEANS = ("correlation", "auroc", "average_precision", "balanced_accuracy", "c_index")
SAMPLES, DRAWS = (1, 2, 4, 8, 16), 32


def charts(data: TaskData) -> list[Chart]:
    """Return the charts that have something to show."""
    made = [focused(data, _cost(data)), *_samples(data), _order(data), focused(data, _truncation(data)), *_sizes(data)]
    made += [_importance(data), _history(data), focused(data, _curves(data))]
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
    for model, runs in data.trials.items():
        points = [(run.outcome.metrics["cost"], _score(run)) for run in complete(runs)]
        traces += series(data, model, points, "markers", marker={"opacity": 0.45}, text=_notes(complete(runs)))
    for model, tested in data.tested.items():
        point = (tested.summary.numbers["cost"], tested.summary.numbers["val_score"])
        marker = {"size": 16 if model == data.recommended else 11, "symbol": "diamond"}
        traces += series(data, model, [point], "markers", marker=marker)
        traces[-1]["meta"]["winner"] = True
    if data.tested:  # The page finds the front among the winners that it shows.
        ring, style = {"size": 22, "symbol": "circle-open", "color": "#555"}, GREY | {"shape": "hv"}
        traces.append(line("front", [], line=style, mode="lines+markers", marker=ring, meta={"front": data.sign}))
    caption = "Diamonds are winners and dots other complete trials. No cheaper winner beats a ringed one."
    if not data.target.format1:
        caption += " These are the trials' own scores, and the table's are those of the tested seeds."
    layout = axes("multiply-adds per example", f"validation {data.metric}", x="log")
    return Chart("Score against cost", caption, traces, layout)


def _samples(data: TaskData) -> list[Chart]:
    scores, variances = [], []
    for model, tested in data.tested.items():
        if tested.passes is not None and tested.summary.numbers.get("permutation_variance"):
            if data.can_score(tested.probed):
                drawn = [_scores_of_draws(data, tested, n) for n in SAMPLES]
                points = [(n, found[0]) for n, found in zip(SAMPLES, drawn, strict=True)]
                scores += series(data, model, points, error_y=plots.whiskers(drawn, plots.colour(data, model)))
            spread = data.target.variance(data.targets)
            means = {n: tested.passes.reshape(-1, n, *tested.passes.shape[1:]).mean(1) for n in SAMPLES}
            found = [(n, metrics.variance_over_passes(means[n]) / spread) for n in SAMPLES if spread]
            variances += series(data, model, [point for point in found if point[1] > 0])
    caption = (
        f"One trained model each, on a sample of test examples: the mean and standard deviation over {DRAWS} draws of "
        "passes. Ensembles are left out, and so are models that order cannot move."
    )
    layouts = [
        axes("mc_samples", f"test {data.metric}", x="log"),
        axes("mc_samples", _variance_title(data), "log", "log"),
    ]
    for layout in layouts:
        layout["xaxis"]["tickvals"] = SAMPLES
    falling = "It should fall as one over their number."
    return [
        Chart("Score against Monte Carlo samples", caption, scores, layouts[0]),
        Chart("Permutation variance against samples", falling, variances, layouts[1]),
    ]


def _scores_of_draws(data: TaskData, tested: Tested, samples: int) -> tuple[float, float, float]:
    """Return the mean score and a standard deviation either side. In a draw, each example picks its own passes."""
    assert tested.passes is not None
    rng, (passes, examples, _) = np.random.default_rng(0), tested.passes.shape
    scores = []
    for _ in range(DRAWS):
        chosen = rng.random((passes, examples)).argpartition(samples, axis=0)[:samples]
        scores.append(data.score(tested.passes[chosen, np.arange(examples)].mean(0), tested.probed))
    return fmean(scores), fmean(scores) - np.std(scores), fmean(scores) + np.std(scores)


def _order(data: TaskData) -> Chart:
    traces = []
    for model, tested in data.tested.items():
        levels = {"elements": "order of elements", "members": "order of member sets"}
        found = [(name, tested.summary.numbers.get(f"permutation_variance_{key}")) for key, name in levels.items()]
        if points := [point for point in found if point[1]]:
            bars = {"type": "bar", "marker": {"color": plots.colour(data, model)}, "textposition": "auto"}
            traces.append(line(model, points, text=text(model[:20]), **bars, **plots.of_model(data, model)))
    caption = (
        "The variance of one pass when only that level is permuted. Ensembles are not measured by level; any other "
        "missing bar is zero."
    )
    return Chart("Order sensitivity by level", caption, traces, axes("", _variance_title(data), "category"))


def _variance_title(data: TaskData) -> str:
    return "variance of the log hazard" if isinstance(data.target, Survival) else "share of target variance"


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
        in_all_folds = (k for k in tried if len(best.get(k, ())) == max(data.entry.folds, 1))
        traces += series(data, model, [(str(k), fmean(best[k].values())) for k in in_all_folds])
    layout = axes("truncate_k", f"validation {data.metric}", "category")
    layout["xaxis"]["categoryarray"] = list(map(str, tried))
    caption = f"The best trial at each k{' that every fold has tried' if data.entry.folds else ''}."
    return Chart("Score against truncation", f"{caption} Those stopped early count as they stood.", traces, layout)


def _sizes(data: TaskData) -> list[Chart]:
    if not data.tested:
        return []
    sizes, classes = data.sizes, data.target.classes
    count = min(SIZE_BINS, max(3, len(sizes) // LEAST_IN_BIN))
    edges = np.unique(sizes if len(np.unique(sizes)) <= count else np.quantile(sizes, np.arange(count) / count))
    bins = [inside for i in range(len(edges)) if (inside := np.digitize(sizes, edges) == i + 1).any()]
    if len(bins) < 2:
        return []

    scorable = list(filter(data.can_score, bins))

    def binned(measure: Callable[[np.ndarray], float], shown: list[np.ndarray]) -> list[tuple[float, float]]:
        return [(float(np.median(sizes[inside])), measure(inside)) for inside in shown]

    def means(values: np.ndarray) -> list[tuple[float, float]]:
        return binned(lambda inside: values[inside].mean(), bins)

    def scored(predictions: np.ndarray, values: np.ndarray) -> list[tuple[float, float]]:
        if data.metric in NO_PLAIN_MEANS or data.target.parts:
            return binned(lambda inside: fmean(data.score(seed[inside], inside) for seed in predictions), scorable)
        return means(values.mean(0))

    table, dotted = data.analysis.table, {"line": GREY | {"width": 3}, "mode": "lines", "showlegend": True}
    scores = [trace for m, t in data.tested.items() for trace in series(data, m, scored(t.predictions, t.values))]
    if size_only := table.baselines.get("size_baseline"):
        scores.append(line("size only", scored(size_only.outputs, table.examples.values(size_only)), **dotted))
    scale, across = "log" if sizes.max() > 30 * max(sizes.min(), 1) else "linear", "elements in the example"
    layout = axes(across, f"test {data.metric}", scale)
    caption = "Test examples by size, as a mean over seeds."
    if len(scorable) < len(bins):
        caption += " Sizes whose targets are too alike for a score are left out."
    made = [Chart("Score against set size", caption, scores, layout)] if scorable else []

    caption = "Where the target follows set size, a model can score by counting alone."
    if len(classes) > 2:
        commonest = np.sort((-np.bincount(data.targets.astype(int))).argsort(kind="stable")[:MOST_CLASSES])
        truths = {int(label): data.targets == label for label in commonest}
    else:
        truth = data.target.in_units_of_last_output(data.targets)
        truths = {} if truth is None else {-1: truth}
    for column, truth in truths.items():
        mean_outputs = {model: means(tested.predictions[..., column].mean(0)) for model, tested in data.tested.items()}
        outputs = [trace for model, points in mean_outputs.items() for trace in series(data, model, points)]
        layout = axes(across, f"probability of {text(classes[column][:30])}" if classes else "mean output", scale)
        title = "Output against set size" + (f": {classes[column][:30]}" if len(classes) > 2 else "")
        made.append(Chart(title, caption, [*outputs, line("target", means(truth), **dotted)], layout))
    return made


def _importance(data: TaskData) -> Chart:
    spaces = {pair.model: space for pair, space in data.record.manifest.spaces.items() if pair.task == data.task}
    rows = {
        model: found
        for model, runs in data.trials.items()
        if len(runs) >= LEAST_FOR_IMPORTANCE and (found := importances(spaces[model], runs, data.metric))
    }
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    traces = [
        plots.heat_map(list(map(text, keys)), [text(model)], [[row.get(key) for key in keys]])
        | {"name": text(model), "texttemplate": "%{z}", **plots.of_model(data, model)}
        for model, row in rows.items()
    ]
    layout = axes("", "", "category", "category")
    layout["yaxis"] |= {"showgrid": False}
    layout["xaxis"] |= {"showgrid": False}
    caption = "What sets the best trials apart from the rest (PED-ANOVA). With few trials it is a rough guide."
    return Chart("Hyperparameter importance", caption, traces, layout)


def _history(data: TaskData) -> Chart:
    traces = []
    for model, runs in data.trials.items():
        points = [(run.trial, _score(run)) for run in runs]
        traces += series(data, model, points, "markers", marker={"size": 5, "opacity": 0.45}, text=_notes(runs))
        best = np.full((max(data.entry.folds, 1), 1 + max((run.trial for run in runs), default=0)), np.nan)
        for run in runs:
            best[run.pair.fold or 0, run.trial] = signed_score(run, data.metric)
        so_far = data.sign * np.fmax.accumulate(best, 1).mean(0)
        points = [(trial, score) for trial, score in enumerate(so_far) if np.isfinite(score)]
        traces += series(data, model, points, "lines", line={"shape": "hv"})
    caption = f"Each trial, and the best so far{', averaged over folds' if data.entry.folds else ''}."
    layout = axes("trial", f"validation {data.metric}")
    layout["xaxis"]["tickformat"] = ",d"
    layout["xaxis"]["dtick"] = max(1, max(map(len, data.trials.values())) // max(data.entry.folds, 1) // 6)
    has_searched = any(run.trial and not run.members for runs in data.trials.values() for run in runs)
    return Chart("Search history", caption, traces if has_searched else [], layout)


def _curves(data: TaskData) -> Chart:
    """Format 1 validated no final run under folds, so its winning trials stand in."""
    traces, name = [], f"val_{data.metric}"
    for model in (model for model in data.tested if data.record.manifest.models[model].has_epochs):
        folds = data.analysis.table.folds[model]
        runs = [run if name in run.outcome.curve[0] else f.winner for f in folds for run in complete(f.tested)]
        curves = [[row[name] for row in run.outcome.curve] for run in runs]
        longest = max(map(len, curves))
        points = list(enumerate(np.mean([np.pad(c, (0, longest - len(c)), "edge") for c in curves], 0), 1))
        traces += series(data, model, points[:: longest // MOST_EPOCHS + 1], "lines")
        kept = [kept_epoch(run, data.metric, by_loss=data.entry.inner_folds > 1) for run in runs]
        marks = [(epoch + 1, curve[epoch]) for epoch, curve in zip(kept, curves, strict=True)]
        traces += series(data, model, marks, "markers", marker={"symbol": "circle-open", "size": 8})
    caption = (
        "The mean of the trainings behind the table's scores; one that has ended stays at its last value. A ring is "
        "the epoch that a training kept. The table scores those weights with all passes."
    )
    if data.entry.inner_folds <= 1 and not data.target.format1:
        caption += " It then subtracts what picking the best epoch adds by chance."
    return Chart("Learning curves", caption, traces, axes("epoch", f"validation {data.metric}"))


def _notes(runs: list[Run]) -> list[str]:
    return [
        "<br>".join(map(text, [f"trial {run.trial}, {run.outcome.state}", *settings(run.settings)])) for run in runs
    ]


def _score(run: Run) -> float:
    assert run.outcome.val_score is not None
    return run.outcome.val_score
