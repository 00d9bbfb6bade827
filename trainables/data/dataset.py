"""What a task returns, and what travels to the workers: its sets, their targets and their splits."""

import hashlib
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from trainables.data.origins import Origins
from trainables.data.schema import Schema
from trainables.data.sets import Sets
from trainables.targets import TARGETS, Target
from trainables.targets.base import Part

Kind = str  # a key of TARGETS
LEAST_OF_A_CLASS = 5  # A class with fewer tested examples or groups cannot be judged.


def count_units(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each label from 0 up, count the units (groups, or single examples) that have an example with it."""
    width = labels.max() + 1
    return np.bincount(np.unique(units * width + labels) % width)


class Split(NamedTuple):
    train: np.ndarray  # example numbers
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Dataset:
    sets: Sets
    targets: np.ndarray  # [examples] float64; for classes, the index into `classes`. Each Target describes its own.
    kind: Kind
    metric: str  # the objective, a key of METRICS
    train: np.ndarray  # example numbers
    validation: np.ndarray
    test: np.ndarray
    classes: tuple[str, ...] = ()
    origin: str = ""  # replaces the reals in the fingerprint, where another machine would round them differently
    folds: tuple[Split, ...] = ()  # the splits of cross-validation; the split above is then the first of them
    schema: Schema | None = None  # how a file of such sets is read, if they came from one
    notes: tuple[str, ...] = ()  # what was understood of that file
    groups: np.ndarray | None = None  # [examples] labels of examples that belong together; "" stands for no group
    names: np.ndarray | None = None  # [examples], as the user's file has them
    leaks: tuple[tuple[str, ...], ...] = ()  # for each fold, the fields that give the target away in that fold alone
    drawn_validation: bool = False  # The validation examples are a random part, so models may train on them too.
    format1: bool = False  # its study began in format 1, and keeps that format's rules of scoring and choosing
    parts: tuple[Part, ...] = ()  # if there are several targets
    origins: Origins | None = None

    @property
    def target(self) -> Target:
        return TARGETS[self.kind](self.metric, tuple(self.classes), self.format1, self.parts)

    @property
    def splits(self) -> tuple[Split, ...]:
        """The split of each fold, or the single one."""
        return self.folds or (Split(self.train, self.validation, self.test),)

    @property
    def may_train_on_validation(self) -> bool:
        return self.drawn_validation or bool(self.folds)

    @property
    def units(self) -> np.ndarray:
        """A number for each example. The examples of one group share theirs, and any other has its own."""
        alone = np.arange(len(self.targets))
        if self.groups is None:
            return alone
        labels = np.asarray(self.groups).astype(str)
        return np.where(labels == "", alone, len(alone) + np.unique(labels, return_inverse=True)[1])

    def fold(self, number: int | None) -> "Dataset":
        """Return the data with this fold's split, and without the fields that leak the target in it."""
        if number is None:
            return self
        sets = self._without(self.leaks[number]) if self.leaks and self.leaks[number] else self.sets
        return replace(self, sets=sets, **self.folds[number]._asdict())

    def _without(self, names: tuple[str, ...]) -> Sets:
        """Return the sets with these fields blanked.

        Their reals become constant, which scaling turns into zero. Their tokens become unique, and so count as unseen.
        """
        assert self.schema
        tokens, reals = self.sets.tokens.copy(), self.sets.reals.copy()
        for place, field in enumerate(field for field in self.schema.fields if field.is_token):
            if field.name in names:
                tokens[:, place] = np.arange(len(tokens))
        starts = self.schema.real_columns()
        for name, (start, end) in zip(starts, pairwise([*starts.values(), reals.shape[1]]), strict=True):
            if name in names:
                reals[:, start:end] = 0
        return replace(self.sets, tokens=tokens, reals=reals)

    def fingerprint(self) -> str:
        """Return a digest of every value, target, split and group."""
        sets = self.sets
        # pandas writes the class 1 as 1.0 once a column has a gap. That is no change of the data.
        classes = self.classes if self.format1 else tuple(name.removesuffix(".0") for name in self.classes)
        digest = hashlib.sha256(repr((self.kind, self.metric, classes, self.origin, sets.ordered)).encode())
        rows = np.empty(0) if sets.rows is None else sets.rows
        values = (sets.tokens, sets.reals[:0] if self.origin else sets.reals, rows)
        structure = (sets.member_offsets, sets.members, sets.example_offsets)
        splits = (self.train, self.validation, self.test, *(part for fold in self.folds for part in fold))
        if any(self.leaks):
            digest.update(repr(self.leaks).encode())
        if self.parts:
            digest.update(repr(self.parts).encode())
        if sets.stored:
            digest.update(sets.stored.digests.tobytes())
        grouping = () if self.groups is None or self.format1 else (self.units,)
        for array in (*values, *structure, self.targets, *splits, *grouping):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
