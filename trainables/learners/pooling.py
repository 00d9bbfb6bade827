"""A bag as one row of features: each column's mean, minimum and maximum over all of an example's elements."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainables.data import Sets, offsets_of
from trainables.storage import Arrays

MOST_TOKENS = 100  # Only the commonest tokens of a column get a column of their own.
BLOCK_VALUES = 2**22  # Elements are gathered in blocks of about this many values, so that no copy is large.


@dataclass(frozen=True)
class Pooling:
    """A token counts as a column that is 1 where it occurs. The pooled features are standardised."""

    tokens: np.ndarray  # [kept tokens, 2]: the column and the code of each
    scaling: np.ndarray  # [2, features]: the means, and one over the spread, or zero if there is none

    @classmethod
    def fit(cls, sets: Sets, examples: np.ndarray) -> tuple["Pooling", np.ndarray]:
        """Return the pooling that is fitted to these examples, and their features."""
        tokens = common_tokens(sets, examples)
        features = _statistics(sets, examples, tokens)
        scaling = standardisation(features)
        return cls(tokens, scaling), (features - scaling[0]) * scaling[1]

    def apply(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        return (_statistics(sets, examples, self.tokens) - self.scaling[0]) * self.scaling[1]

    def arrays(self) -> Arrays:
        return {"tokens": self.tokens, "scaling": self.scaling}


def standardisation(features: np.ndarray) -> np.ndarray:
    """Return each column's mean and gain. A spread that is only the rounding of float32 counts as none."""
    mean, spread = features.mean(0), features.std(0)
    return np.stack([mean, 1 / np.where(spread > 1e-6 * np.maximum(np.abs(mean), 1), spread, np.inf)])


def common_tokens(sets: Sets, examples: np.ndarray) -> np.ndarray:
    """Return the column and the code of the tokens that are commonest in these examples."""
    counts = np.zeros((sets.tokens.shape[1], sets.tokens.max(initial=0) + 1), np.int64)
    for rows, _ in blocks(sets, examples, len(counts)):
        for column, count in enumerate(counts):
            count += np.bincount(sets.tokens[rows, column], minlength=len(count))
    kept = [
        (column, code)
        for column, count in enumerate(counts)
        for code in np.sort((-count).argsort(kind="stable")[:MOST_TOKENS])
        if count[code]
    ]
    return np.array(kept, np.int64).reshape(-1, 2)


def vectors(sets: Sets, rows: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Return these elements as vectors: their reals, and then a 1 or a 0 for each of `tokens`."""
    if not len(tokens):
        return sets.reals[rows]
    return np.hstack([sets.reals[rows], sets.tokens[rows][:, tokens[:, 0]] == tokens[:, 1]], dtype=np.float32)


def blocks(sets: Sets, examples: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the examples' elements in blocks: their rows, and for each row the place of its example in `examples`.

    A large example is spread over several blocks.
    """
    entries = _ranges(sets.example_offsets[examples], sets.counts[examples])
    owners = np.arange(len(examples)).repeat(sets.counts[examples])
    starts, offsets = sets.member_offsets[sets.members[entries]], offsets_of(sets.sizes[entries])
    step = max(1, BLOCK_VALUES // max(width, 1))
    for first in range(0, offsets[-1], step):
        places = np.arange(first, min(first + step, offsets[-1]))
        member = offsets.searchsorted(places, "right") - 1
        rows = starts[member] + places - offsets[member]
        yield (rows if sets.rows is None else sets.rows[rows]), owners[member]


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return range(start, start + length) for each pair, one after another."""
    return np.arange(lengths.sum()) + (starts - offsets_of(lengths)[:-1]).repeat(lengths)


def _statistics(sets: Sets, examples: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Return [examples, 3 * width]: the means, the minima and the maxima. All are zero for an empty example."""
    width, sizes = sets.reals.shape[1] + len(tokens), sets.elements()[examples, None]
    total, low, high = (np.full((len(examples), width), start) for start in (0.0, np.inf, -np.inf))
    for rows, owners in blocks(sets, examples, width):
        x = vectors(sets, rows, tokens)
        present, starts = np.unique(owners, return_index=True)
        total[present] += np.add.reduceat(x, starts, dtype=np.float64)
        low[present] = np.minimum(low[present], np.minimum.reduceat(x, starts))
        high[present] = np.maximum(high[present], np.maximum.reduceat(x, starts))
    return np.where(sizes > 0, np.hstack([total / sizes.clip(min=1), low, high]), 0)
