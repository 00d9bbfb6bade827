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
        rows, targets = _rows_of(data.sets, data.train), data.targets[data.train]
        mean, scale = _moments(data.sets.reals, rows)
        return cls(
            vocabularies=tuple(np.unique(column[rows]) for column in data.sets.tokens.T),
            mean=mean,
            scale=scale,
            target_mean=float(targets.mean()),
            target_scale=float(targets.std()) if np.ptp(targets) else 1.0,
        )

    def apply(self, sets: Sets) -> Sets:
        tokens = np.empty(sets.tokens.shape, np.int64)
        for column, vocabulary in enumerate(self.vocabularies):
            values = sets.tokens[:, column]
            place = np.searchsorted(vocabulary, values).clip(max=len(vocabulary) - 1)
            tokens[:, column] = np.where(vocabulary[place] == values, place + 1, UNSEEN)
        reals = np.empty(sets.reals.shape, np.float32)
        for block in _blocks(sets.reals):
            reals[block] = (sets.reals[block] - self.mean) / self.scale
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
    """A mask of the rows of tokens and reals that `examples` hold."""
    used = np.zeros(len(sets.member_offsets) - 1, bool)
    used[sets.members[sets.entries_of(examples)]] = True
    elements = used.repeat(np.diff(sets.member_offsets))
    return elements if sets.rows is None else np.bincount(sets.rows[elements], minlength=len(sets.reals)) > 0


def _blocks(reals: np.ndarray) -> list[slice]:
    """Rows in blocks, so that float64 copies stay small."""
    step = 2**20 // max(1, reals.shape[1]) + 1
    return [slice(start, start + step) for start in range(0, len(reals), step)]


def _moments(reals: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and scale of each column. Measured from the first row, a constant column has exactly no spread."""
    origin, count = reals[rows.argmax()].astype(np.float64), rows.sum()
    total, squares = np.zeros((2, reals.shape[1]))
    for block in _blocks(reals):
        offsets = reals[block][rows[block]] - origin
        total, squares = total + offsets.sum(0), squares + np.square(offsets).sum(0)
    variance = squares / count - (total / count) ** 2
    return origin + total / count, np.sqrt(np.where(variance > 0, variance, 1))
