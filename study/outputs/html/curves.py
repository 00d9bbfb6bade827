"""The curves by which predictions are judged, in NumPy."""

import numpy as np

GRID = np.linspace(0, 1, 101)


def _counts(is_positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the true and the false positives at each threshold, from the highest down."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    return np.bincount(ranks, is_positive).cumsum(), np.bincount(ranks, ~is_positive).cumsum()


def roc(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the true positive rate at each false positive rate of GRID."""
    true, false = (np.append(0, count / count[-1]) for count in _counts(is_positive, scores))
    return np.interp(GRID, false, true)


def precision(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the precision at which each recall of GRID is first reached."""
    true, false = _counts(is_positive, scores)
    return (true / (true + false))[(true / true[-1]).searchsorted(GRID.clip(min=1e-9) - 1e-12)]


def calibration(is_positive: np.ndarray, probabilities: np.ndarray, bins: int) -> list[tuple[float, float]]:
    """Return the mean probability and the share of positives in bins of about equal size. Ties share a bin."""
    places = np.digitize(probabilities, np.quantile(probabilities, np.arange(1, bins) / bins))
    return [(probabilities[places == b].mean(), is_positive[places == b].mean()) for b in np.unique(places)]


def kaplan_meier(times: np.ndarray, events: np.ndarray) -> list[tuple[float, float]]:
    """Return the share without an event just after each time, starting from (0, 1)."""
    distinct, places = np.unique(times, return_inverse=True)
    at_risk = np.bincount(places)[::-1].cumsum()[::-1]
    return [(0, 1), *zip(distinct, np.cumprod(1 - np.bincount(places, events) / at_risk), strict=True)]
