"""Reducing each bag's elements to their mean, spread, minimum and maximum, without a large copy of the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trainables.data import Sets, offsets_of
from trainables.data.sets import ranges
from trainables.storage import Arrays

MOST_TOKENS = 100  # Only the commonest tokens of a column get a column of their own.
BLOCK_VALUES = 2**19  # Elements are taken in blocks of about this many values, which stay in the processor's cache.


class Statistics(NamedTuple):
    """Each is [examples, columns], and zero for an empty example."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True)
class Vectors:
    """An element as a vector: its reals, and then a column for each common token, which is 1 where that occurs."""

    tokens: np.ndarray  # [kept tokens, 2]: the column and the code of each

    @classmethod
    def fit(cls, sets: Sets, examples: np.ndarray) -> "Vectors":
        counts = np.zeros((sets.tokens.shape[1], sets.tokens.max(initial=0) + 1), np.int64)
        for rows, _ in blocks(sets, examples, len(counts)) if len(counts) else ():
            for column, count in enumerate(counts):
                count += np.bincount(sets.tokens[rows, column], minlength=len(count))
        kept = [
            (column, code)
            for column, count in enumerate(counts)
            for code in np.sort((-count).argsort(kind="stable")[:MOST_TOKENS])
            if count[code]
        ]
        return cls(np.array(kept, np.int64).reshape(-1, 2))

    def width(self, sets: Sets) -> int:
        return sets.reals.shape[1] + len(self.tokens)

    def __call__(self, sets: Sets, rows: np.ndarray) -> np.ndarray:
        if not len(self.tokens):
            return sets.reals[rows]
        occurs = sets.tokens[rows][:, self.tokens[:, 0]] == self.tokens[:, 1]
        return np.hstack([sets.reals[rows], occurs], dtype=np.float32)


@dataclass(frozen=True)
class Pooling:
    """The features that a user's estimator gets: each column's mean, minimum and maximum, standardised."""

    tokens: np.ndarray  # as in Vectors
    scaling: np.ndarray  # see `standardisation`

    @classmethod
    def fit(cls, sets: Sets, examples: np.ndarray) -> tuple["Pooling", np.ndarray]:
        """Return the pooling that is fitted to these examples, and their features."""
        vectors = Vectors.fit(sets, examples)
        features = _extremes(sets, examples, vectors)
        scaling = standardisation(features)
        return cls(vectors.tokens, scaling), (features - scaling[0]) * scaling[1]

    def apply(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        return (_extremes(sets, examples, Vectors(self.tokens)) - self.scaling[0]) * self.scaling[1]

    def arrays(self) -> Arrays:
        return {"tokens": self.tokens, "scaling": self.scaling}


def _extremes(sets: Sets, examples: np.ndarray, vectors: Vectors) -> np.ndarray:
    return np.hstack(pool(sets, examples, lambda rows: vectors(sets, rows), vectors.width(sets))[:3], dtype=np.float64)


def standardisation(features: np.ndarray) -> np.ndarray:
    """Return [2, columns]: the means, and one over the spreads. A spread that is only rounding gets a gain of zero."""
    mean, spread = features.mean(0), features.std(0)
    return np.stack([mean, 1 / np.where(spread > 1e-5 * np.maximum(np.abs(mean), 1), spread, np.inf)])


def pool(sets: Sets, examples: np.ndarray, of_rows: Callable[[np.ndarray], np.ndarray], width: int) -> Statistics:
    """Return the statistics of of_rows(rows), which is [rows, width], over each example's elements."""
    parts = ((of_rows(rows), owners) for rows, owners in blocks(sets, examples, width))
    if len(examples) and (sets.elements()[examples] == 1).all():  # An explanation asks for very many such examples.
        values = np.concatenate([values for values, _ in parts])
        return Statistics(values, values, values, np.zeros_like(values))
    return reduced(parts, len(examples), width)


def reduced(parts: Iterator[tuple[np.ndarray, np.ndarray]], groups: int, width: int) -> Statistics:
    """Each part is some rows [rows, width] with their groups, in ascending order. A group may span several parts."""
    from trainables.kernels.pooling import statistics  # Numba is slow to import, and the driver does not need it.

    counts, total, squares = np.zeros((groups, 1)), np.zeros((groups, width)), np.zeros((groups, width))
    low, high = np.full((groups, width), np.inf), np.full((groups, width), -np.inf)
    for values, owners in parts:
        present, sizes = np.unique(owners, return_counts=True)
        found = np.zeros((len(present), 4 * width), np.float32)
        statistics(np.ascontiguousarray(values, np.float32), np.empty(0, np.int64), offsets_of(sizes), found)
        sums, deviations, top, bottom = np.hsplit(found.astype(np.float64), 4)
        counts[present, 0] += sizes
        total[present] += sums
        squares[present] += deviations + np.square(sums) / sizes[:, None]
        low[present], high[present] = np.minimum(low[present], bottom), np.maximum(high[present], top)
    mean = total / counts.clip(min=1)
    spread = np.sqrt((squares / counts.clip(min=1) - np.square(mean)).clip(min=0))
    return Statistics(mean, np.where(counts > 0, low, 0), np.where(counts > 0, high, 0), spread)


def blocks(sets: Sets, examples: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the examples' elements in blocks: their rows, and for each row the place of its example in `examples`."""
    entries = ranges(sets.example_offsets[examples], sets.counts[examples])
    owners = np.arange(len(examples)).repeat(sets.counts[examples])
    starts, offsets = sets.member_offsets[sets.members[entries]], offsets_of(sets.sizes[entries])
    step = max(1, BLOCK_VALUES // max(width, 1))
    for first in range(0, offsets[-1], step):
        places = np.arange(first, min(first + step, offsets[-1]))
        member = offsets.searchsorted(places, "right") - 1
        rows = starts[member] + places - offsets[member]
        yield (rows if sets.rows is None else sets.rows[rows]), owners[member]


def sample_elements(
    sets: Sets, examples: np.ndarray, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return about `most` elements at the most, with small bags whole and large ones cut alike: rows and places."""
    sizes = sets.elements()[examples]
    limit = float(sizes.max(initial=1))
    while np.minimum(sizes, limit).sum() > most:
        limit *= 0.9
    chances, none = limit / sizes.clip(min=1), np.zeros(0, np.int64)
    kept = [(none, none)]
    for rows, owners in blocks(sets, examples, 1):
        taken = rng.random(len(rows)) < chances[owners]
        kept.append((rows[taken], owners[taken]))
    return np.concatenate([rows for rows, _ in kept]), np.concatenate([owners for _, owners in kept])


def mean_over_bags(
    sets: Sets, examples: np.ndarray, of_rows: Callable[[np.ndarray], np.ndarray], width: int
) -> np.ndarray:
    """Return the `mean` of `pool` alone. For thousands of columns a matrix product is several times as fast."""
    total = np.zeros((len(examples), width), np.float32)
    for rows, owners in blocks(sets, examples, width):
        present = np.unique(owners)
        total[present] += (present[:, None] == owners).astype(np.float32) @ of_rows(rows)
    return total / sets.elements()[examples, None].clip(min=1).astype(np.float32)
