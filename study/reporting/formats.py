"""Numbers and settings as the report writes them."""

from study.reporting.evidence import Evidence
from study.runs import Run


def number(value: float, like: float | None = None) -> str:
    """With as many decimals as `like` would get, so that a spread lines up with its score."""
    size = abs(value if like is None else like)
    return format(value, ",.0f" if size >= 1000 else "z.4f" if size >= 0.01 or not size else ".2e")


def score(value: float, evidence: Evidence, like: float | None = None) -> str:
    """Errors can have any size; the other metrics are at most one."""
    return number(value, 1 if evidence.sign > 0 else like)


def count(value: float) -> str:
    scale, suffix = next((s for s in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= s[0]), (1, ""))
    return f"{value / scale:.3g}{suffix}"


def settings(run: Run | None) -> list[str]:
    values = run.settings if run else {}
    return [f"{key} {value:.2g}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()]
