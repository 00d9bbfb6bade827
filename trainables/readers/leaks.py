"""Finding a column that gives the target away: one whose value in any single row all but decides it."""

import math

import numpy as np

CLOSE = 0.01  # a column leaks if neighbours disagree on the target less than 1% as often as by chance
LEAST_CHANCE = 8  # disagreements that chance must predict, so that few examples prove nothing
LEAST_EQUAL = 4  # numbers that equal their targets, for a copy
# How likely chance may make a copy of the target: in a column that most examples fill, and in a sparser one.
COPY_BY_CHANCE, SPARSE_COPY_BY_CHANCE = 0.03, 1e-4


def gives_away(values: np.ndarray, categorical: bool, targets: np.ndarray, classes: bool) -> bool:
    """From one value per example, in random order, and NaN for a gap. Gaps may tell the target, or hide a leak."""
    filled = ~np.isnan(values)
    if _is_copy(values[filled], categorical, targets[filled], filled.mean()):
        return True
    if _neighbours_agree(np.nan_to_num(values, nan=-1) if categorical else values, categorical, targets, classes):
        return True
    return 0.5 <= filled.mean() < 1 and _neighbours_agree(values[filled], categorical, targets[filled], classes)


def _is_copy(values: np.ndarray, categorical: bool, targets: np.ndarray, share: float) -> bool:
    """Whether each value stands for one target and each target has one value, in the same or the opposite order."""
    _, firsts, codes, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    steps = np.diff(targets[firsts])
    if len(counts) < 2 or (targets[firsts][codes] != targets).any() or len(np.unique(targets)) < len(counts):
        return False
    if not categorical and len(values) >= LEAST_EQUAL and (values == targets).all():
        return True
    in_order = (steps > 0).all() or (steps < 0).all()
    # Of all the ways to deal these values to the examples, so many would fit as well.
    ways = math.log(2) if in_order and not categorical else math.lgamma(len(counts) + 1)
    chance = ways + sum(map(math.lgamma, counts + 1)) - math.lgamma(len(values) + 1)
    return chance <= math.log(COPY_BY_CHANCE if share >= 0.5 else SPARSE_COPY_BY_CHANCE)


def _neighbours_agree(values: np.ndarray, categorical: bool, targets: np.ndarray, classes: bool) -> bool:
    """Whether examples of like value have like targets."""
    order = values.argsort(kind="stable")
    values, ranks = values[order], np.unique(targets, return_inverse=True)[1][order]
    compared = values[1:] == values[:-1] if categorical else np.ones(len(values) - 1, bool)
    if compared.mean() < 0.5:
        return False
    shares = np.bincount(ranks) / len(ranks)
    chance = compared.sum() * (1 - np.square(shares).sum())
    if classes or len(shares) < 20:
        boundaries = 0 if categorical else len(shares) - 1 + np.isnan(values).any()
        return (
            chance - boundaries >= LEAST_CHANCE
            and np.count_nonzero(np.diff(ranks)[compared]) - boundaries <= CLOSE * chance
        )
    return np.square(np.diff(ranks)[compared]).mean() <= max(1, CLOSE**2 * 2 * ranks.var())
