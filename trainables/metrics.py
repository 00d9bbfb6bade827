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
    """A metric that can be a task's objective: the mean of one value per example."""

    sign: int  # +1 if higher is better
    each: Callable[[np.ndarray, np.ndarray], np.ndarray]  # (answers, targets)
    best_constant: Callable[[np.ndarray], float]


def _mode(targets: np.ndarray) -> float:
    values, counts = np.unique(targets, return_counts=True)
    return float(values[counts.argmax()])


METRICS = {
    "accuracy": Metric(+1, np.equal, _mode),
    "mae": Metric(-1, lambda answers, targets: np.abs(answers - targets), lambda targets: float(np.median(targets))),
}


def answers(kind: Kind, predictions: np.ndarray) -> np.ndarray:
    """What the model says: the likeliest class, the nearest integer, or the number itself."""
    if kind == "classes":
        return predictions.argmax(-1)
    return predictions[..., 0].round() if kind == "integer" else predictions[..., 0]


def scores(kind: Kind, predictions: np.ndarray, targets: np.ndarray) -> Scores:
    said = answers(kind, predictions)
    meaningful = {"classes": ["accuracy"], "integer": ["accuracy", "mae"], "real": ["mae"]}[kind]
    result = {name: float(METRICS[name].each(said, targets).mean()) for name in meaningful}
    if kind == "classes":
        if predictions.shape[1] > 2:
            return result
        said = predictions[:, 1]
    else:
        result["mse"] = float(np.square(said - targets).mean())
    if np.ptp(said) > 0 and np.ptp(targets) > 0:
        result["correlation"] = float(np.corrcoef(said, targets)[0, 1])
    return result


def standard_error(metric: str, said: np.ndarray, targets: np.ndarray) -> float:
    return float(METRICS[metric].each(said, targets).std() / math.sqrt(len(targets)))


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
