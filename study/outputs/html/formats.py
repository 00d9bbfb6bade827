"""Numbers and settings as the report writes them."""

from study.analysis.intervals import Interval
from study.analysis.summary import short
from study.outputs.html.task_data import TaskData
from trainables.learners.training import Params


def number(value: float, like: float | None = None) -> str:
    """With as many decimals as `like` would get, so that a spread lines up with its score."""
    size = abs(value if like is None else like)
    return format(value, "z,.0f" if size >= 1000 else "z.4f" if size >= 0.01 or not size else ".2e")


def score(value: float, data: TaskData, like: float | None = None) -> str:
    """Errors can have any size; the other metrics are at most one."""
    return number(value, 1 if data.sign > 0 else like)


def difference(found: Interval, data: TaskData) -> str:
    """Each number has its sign, and as many decimals as the farther end needs. An end is never rounded to zero."""
    like = max(abs(found.low), abs(found.high))

    def signed(value: float) -> str:
        shown = score(value, data, like)
        return f"{value:+.1g}" if value and not float(shown.replace(",", "")) else "+" * (value > 0) + shown

    value, low, high = map(signed, found)
    return f"{value} [{low}, {high}]"


def count(value: float) -> str:
    value = float(f"{value:.3g}")  # Rounding comes first, since it may reach the next unit.
    scale, suffix = next((s for s in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= s[0]), (1, ""))
    return f"{value / scale:,g}{suffix}"


def settings(values: Params) -> list[str]:
    return [f"{key} {short(value)}" for key, value in values.items()]


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
