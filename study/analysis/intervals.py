"""Confidence intervals of a score, and of the paired difference between two scores."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from study.analysis.estimates import Estimate
from study.analysis.predictions import Examples
from trainables.targets.metrics import METRICS

LEVEL = 0.05
# Under cross-validation one fold's test examples train the other folds' models, so the folds' errors are correlated.
# That doubles the variance where there is nothing to learn, adds nothing where a model is stable, and no estimate can
# tell the two apart (Bengio and Grandvalet 2004). benchmarks.verdicts checks these factors on the variance.
FOLDS_FACTOR_OF_RANKINGS = 2.0  # a metric that ignores the scale of predictions magnifies whatever noise was fitted
FOLDS_FACTOR_OF_SCORES = 1.7
FOLDS_FACTOR_OF_DIFFERENCES = 1.3  # less is needed, since a verdict takes two comparisons that are both corrected
# A variance of bounded values is known better than one of normal values: by this factor, if they are uniform.
BOUNDED_FREEDOM = 2.5
LEAST_FREEDOM = 3  # that unequal groups can leave, if there are enough of them
NEGLIGIBLE = 1e-12  # by which rounding can set two equal scores apart


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def standard_error(examples: Examples, found: Estimate) -> float:
    ranks = METRICS[examples.metric].ranks or examples.metric == "correlation"
    factor = FOLDS_FACTOR_OF_RANKINGS if ranks else FOLDS_FACTOR_OF_SCORES
    variance = _covariance(examples, found.influences, found.influences, factor)
    return math.sqrt(variance + found.hidden_variance + found.seed_variance)


def of_score(examples: Examples, found: Estimate) -> Interval:
    """The 95% interval. It is taken on a scale that suits the metric, so it stays within what the metric can be."""
    scale, centre, error = METRICS[examples.metric].scale, found.score - found.bias, standard_error(examples, found)
    quantile = _quantile(LEVEL, (error**2 - found.seed_variance, _freedom(examples)), (found.seed_variance, math.inf))
    ends = np.array([-1, 1]) * quantile * error
    if scale == "share":
        # The bias is exact for a random ranking, and up to twice as large for a good one.
        low = _wilson(examples, max(centre - found.bias, centre / 2), error, quantile)[0]
        high = _wilson(examples, centre, error, quantile)[1]
        # The sample may lack a rare kind of unit on which the model fails, so no bound is above a perfect score's.
        surest = _wilson(examples, 1.0, 0.0, quantile)[0]
        low, high = min(low, surest), max(high, 1 - surest)
    elif scale == "correlation" and abs(centre) < 1:
        low, high = np.tanh(math.atanh(centre) + ends / (1 - centre**2))  # Fisher's z
    elif scale == "loss" and centre > 0:
        low, high = centre * np.exp(ends / centre)
    else:
        low = high = centre
    return Interval(found.score, min(float(low), found.score), max(float(high), found.score))


def of_difference(
    examples: Examples, a: Estimate, b: Estimate, comparisons: int = 1, of_methods: bool = False
) -> Interval:
    """Of a's score minus b's. So many such intervals all hold together with 95% confidence (Bonferroni).

    If `of_methods`, it also allows for how little a few seeds say of their own spread, as is needed to claim that
    one model would beat another again. The two models' seeds then pool their degrees of freedom.
    """
    of_a, of_b, shared = (
        _covariance(examples, x.influences, y.influences, FOLDS_FACTOR_OF_DIFFERENCES)
        for x, y in ((a, a), (b, b), (a, b))
    )
    of_a, of_b = of_a + a.hidden_variance, of_b + b.hidden_variance
    is_share = METRICS[examples.metric].scale == "share"
    sample = (max(0, of_a + of_b - 2 * shared), _freedom(examples) * (BOUNDED_FREEDOM if is_share else 1))
    seed_variance, level, caution = a.seed_variance + b.seed_variance, LEVEL / comparisons, 1.0
    quantile = _quantile(level, sample, (seed_variance, math.inf))
    if of_methods and seed_variance > NEGLIGIBLE**2:
        # The wider interval is put down to the seeds alone, so that a steady model's own end of it stays short.
        wider = _quantile(level, sample, (seed_variance, max(a.seed_freedom + b.seed_freedom, 2))) / quantile
        caution = (wider**2 * (sample[0] + seed_variance) - sample[0]) / seed_variance
    errors = math.sqrt(of_a + caution * a.seed_variance), math.sqrt(of_b + caution * b.seed_variance)
    below = above = quantile * math.sqrt(sample[0] + caution * seed_variance)
    if is_share:
        # Newcombe's method: each end combines the two scores' own Wilson intervals, by their correlation.
        correlation = shared / math.prod(errors) if min(errors) > NEGLIGIBLE else 0.0
        (a_below, a_above), (b_below, b_above) = (
            _reach(examples, found.score - found.bias, error, quantile)
            for found, error in zip((a, b), errors, strict=True)
        )
        below, above = (
            math.sqrt(max(0, x * x + y * y - 2 * correlation * x * y))
            for x, y in ((a_below, b_above), (a_above, b_below))
        )
    difference = a.score - b.score
    centre = difference - a.bias + b.bias
    return Interval(difference, min(centre - below, difference), max(centre + above, difference))


def of_lead(examples: Examples, model: Estimate, baseline: Estimate, comparisons: int, luck: float = 0.0) -> Interval:
    """As `of_difference`, for a baseline that knows nothing. Its end towards zero is exact, and has more power.

    A lead varies with the targets that happen to be tested, but in proportion to itself, and so not at all if there
    is nothing to learn (Fieller's argument). That holds once the baseline is granted its bad `luck`: the distance to
    the constant that is best on these very targets.
    """
    sign = METRICS[examples.metric].sign
    plain = of_difference(examples, model, baseline, comparisons)
    # Under a loss, fitting noise costs more than the folds' dependence can gain, so their factor is taken out again.
    relief = FOLDS_FACTOR_OF_DIFFERENCES**-0.5 if sign < 0 and len(examples.parts) > 1 else 1
    a, b = (replace(found, influences=relief * found.stratified) for found in (model, baseline))
    given = of_difference(examples, a, b, comparisons)
    whole, within = (sign * (found.value - (found.low if sign > 0 else found.high)) for found in (plain, given))
    lead = sign * plain.value - luck
    if lead > within + NEGLIGIBLE:
        clear, relative = lead**2 - within**2, max(0, whole**2 - within**2) / lead**2
        least = clear / (lead + math.sqrt(lead**2 - (1 - relative) * clear))
    else:
        least = min(lead - within, sign * plain.value - whole)
    return plain._replace(low=least) if sign > 0 else plain._replace(high=-least)


def side(metric: str, difference: Interval) -> int:
    """+1 if the first of two scores is clearly better, -1 if it is clearly worse, and otherwise 0."""
    return METRICS[metric].sign * ((difference.low > NEGLIGIBLE) - (difference.high < -NEGLIGIBLE))


def _covariance(examples: Examples, a: np.ndarray, b: np.ndarray, folds_factor: float) -> float:
    return float(a @ b) * (folds_factor if len(examples.parts) > 1 else 1)


def _reach(examples: Examples, share: float, error: float, quantile: float) -> tuple[float, float]:
    """How far a share's interval reaches down and up."""
    low, high = _wilson(examples, share, error, quantile)
    return share - low, high - share


def _wilson(examples: Examples, share: float, error: float, quantile: float) -> tuple[float, float]:
    """Wilson's interval at the number of trials that has this standard error (Korn and Graubard 1998)."""
    if NEGLIGIBLE < share < 1 - NEGLIGIBLE:
        spread = (quantile * error) ** 2 / (share * (1 - share))
    else:  # all right or all wrong, so the error says nothing
        spread = quantile**2 * float(np.square(examples.unit_weights).sum())
    centre, half = share + spread / 2, math.sqrt(max(0, spread * share * (1 - share)) + spread**2 / 4)
    return max(0.0, (centre - half) / (1 + spread)), min(1.0, (centre + half) / (1 + spread))


def _quantile(level: float, sample: tuple[float, float], seeds: tuple[float, float]) -> float:
    """Student's two-sided quantile for the sum of two variances, each with its degrees of freedom (Satterthwaite)."""
    from scipy.special import stdtrit  # slow to import, so not before the first trial

    freedom = sample[1]
    if seeds[0] > NEGLIGIBLE**2:
        share = sample[0] / (sample[0] + seeds[0])
        freedom = 1 / max(share**2 / freedom + (1 - share) ** 2 / seeds[1], NEGLIGIBLE)
    return float(stdtrit(freedom, 1 - level / 2))


def _freedom(examples: Examples) -> float:
    """Large groups and examples of rare classes weigh more, which leaves fewer degrees (Carter et al. 2017)."""
    squares = np.square(examples.unit_weights)
    effective = squares.sum() ** 2 / np.square(squares).sum()
    return max(effective - 1, min(len(squares) - 1, LEAST_FREEDOM), 1)
