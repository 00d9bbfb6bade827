"""Vocabularies and scaling, fitted on the training examples and applied to all."""

from dataclasses import dataclass, replace

import numpy as np

from trainables.data import Dataset, Sets

UNSEEN = 0  # the code of a token that no training example holds


@dataclass(frozen=True)
class Preprocessing:
    vocabularies: tuple[np.ndarray, ...]  # per token column, its sorted training values
    mean: np.ndarray  # per real column
    scale: np.ndarray
    target_mean: float
    target_scale: float

    @classmethod
    def fit(cls, data: Dataset) -> "Preprocessing":
        rows = _rows_of(data.sets, data.train)
        reals, targets = data.sets.reals[rows], data.targets[data.train]
        return cls(
            vocabularies=tuple(np.unique(column) for column in data.sets.tokens[rows].T),
            mean=reals.mean(axis=0, dtype=np.float64),
            scale=_spread(reals),
            target_mean=float(targets.mean()),
            target_scale=float(_spread(targets)),
        )

    def apply(self, sets: Sets) -> Sets:
        tokens = np.empty(sets.tokens.shape, np.int64)
        for column, vocabulary in enumerate(self.vocabularies):
            values = sets.tokens[:, column]
            place = np.searchsorted(vocabulary, values).clip(max=len(vocabulary) - 1)
            tokens[:, column] = np.where(vocabulary[place] == values, place + 1, UNSEEN)
        reals = ((sets.reals - self.mean) / self.scale).astype(np.float32, order="C")
        return replace(sets, tokens=tokens, reals=reals)


@dataclass(frozen=True)
class Prepared:
    """A task as trials get it: inputs coded and scaled, targets in their own units."""

    data: Dataset
    preprocessing: Preprocessing


def prepare(data: Dataset) -> Prepared:
    preprocessing = Preprocessing.fit(data)
    return Prepared(replace(data, sets=preprocessing.apply(data.sets)), preprocessing)


def _rows_of(sets: Sets, examples: np.ndarray) -> np.ndarray:
    """A mask of the elements that `examples` hold."""
    chosen = np.zeros(len(sets.counts), bool)
    chosen[examples] = True
    used = np.zeros(len(sets.member_offsets) - 1, bool)
    used[sets.members[chosen.repeat(sets.counts)]] = True
    return used.repeat(np.diff(sets.member_offsets))


def _spread(values: np.ndarray) -> np.ndarray:
    # A constant column's standard deviation is rounding noise, not zero, so test the range.
    return np.where(np.ptp(values, axis=0) > 0, values.std(axis=0, dtype=np.float64), 1.0)
