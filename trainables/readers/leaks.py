"""Detect target leakage: a column whose value in any single row almost determines the target."""

import math

import numpy as np

LEAK_RATIO = 0.01  # a column leaks if neighbours disagree on the target less than 1% as often as by chance
MIN_EXPECTED_DISAGREEMENTS = 8  # chance must predict this many, so that a few examples prove nothing
MIN_EQUAL_VALUES = 4  # a column of numbers that equals the target in this many examples or more is a copy
# A match with the target counts as a copy only if it is at most this likely by chance. The first limit is for a column
# that most examples fill, and the second for a sparser one.
COPY_BY_CHANCE, SPARSE_COPY_BY_CHANCE = 0.03, 1e-4


def gives_away(values: np.ndarray, categorical: bool, targets: np.ndarray, classes: bool) -> bool:
    """Return whether a column leaks the target. `values` has one value per example, in random order, or NaN.

    Missing values can reveal the target or hide a leak, so the column is tested both with and without them.
    """
    filled = ~np.isnan(values)
    if _is_copy(values[filled], categorical, targets[filled], filled.mean()):
        return True
    if _neighbours_agree(np.nan_to_num(values, nan=-1) if categorical else values, categorical, targets, classes):
        return True
    return 0.5 <= filled.mean() < 1 and _neighbours_agree(values[filled], categorical, targets[filled], classes)


def _is_copy(values: np.ndarray, categorical: bool, targets: np.ndarray, share: float) -> bool:
    """Return whether values and targets match one to one, in a way that is unlikely to be chance.

    `share` is the fraction of all examples that have a value.
    """
    _, firsts, codes, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    steps = np.diff(targets[firsts])
    if len(counts) < 2 or (targets[firsts][codes] != targets).any() or len(np.unique(targets)) < len(counts):
        return False
    if not categorical and len(values) >= MIN_EQUAL_VALUES and (values == targets).all():
        return True
    in_order = (steps > 0).all() or (steps < 0).all()
    # Count the ways to assign these values to the examples that would match as well. Numbers that follow the targets'
    # order, or its reverse, have only two.
    log_ways = math.log(2) if in_order and not categorical else math.lgamma(len(counts) + 1)
    log_chance = log_ways + sum(map(math.lgamma, counts + 1)) - math.lgamma(len(values) + 1)
    return log_chance <= math.log(COPY_BY_CHANCE if share >= 0.5 else SPARSE_COPY_BY_CHANCE)


def _neighbours_agree(values: np.ndarray, categorical: bool, targets: np.ndarray, classes: bool) -> bool:
    """Return whether examples that are neighbours when sorted by value have nearly the same targets."""
    order = values.argsort(kind="stable")
    values, ranks = values[order], np.unique(targets, return_inverse=True)[1][order]
    compared = values[1:] == values[:-1] if categorical else np.ones(len(values) - 1, bool)
    if compared.mean() < 0.5:
        return False
    shares = np.bincount(ranks) / len(ranks)
    # The number of neighbouring pairs that would disagree by chance.
    expected = compared.sum() * (1 - np.square(shares).sum())
    if classes or len(shares) < 20:
        # Even a perfect numeric leak disagrees where one target ends and the next begins.
        boundaries = 0 if categorical else len(shares) - 1 + np.isnan(values).any()
        return (
            expected - boundaries >= MIN_EXPECTED_DISAGREEMENTS
            and np.count_nonzero(np.diff(ranks)[compared]) - boundaries <= LEAK_RATIO * expected
        )
    return np.square(np.diff(ranks)[compared]).mean() <= max(1, LEAK_RATIO**2 * 2 * ranks.var())
