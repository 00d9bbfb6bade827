"""Scores of predictions, and how much predictions vary with order.

A prediction is a row per example: class probabilities, or one number in the target's units. An answer is what
follows from it: a class, or a number that is rounded if the target is whole.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainables.data import Kind

Scores = dict[str, float]  # a metric that has no meaning for the task, or is undefined, is left out
LEAST_PROBABILITY = np.finfo(np.float64).eps  # log_loss clips where scikit-learn does


@dataclass(frozen=True)
class Metric:
    """A metric is the mean of one value per example. Their spread gives its standard error, and paired tests.

    Where it is no plain mean, an example's value is the metric plus that example's influence on it.
    """

    scale: Literal["share", "correlation", "loss"]  # from 0 to 1, from -1 to 1, or from 0 up with lower being better
    kinds: tuple[Kind, ...]  # the targets for which it has a meaning
    each: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of predictions or answers, and targets
    of_answers: bool = False
    by_class: bool = False  # a rare class counts as much as a common one
    squared: bool = False  # the best number to predict is the mean

    @property
    def sign(self) -> int:
        """+1 if higher is better."""
        return -1 if self.scale == "loss" else 1

    @property
    def ranks(self) -> bool:
        """Whether it judges only the order of the probabilities, and so leaves open where one class ends."""
        return self.by_class and not self.of_answers

    def values(self, predictions: np.ndarray, said: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.each(said if self.of_answers else predictions, targets).astype(np.float64)


def answers(kind: Kind, predictions: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
    """The class that is likeliest relative to its threshold, the nearest whole number, or the number itself."""
    if kind == "classes":
        return (predictions if thresholds is None else predictions / thresholds).argmax(-1)
    return predictions[..., 0].round() if kind == "integer" else predictions[..., 0]


def _correlation(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Pearson's R, for two classes of the second one's probability; zero if either side is constant."""
    said = predictions[:, -1]
    if not (np.ptp(said) and np.ptp(targets)):
        return np.zeros(len(targets))
    x, y = ((values - values.mean()) / values.std() for values in (said, targets))
    r = (x * y).mean()
    return r + x * y - r * (x * x + y * y) / 2


def _mean_of_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Per-example values for the mean, over the classes that occur, of each class's mean of `values`."""
    codes = classes.astype(int)
    counts = np.bincount(codes)
    means, present = np.bincount(codes, values) / counts.clip(min=1), counts > 0
    return means[present].mean() + (values - means[codes]) * len(codes) / (present.sum() * counts[codes])


def _area_under_roc(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """With DeLong's influences. A placement is the share of the other side that an example is ranked right with."""
    placements = np.empty(len(scores))
    for side, sign in ((positive, 1), (~positive, -1)):
        others, own = np.sort(sign * scores[~side]), sign * scores[side]
        placements[side] = (others.searchsorted(own) + others.searchsorted(own, "right")) / (2 * len(others))
    values = _mean_of_classes(placements, positive)
    return 2 * values - values.mean()


def _average_precision(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The mean precision at each positive's score. An example also moves the precision of the positives below it."""
    cuts = np.sort(scores[positive])
    passed = len(scores) - np.sort(scores).searchsorted(cuts)
    precisions = (len(cuts) - cuts.searchsorted(cuts)) / passed
    below = cuts.searchsorted(scores, "right")
    gains, losses = (np.concatenate([[0], np.cumsum(part / passed)])[below] for part in (1, precisions))
    influences = positive * (precisions[below - 1] - precisions.mean() + gains) - losses
    return precisions.mean() + influences * len(scores) / len(cuts)


def _against_the_rest(
    of_one: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Of two classes the second is the positive one; more are averaged. One half if only one class occurs."""

    def each(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        present = np.flatnonzero(np.bincount(targets.astype(int)))
        if len(present) < 2:
            return np.full(len(targets), 0.5)
        labels = [1] if predictions.shape[1] == 2 else present
        return np.mean([of_one(predictions[:, label], targets == label) for label in labels], axis=0)

    return each


def _log_loss(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    right = predictions[np.arange(len(targets)), targets.astype(int)]
    return -np.log(right.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def _poisson_deviance(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    means = predictions[:, 0]
    return 2 * (targets * np.log(np.where(targets > 0, targets, means) / means) - targets + means)


_CLASSES: tuple[Kind, ...] = ("classes",)
_NUMBERS: tuple[Kind, ...] = ("integer", "real")
METRICS = {
    "accuracy": Metric("share", ("classes", "integer"), np.equal, of_answers=True),
    "balanced_accuracy": Metric(
        "share", _CLASSES, lambda said, y: _mean_of_classes(said == y, y), of_answers=True, by_class=True
    ),
    "auroc": Metric("share", _CLASSES, _against_the_rest(_area_under_roc), by_class=True),
    "average_precision": Metric("share", _CLASSES, _against_the_rest(_average_precision), by_class=True),
    "log_loss": Metric("loss", _CLASSES, _log_loss),
    "mae": Metric("loss", _NUMBERS, lambda said, y: np.abs(said[:, 0] - y)),
    "mse": Metric("loss", _NUMBERS, lambda said, y: np.square(said[:, 0] - y), squared=True),
    "poisson": Metric("loss", _NUMBERS, _poisson_deviance, squared=True),
    "correlation": Metric("correlation", (*_CLASSES, *_NUMBERS), _correlation, squared=True),
}


def can_score(metric: str, kind: Kind, classes: int) -> bool:
    """Three classes have no order to be correlated with."""
    return kind in METRICS[metric].kinds and not (metric == "correlation" and classes > 2)


def defined(kind: Kind, predictions: np.ndarray, targets: np.ndarray, objective: str = "") -> list[str]:
    """The objective, and every other metric that has a meaning and is defined for these predictions."""
    varies = bool(np.ptp(targets))
    conditions = {
        "correlation": varies and bool(np.ptp(predictions[:, -1])),
        "auroc": varies,
        "average_precision": varies,
        "poisson": False,  # only a model that was trained for it is sure to predict above zero
    }
    names = (name for name in METRICS if can_score(name, kind, predictions.shape[1]))
    return [name for name in names if conditions.get(name, True) or name == objective]


def score(metric: str, kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> float:
    return float(METRICS[metric].values(predictions, answers(kind, predictions), targets).mean())


def standard_error(metric: str, kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> float:
    values = METRICS[metric].values(predictions, answers(kind, predictions), targets)
    return float(values.std() / math.sqrt(len(targets)))


def scores(
    kind: Kind, predictions: np.ndarray, targets: np.ndarray, objective: str = "", thresholds: np.ndarray | None = None
) -> Scores:
    said, names = answers(kind, predictions, thresholds), defined(kind, predictions, targets, objective)
    return {name: float(METRICS[name].values(predictions, said, targets).mean()) for name in names}


def class_weights(metric: str, targets: np.ndarray, classes: int) -> np.ndarray:
    """How much an example of each class counts in training: for balanced accuracy, every class as much in all."""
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


def flip_share(kind: Kind, passes: np.ndarray, thresholds: np.ndarray | None = None) -> float:
    """The share of examples whose answer is not the same in all passes."""
    said = answers(kind, passes, thresholds)
    return float((said != said[0]).any(0).mean())
