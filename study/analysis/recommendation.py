"""Choose which of a task's models to recommend. Every output uses this module, so that all name the same model."""

import math
from collections.abc import Mapping

from trainables.learners.export_file import Candidate
from trainables.targets.metrics import METRICS

# How much score a model may lose for each tenfold saving in cost. The first is absolute, for a share or a correlation.
# The second is a fraction of the best loss.
PER_TENFOLD, PER_TENFOLD_OF_LOSS = 0.01, 0.03
PER_TENFOLD_OUT_OF_FOLD = 0.005  # The same under inner cross-validation, as a fraction of the best out-of-fold loss.
ENSEMBLE_CREDIT = 0.5  # This many standard errors of a score are about one of the difference between two models.
ORDER_FACTOR = 10  # a model whose answer depends on the order of elements counts as this many times as costly
NOISE_STANDARD_ERRORS = 2  # a gap of up to this many standard errors counts as noise


def ranked(metric: str, candidates: Mapping[str, Candidate]) -> list[str]:
    """Return the models' names: first the recommended one, then the others from best to worst.

    The recommended model is the cheapest of those that are practically equal to the best. Such a model's gap to the
    best is within noise, and is small for the cost that it saves.
    """
    merits = {name: merit(metric, candidate) for name, candidate in candidates.items()}
    names = sorted(candidates, key=lambda name: (-merits[name], _effective_cost(candidates[name]), name))
    if not names:
        return []
    eligible = [name for name in names if not candidates[name].one_member] or names
    best = candidates[eligible[0]]
    per_tenfold = PER_TENFOLD_OF_LOSS * best.score if METRICS[metric].scale == "loss" else PER_TENFOLD
    if best.loss is not None:
        per_tenfold = PER_TENFOLD_OUT_OF_FOLD * best.loss

    def is_close_enough(name: str) -> bool:
        allowance = per_tenfold * math.log10(_effective_cost(best) / _effective_cost(candidates[name]))
        noise = NOISE_STANDARD_ERRORS * math.hypot(best.error, candidates[name].error)
        return merits[eligible[0]] - merits[name] <= min(allowance, noise)

    close_enough = [name for name in eligible if is_close_enough(name)]
    first = min(close_enough, key=lambda name: _effective_cost(candidates[name]))
    return [first, *(name for name in names if name != first)]


def merit(metric: str, candidate: Candidate) -> float:
    """Return what a model is ranked by, with higher being better.

    The best of several single models is partly the luckiest, while an ensemble of them is steady. So an ensemble gets
    some credit, and a single model must be shown to match it. The credit vanishes as examples grow in number.
    """
    value = METRICS[metric].sign * candidate.score if candidate.loss is None else -candidate.loss
    return value + ENSEMBLE_CREDIT * candidate.error if candidate.combines else value


def _effective_cost(candidate: Candidate) -> float:
    return max(candidate.cost, 1) * (1 if candidate.invariant else ORDER_FACTOR)
