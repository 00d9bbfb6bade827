"""One order for each set of sets, which depends on its content alone."""

from dataclasses import replace

import numpy as np

from trainables.data import Sets, offsets_of

_ODD = np.uint64(0x9E3779B97F4A7C15)


def canonical(sets: Sets) -> Sets:
    """Elements and member sets in the order of their digests. `sets` must share no member sets and no rows."""
    digests = np.zeros(len(sets.reals), np.uint64)
    for column in (*sets.tokens.T, *sets.reals.T):
        digests = _scrambled(digests ^ np.nan_to_num(column.astype(np.float64), nan=np.inf).view(np.uint64))
    owners = np.arange(len(sets.counts)).repeat(sets.counts)
    members = np.lexsort((_sums(digests, sets.member_offsets), owners))
    rows = np.lexsort((digests, members.argsort().repeat(sets.sizes)))
    tokens, reals = (np.ascontiguousarray(values[rows]) for values in (sets.tokens, sets.reals))
    return replace(sets, tokens=tokens, reals=reals, member_offsets=offsets_of(sets.sizes[members]))


def _sums(digests: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return np.diff(np.concatenate([np.zeros(1, np.uint64), digests.cumsum()])[offsets])


def _scrambled(x: np.ndarray) -> np.ndarray:
    for _ in range(2):
        x = (x ^ (x >> np.uint64(32))) * _ODD + _ODD
    return x
