"""Scores of predictions, and how much predictions vary with order.

A prediction is a row per example: class probabilities, or one number in the target's units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trainables.data import Kind

Scores = dict[str, float]  # a metric that has no meaning for the task, or is undefined, is left out


@dataclass(frozen=True)
class Metric:
    """A metric is the mean of one value per example. Their spread gives its standard error, and paired tests.

    Where it is no plain mean, an example's value is the metric plus that example's influence on it.
    """

    sign: int  # +1 if higher is better
    kinds: tuple[Kind, ...]  # the targets for which it has a meaning
    each: Callable[[Kind, np.ndarray, np.ndarray], np.ndarray]  # (kind, predictions, targets)
    squared: bool = False  # the best number to predict is the mean


def answers(kind: Kind, predictions: np.ndarray) -> np.ndarray:
    """What the model says: the likeliest class, the nearest integer, or the number itself."""
    if kind == "classes":
        return predictions.argmax(-1)
    return predictions[..., 0].round() if kind == "integer" else predictions[..., 0]


def _errors(kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return answers(kind, predictions) - targets


def _graded(kind: Kind, predictions: np.ndarray) -> np.ndarray:
    """The number that is correlated with the target: for two classes, the probability of the second."""
    return predictions[:, -1] if kind == "classes" else answers(kind, predictions)


def _correlation(kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Pearson's R; zero if either side is constant."""
    said = _graded(kind, predictions)
    if not (np.ptp(said) and np.ptp(targets)):
        return np.zeros(len(targets))
    x, y = ((values - values.mean()) / values.std() for values in (said, targets))
    r = (x * y).mean()
    return r + x * y - r * (x * x + y * y) / 2


def _mean_of_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Per-example values for the mean, over the classes that occur, of each class's mean of `values`."""
    _, codes, counts = np.unique(classes, return_inverse=True, return_counts=True)
    means = np.bincount(codes, values) / counts
    return means.mean() + (values - means[codes]) * len(codes) / (len(counts) * counts[codes])


def _balanced_accuracy(kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return _mean_of_classes(_errors(kind, predictions, targets) == 0, targets)


def _auroc(kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each class against the rest, averaged, with DeLong's influences; one half if only one class occurs."""
    present, areas = np.unique(targets).astype(int), []
    for label in present if len(present) > 1 else []:
        scores, positive, placements = predictions[:, label], targets == label, np.empty(len(targets))
        # The share of the other side that each is ranked right with.
        for side, sign in ((positive, 1), (~positive, -1)):
            others, own = np.sort(sign * scores[~side]), sign * scores[side]
            placements[side] = (others.searchsorted(own) + others.searchsorted(own, "right")) / (2 * len(others))
        values = _mean_of_classes(placements, positive)
        areas.append(2 * values - values.mean())
    return np.mean(areas, axis=0) if areas else np.full(len(targets), 0.5)


_NUMBERS: tuple[Kind, ...] = ("integer", "real")
METRICS = {
    "accuracy": Metric(+1, ("classes", "integer"), lambda *given: _errors(*given) == 0),
    "balanced_accuracy": Metric(+1, ("classes",), _balanced_accuracy),
    "auroc": Metric(+1, ("classes",), _auroc),
    "mae": Metric(-1, _NUMBERS, lambda *given: np.abs(_errors(*given))),
    "mse": Metric(-1, _NUMBERS, lambda *given: np.square(_errors(*given)), squared=True),
    "correlation": Metric(+1, ("classes", *_NUMBERS), _correlation, squared=True),
}


def can_score(metric: str, kind: Kind, classes: int) -> bool:
    """Three classes have no order to be correlated with."""
    return kind in METRICS[metric].kinds and not (metric == "correlation" and classes > 2)


def score(metric: str, kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> float:
    return float(METRICS[metric].each(kind, predictions, targets).mean())


def standard_error(metric: str, kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> float:
    return float(METRICS[metric].each(kind, predictions, targets).std() / math.sqrt(len(targets)))


def scores(kind: Kind, predictions: np.ndarray, targets: np.ndarray, objective: str = "") -> Scores:
    """Every metric that has a meaning and is defined here; the objective in any case."""
    defined = {
        "correlation": np.ptp(targets) and np.ptp(_graded(kind, predictions)),
        "auroc": np.ptp(targets),
    }
    names = (name for name in METRICS if can_score(name, kind, predictions.shape[1]))
    return {
        name: score(name, kind, predictions, targets) for name in names if defined.get(name, 1) or name == objective
    }


def class_weights(metric: str, targets: np.ndarray, classes: int) -> np.ndarray:
    """How much an example of each class counts: for balanced accuracy, every class as much in all."""
    counts = np.bincount(targets.astype(int), minlength=classes)
    return len(targets) / (classes * counts.clip(min=1)) if metric == "balanced_accuracy" else np.ones(classes)


def target_variance(kind: Kind, targets: np.ndarray) -> float:
    """For classes, the variance of the one-hot target, summed over classes."""
    if kind == "classes":
        return float(1 - np.square(np.unique(targets, return_counts=True)[1] / len(targets)).sum())
    return float(targets.var())


def variance_over_passes(passes: np.ndarray) -> float:
    """[passes, examples, outputs]: the unbiased variance over passes, summed over outputs, for the mean example."""
    return float(passes.var(axis=0, ddof=1).sum(-1).mean())


def flip_share(kind: Kind, passes: np.ndarray) -> float:
    """The share of examples whose answer is not the same in all passes."""
    said = answers(kind, passes)
    return float((said != said[0]).any(0).mean())
