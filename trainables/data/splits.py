"""Dividing examples so that every part has like targets, and no group is in two parts."""

import heapq

import numpy as np

from trainables.data import Split
from trainables.errors import InputError

PARTS = 5  # one validates and, without folds, another tests
TRAIN, VALIDATION, TEST = range(3)
NAMES = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], TEST),
}


def one_split(targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Split:
    part = _deal(targets, groups, PARTS, rng)
    return Split(np.flatnonzero(part > 1), np.flatnonzero(part == 1), np.flatnonzero(part == 0))


def folds(targets: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator) -> tuple[Split, ...]:
    """Every example is tested in one fold, and has no part in that fold's training or validation."""
    return given_folds(_deal(targets, groups, count, rng), targets, groups, rng)


def given_folds(
    part: np.ndarray, targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator
) -> tuple[Split, ...]:
    """`part` is the fold that tests each example, counted from 0."""
    return tuple(given(np.where(part == fold, TEST, TRAIN), targets, groups, rng) for fold in range(part.max() + 1))


def given(roles: np.ndarray, targets: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> Split:
    """Where no example validates, a part of the training examples does."""
    train, validation, test = (np.flatnonzero(roles == role) for role in (TRAIN, VALIDATION, TEST))
    if not len(validation):
        held = _deal(targets[train], groups[train], PARTS, rng) == 0
        train, validation = train[~held], train[held]
    return Split(train, validation, test)


def inner_part(targets: np.ndarray, groups: np.ndarray, part: int, parts: int, rng: np.random.Generator) -> np.ndarray:
    """A mask of one part of these examples. The same `rng` gives the same parts; with too few groups, parts repeat."""
    parts = min(parts, len(np.unique(groups)))
    return _deal(targets, groups, parts, rng) == part % parts


def _deal(targets: np.ndarray, groups: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Groups go to the emptiest part: large ones first, and those of like size in the order of their targets."""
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
