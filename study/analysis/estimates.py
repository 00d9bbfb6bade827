"""Estimate a test score and its two sources of variance: the sample of test units, and the training seeds.

A unit is a group of examples, or a single example that has no group.
"""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from study.analysis.predictions import Examples, Predicted
from trainables.targets.metrics import METRICS

MOST_LEVERAGE = 0.5


@dataclass(frozen=True)
class Estimate:
    """A test score, averaged over seeds, and the terms that its confidence intervals are computed from."""

    score: float
    by_seed: np.ndarray
    influences: np.ndarray  # each unit's influence on the score; their squares sum to its sampling variance
    stratified: np.ndarray  # the same, for samples that have this sample's distribution of targets
    seed_variance: float = 0.0  # the variance of the mean over seeds, beyond what the influences include
    seed_freedom: int = 0  # the degrees of freedom of `seed_variance`
    bias: float = 0.0  # how much too high the score of a small sample is
    hidden_variance: float = 0.0  # extra variance for a rare class, which shows none if it is all right or all wrong


def estimate(examples: Examples, predicted: Predicted) -> Estimate:
    """Return the Estimate of one model's predictions for the test examples."""
    if examples.by_target:
        return _mean_of_targets(examples, predicted)
    values = examples.values(predicted)
    by_fold = np.column_stack([values[:, part].mean(1) for part in examples.parts])
    by_seed, seeds = by_fold @ examples.shares, len(values)
    influences, seed_variance = _influences(examples, values, by_fold), 0.0
    if seeds > 1:
        # Seeds also differ by chance on single examples. The mean influences include that part, so subtract it.
        between = by_fold.var(0, ddof=1) @ np.square(examples.shares)
        seed_variance = max(0.0, between - influences.var(0, ddof=1).sum()) / seeds
    stratified = mean = influences.mean(0)
    if not METRICS[examples.metric].by_class:  # metrics that weigh classes equally already ignore the classes' shares
        stratified = _stratified_influences(examples, values.mean(0))
    if examples.metric == "correlation":  # the variance of Fisher's z is 1 / (n - 3) for a fold of n units
        widening = 1 / np.sqrt(1 - min(3 * len(examples.parts) / len(mean), MOST_LEVERAGE))
        mean, stratified = widening * mean, widening * stratified
    bias = _precision_bias(examples, predicted, by_seed.mean()) if examples.metric == "average_precision" else 0.0
    hidden = _hidden_variance(examples, predicted) if examples.metric == "balanced_accuracy" else 0.0
    freedom = (seeds - 1) * len(examples.parts)
    return Estimate(float(by_seed.mean()), by_seed, mean, stratified, seed_variance, freedom, bias, hidden)


def exact(examples: Examples, score: float) -> Estimate:
    """Return an Estimate with no variance. It is for a baseline in format 1, which stores only the score."""
    zeros = np.zeros(examples.units.max() + 1)
    return Estimate(score, np.array([score]), zeros, zeros)


def _mean_of_targets(examples: Examples, predicted: Predicted) -> Estimate:
    """One training serves all targets, so their seeds' effects are taken to go together."""
    targets, count = examples.by_target, examples.units.max() + 1
    each = [estimate(one.examples, one.of(predicted)) for one in targets]
    influences, stratified = (
        np.mean([np.bincount(one.units, own, count) for one, own in zip(targets, found, strict=True)], 0)
        for found in ([own.influences for own in each], [own.stratified for own in each])
    )
    by_seed = np.mean([own.by_seed for own in each], 0)
    return Estimate(
        *(float(by_seed.mean()), by_seed, influences, stratified),
        seed_variance=fmean(own.seed_variance**0.5 for own in each) ** 2,
        seed_freedom=min(own.seed_freedom for own in each),
        bias=fmean(own.bias for own in each),
        hidden_variance=fmean(own.hidden_variance for own in each) / len(each),
    )


def _influences(examples: Examples, values: np.ndarray, by_fold: np.ndarray) -> np.ndarray:
    """Return each unit's influence on each seed's score, with shape [seeds, units].

    Deviations are measured from the score over all folds, since a fold with one example of a class shows no spread.
    """
    fold_scores, leverages = by_fold[:, examples.folds], examples.weights
    if METRICS[examples.metric].by_class:  # most of a fold's variance comes from its rarest classes
        counts = np.bincount(examples.cells)[examples.cells]
        variance_share = 1 / counts / np.bincount(examples.folds, 1 / counts**2)[examples.folds]
        leverages = examples.shares[examples.folds] * np.sqrt(variance_share) / counts
    per_example = (values - fold_scores) / values.shape[1] + leverages * (fold_scores - values.mean(1, keepdims=True))
    return np.array([_sum_by_unit(examples, row, leverages) for row in per_example])


def _stratified_influences(examples: Examples, values: np.ndarray) -> np.ndarray:
    """Return each unit's influence, measuring each example from the mean of its stratum."""
    counts = np.bincount(examples.strata)[examples.strata]
    means = np.bincount(examples.strata, values)[examples.strata] / counts
    return _sum_by_unit(examples, (values - means) / len(values), 1 / counts)


def _sum_by_unit(examples: Examples, influences: np.ndarray, leverages: np.ndarray) -> np.ndarray:
    """Sum the influences within each unit, with the cluster-robust leverage correction of Bell and McCaffrey (2002)."""
    unit_leverages = np.bincount(examples.units, leverages).clip(max=MOST_LEVERAGE)
    return np.bincount(examples.units, influences) / np.sqrt(1 - unit_leverages)


def _hidden_variance(examples: Examples, predicted: Predicted) -> float:
    """Return the variance added by one more right and one more wrong answer per class (Agresti and Caffo 2000)."""
    if not any(np.ptp(predicted.answers[:, part], axis=1).any() for part in examples.parts):
        return 0.0  # a constant is right or wrong on a whole class by construction
    labels = examples.targets.astype(int)
    recalls = np.bincount(labels, (predicted.answers == labels).mean(0)) / np.bincount(labels).clip(min=1)
    units = examples.units_per_label(labels).clip(min=1)
    return float(np.square(np.bincount(labels, examples.weights) * (1 - 2 * recalls) / units).sum())


def _precision_bias(examples: Examples, predicted: Predicted, score: float) -> float:
    """Return the upward bias of average precision in a small sample.

    Each positive counts itself in its own precision, which lifts a random ranking above a constant one. Among n
    examples this closes (H(n) - 1) / (n - 1) of the gap to a perfect score, where H is the harmonic number.
    """
    lift = sum(
        share * np.mean(1 / np.arange(2, part.stop - part.start + 1))
        for share, part in zip(examples.shares, examples.parts, strict=True)
        if np.ptp(predicted.outputs[:, part], axis=1).any()
    )
    return float(min(score, (1 - score) * lift / (1 - lift)))
