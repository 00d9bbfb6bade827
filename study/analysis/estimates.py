"""A test score with its two sources of chance: the tested units (groups, or else examples) and the seeds."""

from dataclasses import dataclass

import numpy as np

from study.analysis.predictions import Examples, Predicted
from trainables.targets.metrics import METRICS

MOST_LEVERAGE = 0.5


@dataclass(frozen=True)
class Estimate:
    score: float
    by_seed: np.ndarray
    influences: np.ndarray  # of each unit on the score; the sum of their squares is its variance over samples
    stratified: np.ndarray  # the same, over samples whose targets are spread as this one's are
    seed_variance: float = 0.0  # of the mean over seeds, beyond what the influences hold
    seed_freedom: int = 0  # degrees of freedom
    bias: float = 0.0  # by which the score of a small sample is too high
    hidden_variance: float = 0.0  # that a rare class fails to show, if its few examples are all right or all wrong


def estimate(examples: Examples, predicted: Predicted) -> Estimate:
    values = examples.values(predicted)
    by_fold = np.column_stack([values[:, part].mean(1) for part in examples.parts])
    by_seed, seeds = by_fold @ examples.shares, len(values)
    influences, seed_variance = _influences(examples, values, by_fold), 0.0
    if seeds > 1:
        # Seeds also differ by luck on single examples. The influences of their mean already hold that.
        between = by_fold.var(0, ddof=1) @ np.square(examples.shares)
        seed_variance = max(0.0, between - influences.var(0, ddof=1).sum()) / seeds
    stratified = mean = influences.mean(0)
    if not METRICS[examples.metric].by_class:  # those do not depend on the classes' shares in any case
        stratified = _within_strata(examples, values.mean(0))
    if examples.metric == "correlation":  # Fisher's variance goes by three fewer than the units of a fold
        widening = 1 / np.sqrt(1 - min(3 * len(examples.parts) / len(mean), MOST_LEVERAGE))
        mean, stratified = widening * mean, widening * stratified
    bias = _precision_bias(examples, predicted, by_seed.mean()) if examples.metric == "average_precision" else 0.0
    hidden = _hidden_variance(examples, predicted) if examples.metric == "balanced_accuracy" else 0.0
    freedom = (seeds - 1) * len(examples.parts)
    return Estimate(float(by_seed.mean()), by_seed, mean, stratified, seed_variance, freedom, bias, hidden)


def exact(examples: Examples, score: float) -> Estimate:
    """For a baseline of format 1, of which only the score is known."""
    none = np.zeros(examples.units.max() + 1)
    return Estimate(score, np.array([score]), none, none)


def _influences(examples: Examples, values: np.ndarray, by_fold: np.ndarray) -> np.ndarray:
    """[seeds, units], measured from the score over all folds: a fold with one example of a class has no spread."""
    fold_scores, leverages = by_fold[:, examples.folds], examples.weights
    if METRICS[examples.metric].by_class:  # a fold's luck lies mostly with its rarest classes
        counts = np.bincount(examples.cells)[examples.cells]
        part_in_luck = 1 / counts / np.bincount(examples.folds, 1 / counts**2)[examples.folds]
        leverages = examples.shares[examples.folds] * np.sqrt(part_in_luck) / counts
    each = (values - fold_scores) / values.shape[1] + leverages * (fold_scores - values.mean(1, keepdims=True))
    return np.array([_by_unit(examples, row, leverages) for row in each])


def _within_strata(examples: Examples, values: np.ndarray) -> np.ndarray:
    counts = np.bincount(examples.strata)[examples.strata]
    means = np.bincount(examples.strata, values)[examples.strata] / counts
    return _by_unit(examples, (values - means) / len(values), 1 / counts)


def _by_unit(examples: Examples, influences: np.ndarray, leverages: np.ndarray) -> np.ndarray:
    """Cluster-robust sums, corrected for each unit's pull on the mean (Bell and McCaffrey 2002)."""
    pull = np.bincount(examples.units, leverages).clip(max=MOST_LEVERAGE)
    return np.bincount(examples.units, influences) / np.sqrt(1 - pull)


def _hidden_variance(examples: Examples, predicted: Predicted) -> float:
    """What one more right and one more wrong answer in each class would add (Agresti and Caffo 2000)."""
    if not any(np.ptp(predicted.answers[:, part], axis=1).any() for part in examples.parts):
        return 0.0  # a constant is right or wrong on a whole class by construction
    labels = examples.targets.astype(int)
    recalls = np.bincount(labels, (predicted.answers == labels).mean(0)) / np.bincount(labels).clip(min=1)
    units = examples.holders(labels).clip(min=1)
    return float(np.square(np.bincount(labels, examples.weights) * (1 - 2 * recalls) / units).sum())


def _precision_bias(examples: Examples, predicted: Predicted, score: float) -> float:
    """Each positive counts itself in its own precision, which lifts a random ranking above a constant one.

    Among n examples it closes (H(n) - 1) / (n - 1) of the gap to a perfect score, where H is the harmonic number.
    """
    lift = sum(
        share * np.mean(1 / np.arange(2, part.stop - part.start + 1))
        for share, part in zip(examples.shares, examples.parts, strict=True)
        if np.ptp(predicted.outputs[:, part], axis=1).any()
    )
    return float(min(score, (1 - score) * lift / (1 - lift)))
