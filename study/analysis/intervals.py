"""Confidence intervals of a score, and of the paired difference between two scores."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from study.analysis.estimates import Estimate
from study.analysis.predictions import Examples
from trainables.targets.metrics import METRICS

LEVEL = 0.05  # the significance level
# Under cross-validation one fold's test examples train the other folds' models, so the folds' errors are correlated.
# That doubles the variance where there is nothing to learn, adds nothing where a model is stable, and no estimate can
# tell the two apart (Bengio and Grandvalet 2004). benchmarks.verdicts checks these factors on the variance.
FOLDS_FACTOR_OF_RANKINGS = 2.0  # a metric that ignores the scale of predictions magnifies whatever noise was fitted
FOLDS_FACTOR_OF_SCORES = 1.7
FOLDS_FACTOR_OF_DIFFERENCES = 1.3  # smaller, since a verdict needs two comparisons and both are corrected
# The variance of bounded values is estimated more precisely than that of normal values. This factor on the degrees of
# freedom is the one for uniform values.
BOUNDED_FREEDOM = 2.5
LEAST_FREEDOM = 3  # unequal group sizes never reduce the degrees of freedom below this, given enough groups
NEGLIGIBLE = 1e-12  # a difference that rounding alone can cause between equal scores


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def standard_error(examples: Examples, estimate: Estimate) -> float:
    """Return the score's standard error, which covers both the test sample and the seeds."""
    ranks = METRICS[examples.metric].ranks or examples.metric in ("correlation", "c_index")
    factor = FOLDS_FACTOR_OF_RANKINGS if ranks else FOLDS_FACTOR_OF_SCORES
    variance = _covariance(examples, estimate.influences, estimate.influences, factor)
    return math.sqrt(variance + estimate.hidden_variance + estimate.seed_variance)


def of_score(examples: Examples, estimate: Estimate) -> Interval:
    """Return the score's 95% interval. It is computed on a scale that keeps it within the metric's range."""
    scale = METRICS[examples.metric].scale
    centre, error = estimate.score - estimate.bias, standard_error(examples, estimate)
    sample = (error**2 - estimate.seed_variance, _degrees_of_freedom(examples))
    quantile = _t_quantile(LEVEL, sample, (estimate.seed_variance, math.inf))
    ends = np.array([-1, 1]) * quantile * error
    if scale == "share":
        # The bias is exact for a random ranking, and up to twice as large for a good one.
        low = _wilson(examples, max(centre - estimate.bias, centre / 2), error, quantile)[0]
        high = _wilson(examples, centre, error, quantile)[1]
        # The sample may lack a rare kind of unit on which the model fails, so the lower bound is never above that of a
        # perfect score. The upper bound is limited in the same way.
        perfect_low = _wilson(examples, 1.0, 0.0, quantile)[0]
        low, high = min(low, perfect_low), max(high, 1 - perfect_low)
    elif scale == "correlation" and abs(centre) < 1:
        low, high = np.tanh(math.atanh(centre) + ends / (1 - centre**2))  # Fisher's z
    elif scale == "loss" and centre > 0:
        low, high = centre * np.exp(ends / centre)
    else:
        low = high = centre
    return Interval(estimate.score, min(float(low), estimate.score), max(float(high), estimate.score))


def of_difference(
    examples: Examples, a: Estimate, b: Estimate, comparisons: int = 1, of_methods: bool = False
) -> Interval:
    """Return the interval of a's score minus b's.

    It is widened so that `comparisons` such intervals all hold together with 95% confidence (Bonferroni).

    With `of_methods`, it also allows for how poorly a few seeds estimate their own variance. That is needed to claim
    that one model would beat the other again if retrained. The two models' seeds then pool their degrees of freedom.
    """
    variance_a, variance_b, covariance = (
        _covariance(examples, x.influences, y.influences, FOLDS_FACTOR_OF_DIFFERENCES)
        for x, y in ((a, a), (b, b), (a, b))
    )
    variance_a, variance_b = variance_a + a.hidden_variance, variance_b + b.hidden_variance
    is_share = METRICS[examples.metric].scale == "share"
    sample = (
        max(0, variance_a + variance_b - 2 * covariance),
        _degrees_of_freedom(examples) * (BOUNDED_FREEDOM if is_share else 1),
    )
    seed_variance, level, seed_inflation = a.seed_variance + b.seed_variance, LEVEL / comparisons, 1.0
    quantile = _t_quantile(level, sample, (seed_variance, math.inf))
    if of_methods and seed_variance > NEGLIGIBLE**2:
        # Attribute the extra width to the seeds alone, so that a stable model's end of the interval stays short.
        wider = _t_quantile(level, sample, (seed_variance, max(a.seed_freedom + b.seed_freedom, 2))) / quantile
        seed_inflation = (wider**2 * (sample[0] + seed_variance) - sample[0]) / seed_variance
    errors = (
        math.sqrt(variance_a + seed_inflation * a.seed_variance),
        math.sqrt(variance_b + seed_inflation * b.seed_variance),
    )
    below = above = quantile * math.sqrt(sample[0] + seed_inflation * seed_variance)
    if is_share:
        # Newcombe's method: each end combines the two scores' own Wilson intervals, by their correlation.
        correlation = covariance / math.prod(errors) if min(errors) > NEGLIGIBLE else 0.0
        (a_below, a_above), (b_below, b_above) = (
            _wilson_margins(examples, estimate.score - estimate.bias, error, quantile)
            for estimate, error in zip((a, b), errors, strict=True)
        )
        below, above = (
            math.sqrt(max(0, x * x + y * y - 2 * correlation * x * y))
            for x, y in ((a_below, b_above), (a_above, b_below))
        )
    difference = a.score - b.score
    centre = difference - a.bias + b.bias
    return Interval(difference, min(centre - below, difference), max(centre + above, difference))


def of_lead(examples: Examples, model: Estimate, baseline: Estimate, comparisons: int, luck: float = 0.0) -> Interval:
    """Return the interval of a model's score minus that of an uninformed baseline.

    It is like `of_difference`, but the end towards zero is exact and has more power. A lead varies with the targets
    that happen to be tested, but in proportion to its own size, so it does not vary at all if there is nothing to learn
    (Fieller's argument). That holds once the baseline is credited with its bad `luck`: how far it scores behind the
    constant that is best on the tested targets.
    """
    sign = METRICS[examples.metric].sign
    unstratified = of_difference(examples, model, baseline, comparisons)
    # Under a loss, fitting noise costs more than the correlation between folds can gain, so undo the folds factor.
    rescale = FOLDS_FACTOR_OF_DIFFERENCES**-0.5 if sign < 0 and len(examples.parts) > 1 else 1
    a, b = (replace(each, influences=rescale * each.stratified) for each in (model, baseline))
    stratified = of_difference(examples, a, b, comparisons)
    full_margin, stratified_margin = (
        sign * (each.value - (each.low if sign > 0 else each.high)) for each in (unstratified, stratified)
    )
    lead = sign * unstratified.value - luck
    if lead > stratified_margin + NEGLIGIBLE:
        clear, relative = lead**2 - stratified_margin**2, max(0, full_margin**2 - stratified_margin**2) / lead**2
        lower_bound = clear / (lead + math.sqrt(lead**2 - (1 - relative) * clear))
    else:
        lower_bound = min(lead - stratified_margin, sign * unstratified.value - full_margin)
    return unstratified._replace(low=lower_bound) if sign > 0 else unstratified._replace(high=-lower_bound)


def side(metric: str, difference: Interval) -> int:
    """Return +1 if the first of two scores is clearly better, -1 if it is clearly worse, and otherwise 0."""
    return METRICS[metric].sign * ((difference.low > NEGLIGIBLE) - (difference.high < -NEGLIGIBLE))


def _covariance(examples: Examples, a: np.ndarray, b: np.ndarray, folds_factor: float) -> float:
    return float(a @ b) * (folds_factor if len(examples.parts) > 1 else 1)


def _wilson_margins(examples: Examples, share: float, error: float, quantile: float) -> tuple[float, float]:
    """Return the distances from `share` down and up to the ends of its Wilson interval."""
    low, high = _wilson(examples, share, error, quantile)
    return share - low, high - share


def _wilson(examples: Examples, share: float, error: float, quantile: float) -> tuple[float, float]:
    """Return Wilson's interval for the sample size that gives this standard error (Korn and Graubard 1998)."""
    if NEGLIGIBLE < share < 1 - NEGLIGIBLE:
        spread = (quantile * error) ** 2 / (share * (1 - share))
    else:  # all right or all wrong, so the error says nothing
        spread = quantile**2 * float(np.square(examples.unit_weights).sum())
    centre, half = share + spread / 2, math.sqrt(max(0, spread * share * (1 - share)) + spread**2 / 4)
    return max(0.0, (centre - half) / (1 + spread)), min(1.0, (centre + half) / (1 + spread))


def _t_quantile(level: float, sample: tuple[float, float], seeds: tuple[float, float]) -> float:
    """Return Student's two-sided quantile for a sum of two variances (Satterthwaite).

    `sample` and `seeds` are each a variance and its degrees of freedom.
    """
    from scipy.special import stdtrit  # slow to import, so it must not delay the first trial

    freedom = sample[1]
    if seeds[0] > NEGLIGIBLE**2:
        share = sample[0] / (sample[0] + seeds[0])
        freedom = 1 / max(share**2 / freedom + (1 - share) ** 2 / seeds[1], NEGLIGIBLE)
    return float(stdtrit(freedom, 1 - level / 2))


def _degrees_of_freedom(examples: Examples) -> float:
    """Return the test sample's effective degrees of freedom (Carter et al. 2017).

    Large groups and examples of rare classes weigh more, which leaves fewer degrees of freedom.
    """
    squares = np.square(examples.unit_weights)
    effective = squares.sum() ** 2 / np.square(squares).sum()
    return max(effective - 1, min(len(squares) - 1, LEAST_FREEDOM), 1)
