"""Split examples so that all parts have similar targets (stratification) and no group is in two parts."""

import heapq

import numpy as np

from trainables.data import Split
from trainables.errors import InputError

PARTS = 5  # one part is for validation and, without folds, another is for testing
TRAIN, VALIDATION, TEST = range(3)
NAMES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], TEST),
}


def one_split(targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Split:
    """Return a split with about 60% of the examples for training, 20% for validation and 20% for testing."""
    part = _assign_parts(targets, groups, PARTS, rng)
    return Split(np.flatnonzero(part > 1), np.flatnonzero(part == 1), np.flatnonzero(part == 0))


def folds(targets: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator) -> tuple[Split, ...]:
    """Return `count` folds. Each example is tested in one fold, which does not train or validate on it."""
    return given_folds(_assign_parts(targets, groups, count, rng), targets, groups, rng)


def given_folds(
    part: np.ndarray, targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Split, ...]:
    """Return one split per fold. `part` holds the number of each example's test fold, counted from 0."""
    return tuple(given(np.where(part == fold, TEST, TRAIN), targets, groups, rng) for fold in range(part.max() + 1))


def given(roles: np.ndarray, targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Split:
    """Return the split that `roles` describes. If it has no validation examples, take them from the training ones."""
    train, validation, test = (np.flatnonzero(roles == role) for role in (TRAIN, VALIDATION, TEST))
    if not len(validation):
        held_out = _assign_parts(targets[train], groups[train], PARTS, rng) == 0
        train, validation = train[~held_out], train[held_out]
    return Split(train, validation, test)


def inner_parts(targets: np.ndarray, groups: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Return each example's part for cross-validation. There are no more parts than groups."""
    return _assign_parts(targets, groups, min(parts, len(np.unique(groups))), rng)


def _assign_parts(targets: np.ndarray, groups: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Return each example's part, assigning each group in turn to the emptiest part.

    Large groups go first, and groups of similar size go in the order of their mean targets.
    """
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) < parts:
        raise InputError(f"{len(sizes)} examples or groups cannot be divided into {parts} parts")
    means = np.bincount(codes, targets) / sizes
    order = np.lexsort((rng.random(len(sizes)), means, -np.log2(sizes).astype(int)))
    loads, chosen = [(0, float(part), part) for part in range(parts)], np.empty(len(sizes), np.int64)
    for group, size, tie in zip(order.tolist(), sizes[order].tolist(), rng.random(len(sizes)).tolist(), strict=True):
        load, _, part = loads[0]
        chosen[group] = part
        heapq.heapreplace(loads, (load + size, tie, part))
    return chosen[codes]
