"""A task's examples as NumPy arrays: what a task returns and what travels to the workers."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from trainables.data.schema import Schema

Kind = Literal["classes", "integer", "real"]
Params = dict[str, Any]  # hyperparameters by name
LEAST_OF_A_CLASS = 5  # tested examples or groups, below which a class cannot be judged


def truncation(choice: float | str) -> int | None:
    """A value of truncate_k as a number, or None for "all"."""
    return None if choice == "all" else int(choice)


def own_params(params: Params) -> Params:
    """The hyperparameters that a model is built with; the others belong to training and inference."""
    others = ("learning_rate", "batch_size", "truncate_k", "train_k", "mc_samples", "input_dropout")
    return {key: value for key, value in params.items() if key not in others}


def as_scored(predictions: np.ndarray, kind: Kind, format1: bool) -> np.ndarray:
    """Format 1 rounded predictions of whole numbers before every metric, and its studies go on doing so."""
    return predictions.round() if format1 and kind == "integer" else predictions


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """[n] sizes to [n + 1] offsets."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def sum_between(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sum of the integers values[offsets[i] : offsets[i + 1]] for each i."""
    return np.diff(offsets_of(values)[offsets])


@dataclass(frozen=True)
class Sets:
    """Ragged sets of sets. Examples name their member sets, so that several can share one."""

    tokens: np.ndarray  # [elements, token columns] int64
    reals: np.ndarray  # [elements, real columns]
    member_offsets: np.ndarray  # [member sets + 1] into the elements
    members: np.ndarray  # the member sets of example 0, then those of example 1, ...
    example_offsets: np.ndarray  # [examples + 1] into members
    rows: np.ndarray | None = None  # [elements] into tokens and reals, if elements share rows
    ordered: bool = False  # a member set's elements are always presented in ascending order of their first real

    @cached_property
    def sizes(self) -> np.ndarray:
        """The size of each entry of `members`."""
        return np.diff(self.member_offsets)[self.members]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of member sets of each example."""
        return np.diff(self.example_offsets)

    @cached_property
    def max_size(self) -> int:
        return int(self.sizes.max(initial=0))

    @cached_property
    def max_members(self) -> int:
        return int(self.counts.max(initial=0))

    @classmethod
    def of(
        cls,
        sizes: np.ndarray,
        counts: np.ndarray,
        tokens: np.ndarray | None = None,
        reals: np.ndarray | None = None,
        **options: Any,
    ) -> "Sets":
        """From elements in order, the size of each member set, and each example's number of member sets."""
        none = np.empty((len(reals if tokens is None else tokens), 0), np.int64)  # type: ignore[arg-type]
        tokens, reals = none if tokens is None else tokens, none if reals is None else reals
        return cls(tokens, reals, offsets_of(sizes), np.arange(len(sizes)), offsets_of(counts), **options)

    def entries_of(self, examples: np.ndarray) -> np.ndarray:
        """A mask of the entries of `members` that belong to `examples`."""
        chosen = np.zeros(len(self.counts), bool)
        chosen[examples] = True
        return chosen.repeat(self.counts)

    def kept(self, truncate_k: int | None) -> int:
        """The most elements that truncation leaves a member set."""
        return min(truncate_k or self.max_size, self.max_size)

    def elements(self, truncate_k: int | None = None) -> np.ndarray:
        """The number of elements of each example that a model sees."""
        return sum_between(self.sizes.clip(0, truncate_k), self.example_offsets)


class Split(NamedTuple):
    train: np.ndarray  # example numbers
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Dataset:
    sets: Sets
    targets: np.ndarray  # [examples] float64; for classes, the index into `classes`
    kind: Kind
    metric: str  # a key of metrics.METRICS
    train: np.ndarray  # example numbers
    validation: np.ndarray
    test: np.ndarray
    classes: tuple[str, ...] = ()
    origin: str = ""  # stands for the reals in the fingerprint, if another machine would round them differently
    folds: tuple[Split, ...] = ()  # under cross-validation; the split above is the first of them
    schema: Schema | None = None  # how a file of such sets is read, if they came from one
    notes: tuple[str, ...] = ()  # what was understood of that file
    groups: np.ndarray | None = None  # [examples] labels of examples that belong together; "" stands for no group
    names: np.ndarray | None = None  # [examples], as the user's file has them
    leaks: tuple[tuple[str, ...], ...] = ()  # for each fold, the fields that give the target away in that fold alone
    format1: bool = False  # its study began in format 1, and keeps that format's rules of scoring and choosing

    @property
    def units(self) -> np.ndarray:
        """A number for each example, which the examples of one group share."""
        alone = np.arange(len(self.targets))
        if self.groups is None:
            return alone
        labels = np.asarray(self.groups).astype(str)
        return np.where(labels == "", alone, len(alone) + np.unique(labels, return_inverse=True)[1])

    def fold(self, number: int | None) -> "Dataset":
        if number is None:
            return self
        sets = self._without(self.leaks[number]) if self.leaks and self.leaks[number] else self.sets
        return replace(self, sets=sets, **self.folds[number]._asdict())

    def as_scored(self, predictions: np.ndarray) -> np.ndarray:
        return as_scored(predictions, self.kind, self.format1)

    def _without(self, names: tuple[str, ...]) -> Sets:
        """The sets with these fields blanked: a constant real is scaled to zero, and unique tokens are all unseen."""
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
        """A digest of every value, target, split and group."""
        sets = self.sets
        # 1.0 is how pandas writes the class 1 once a column has a gap.
        classes = self.classes if self.format1 else tuple(name.removesuffix(".0") for name in self.classes)
        digest = hashlib.sha256(repr((self.kind, self.metric, classes, self.origin, sets.ordered)).encode())
        rows = np.empty(0) if sets.rows is None else sets.rows
        values = (sets.tokens, sets.reals[:0] if self.origin else sets.reals, rows)
        structure = (sets.member_offsets, sets.members, sets.example_offsets)
        splits = (self.train, self.validation, self.test, *(part for fold in self.folds for part in fold))
        if any(self.leaks):
            digest.update(repr(self.leaks).encode())
        grouping = () if self.groups is None or self.format1 else (self.units,)
        for array in (*values, *structure, self.targets, *splits, *grouping):
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
