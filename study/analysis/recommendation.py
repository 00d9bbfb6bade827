"""Which of a task's models to use. Every output asks here, so that all name the same one."""

import math
from collections.abc import Mapping

from trainables.learners.bundle import Candidate
from trainables.targets.metrics import METRICS

# What a model may give up for each factor of ten that it saves: of a share or a correlation, and relative to a loss.
PER_TENFOLD, PER_TENFOLD_OF_LOSS = 0.01, 0.03
ORDER_FACTOR = 10  # a model whose answer depends on order counts as so many times dearer
NOISE = 2  # standard errors


def ranked(metric: str, candidates: Mapping[str, Candidate]) -> list[str]:
    """The recommended model, and then the others from best to worst.

    It is the cheapest of those that are practically equal to the best: behind it by no more than noise, and by
    little for what they save.
    """
    sign = METRICS[metric].sign
    names = sorted(candidates, key=lambda name: (-sign * candidates[name].score, _burden(candidates[name]), name))
    if not names:
        return []
    best = candidates[names[0]]
    per_tenfold = PER_TENFOLD_OF_LOSS * best.score if METRICS[metric].scale == "loss" else PER_TENFOLD

    def is_equal(other: Candidate) -> bool:
        worth = per_tenfold * math.log10(_burden(best) / _burden(other))
        return sign * (best.score - other.score) <= min(worth, NOISE * math.hypot(best.error, other.error))

    first = min((name for name in names if is_equal(candidates[name])), key=lambda name: _burden(candidates[name]))
    return [first, *(name for name in names if name != first)]


def _burden(candidate: Candidate) -> float:
    return max(candidate.cost, 1) * (1 if candidate.invariant else ORDER_FACTOR)
