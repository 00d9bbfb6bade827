"""The metrics. Each target names those that have a meaning for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trainables.targets.concordance import c_index

Scores = dict[str, float]  # A metric that has no meaning for the task, or is undefined, is left out.
LEAST_PROBABILITY = np.finfo(np.float64).eps  # log_loss clips where scikit-learn does.


@dataclass(frozen=True)
class Metric:
    """A metric is the mean of one value per example. The spread of those values gives its standard error.

    Some metrics, such as AUROC, are no plain mean. There an example's value is the metric plus its influence on it.
    """

    scale: Literal["share", "correlation", "loss"]  # from 0 to 1, from -1 to 1, or from 0 up with lower being better
    each: Callable[[np.ndarray, np.ndarray], np.ndarray]  # takes predictions or answers, and the targets
    of_answers: bool = False  # `each` takes the answers
    by_class: bool = False  # a rare class counts as much as a common one
    squared: bool = False  # the best number to predict is the mean
    # Whether it can be reported beside another objective, given the predictions and the targets.
    is_defined: Callable[[np.ndarray, np.ndarray], bool] = lambda predictions, targets: True

    @property
    def sign(self) -> int:
        """+1 if higher is better, and -1 if lower is."""
        return -1 if self.scale == "loss" else 1

    @property
    def ranks(self) -> bool:
        """Whether it judges only the order of the probabilities, and so leaves open where one class ends."""
        return self.by_class and not self.of_answers

    def values(self, predictions: np.ndarray, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.each(answers if self.of_answers else predictions, targets).astype(np.float64)


def variance_over_passes(passes: np.ndarray) -> float:
    """Return the mean example's variance over the passes [passes, examples, outputs], summed over the outputs."""
    return float(passes.var(axis=0, ddof=1).sum(-1).mean())


def _correlation(predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Pearson's R, which is zero if either side is constant. For two classes it takes the second's probability."""
    if not _both_vary(predictions, targets):
        return np.zeros(len(targets))
    x, y = ((values - values.mean()) / values.std() for values in (predictions[:, -1], targets))
    r = (x * y).mean()
    return r + x * y - r * (x * x + y * y) / 2


def _mean_of_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Per-example values for the mean, over the classes that occur, of each class's mean of `values`."""
    codes = classes.astype(int)
    counts = np.bincount(codes)
    means, present = np.bincount(codes, values) / counts.clip(min=1), counts > 0
    return means[present].mean() + (values - means[codes]) * len(codes) / (present.sum() * counts[codes])


def _area_under_roc(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """AUROC with DeLong's influences.

    An example's placement is the share of the other class's examples against which it is ranked correctly.
    """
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
    """Extend a metric of one class against the rest to a whole target.

    Of two classes the second is the positive one, and more classes are averaged. If only one occurs, it is one half.
    """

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


def _targets_vary(predictions: np.ndarray, targets: np.ndarray) -> bool:
    return bool(np.ptp(targets))


def _both_vary(predictions: np.ndarray, targets: np.ndarray) -> bool:
    return bool(np.ptp(targets) and np.ptp(predictions[:, -1]))


METRICS = {
    "accuracy": Metric("share", np.equal, of_answers=True),
    "balanced_accuracy": Metric(
        "share",
        lambda answers, y: _mean_of_classes(answers == y, y),
        of_answers=True,
        by_class=True,
        is_defined=_targets_vary,
    ),
    "auroc": Metric("share", _against_the_rest(_area_under_roc), by_class=True, is_defined=_targets_vary),
    "average_precision": Metric(
        "share", _against_the_rest(_average_precision), by_class=True, is_defined=_targets_vary
    ),
    "log_loss": Metric("loss", _log_loss),
    "mae": Metric("loss", lambda predictions, y: np.abs(predictions[:, 0] - y)),
    "mse": Metric("loss", lambda predictions, y: np.square(predictions[:, 0] - y), squared=True),
    # Only a model that was trained for this metric is sure to predict above zero.
    "poisson": Metric("loss", _poisson_deviance, squared=True, is_defined=lambda predictions, y: False),
    "correlation": Metric("correlation", _correlation, squared=True, is_defined=_both_vary),
    "c_index": Metric("share", c_index),
}


def epoch_key(signed_score: float, loss: float, by_loss: bool) -> tuple[float, float]:
    """The epoch with the largest pair is kept. The score decides before the loss, or with `by_loss` after it."""
    return (-loss, signed_score) if by_loss else (signed_score, -loss)
