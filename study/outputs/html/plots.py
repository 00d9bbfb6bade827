"""The parts of a chart, as Plotly figures in plain dicts, which are much quicker to build than its classes."""

import html
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from plotly.colors import qualitative

from study.outputs.html.task_data import TaskData

Trace = dict[str, Any]
COLOURS = [*qualitative.D3[:7], "#d4a800", qualitative.D3[9], "#393b79", "#8fbc5a", *qualitative.Dark24]
GREY = {"color": "#555", "dash": "dot", "width": 1.5}
FAR_BEHIND = 3  # A model is off the scale if it trails the best by this many times as much as the median model does.


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    traces: list[Trace]
    layout: dict[str, Any]


def colour(data: TaskData, model: str) -> str:
    return COLOURS[list(data.record.manifest.models).index(model) % len(COLOURS)]


def of_model(data: TaskData, model: str) -> Trace:
    """Return what tells the page whose trace this is. It draws the recommended model's last."""
    return {"meta": {"model": list(data.trials).index(model), "recommended": model == data.recommended}}


def series(data: TaskData, model: str, points: list[Any], mode: str = "lines+markers", **style: Any) -> list[Trace]:
    shade, is_recommended = {"color": colour(data, model)}, model == data.recommended
    style["line"] = shade | {"width": 3.5 if is_recommended else 1.5} | style.get("line", {})
    style["marker"] = shade | {"size": 8 if is_recommended else 5} | style.get("marker", {})
    return [line(model, points, mode=mode, **of_model(data, model), **style)] if points else []


def line(name: str, points: Iterable[tuple[Any, Any]], **style: Any) -> Trace:
    def short(value: Any) -> Any:
        return value if isinstance(value, str) else float(f"{value:.5g}") if np.isfinite(value) else None

    x, y = ([short(point[axis]) for point in points] for axis in (0, 1))
    return {"name": text(name), "x": x, "y": y, "showlegend": False, **style}


def whiskers(found: Iterable[tuple[float, float, float]], shade: str) -> dict[str, Any]:
    """Return error bars from values with their low and high ends."""
    value, low, high = np.array(list(found)).T
    bars = {"array": (high - value).tolist(), "arrayminus": (value - low).tolist()}
    return bars | {"color": shade, "thickness": 1.2, "width": 3}


def axes(across: str, up: str, x: str = "linear", y: str = "linear") -> dict[str, Any]:
    return {"xaxis": {"title": {"text": across}, "type": x}, "yaxis": {"title": {"text": up}, "type": y}}


def focused(data: TaskData, chart: Chart) -> Chart:
    """Fit the axis of a score to the models that are not far behind, and say so if that hides others."""
    scores = {model: data.sign * tested.summary.numbers["test_mean"] for model, tested in data.tested.items()}
    if len(scores) < 3:
        return chart
    behind = {model: max(scores.values()) - score for model, score in scores.items()}
    error = data.summaries[data.recommended].numbers["standard_error"]
    allowed = FAR_BEHIND * max(float(np.median([*behind.values()])), error)
    far = {list(data.trials).index(model): model for model in behind if behind[model] > allowed}
    near: list[float] = []
    others: dict[str, list[float]] = {}
    for trace in (trace for trace in chart.traces if "model" in trace.get("meta", {})):
        is_far = trace["meta"]["model"] in far and not trace["meta"]["recommended"]
        values = others.setdefault(far[trace["meta"]["model"]], []) if is_far else near
        values += [value for value in trace["y"] if value is not None]
    if not near or min(near) == max(near):
        return chart
    low, high = min(near) - 0.1 * np.ptp(near), max(near) + 0.1 * np.ptp(near)
    if not (cut := [model for model, values in others.items() if any(not low <= value <= high for value in values)]):
        return chart
    chart.layout["yaxis"]["range"], chart.layout["meta"] = [low, high], {"focused": True}
    caption = f"{chart.caption} Off the scale until you single a model out: {', '.join(cut)}."
    return Chart(chart.title, caption, chart.traces, chart.layout)


def text(words: str) -> str:
    """Plotly reads a few HTML tags in any text."""
    return html.escape(words, quote=False)


def heat_map(columns: list[Any], rows: list[Any], shares: Any) -> Trace:
    """`shares` lie between 0 and 1, and may be None."""
    cells = [[None if share is None else round(float(share), 2) for share in row] for row in shares]
    look = {"colorscale": [[0, "#f4f7fb"], [1, "#1f5fa8"]], "zmin": 0, "zmax": 1, "xgap": 2, "ygap": 2}
    return {"type": "heatmap", "x": columns, "y": rows, "z": cells, "showscale": False, "hoverinfo": "skip", **look}
