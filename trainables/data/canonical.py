"""Put sets of sets in a canonical order, which depends only on their content."""

from dataclasses import replace

import numpy as np

from trainables.data import Sets, offsets_of

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def canonical(sets: Sets) -> tuple[Sets, np.ndarray]:
    """Return the sets with their elements and member sets sorted by hash, and each element's place before that.

    `sets` must share no member sets or rows.
    """
    digests, owners = row_digests(sets), np.arange(len(sets.counts)).repeat(sets.counts)
    members = np.lexsort((_segment_sums(digests, sets.member_offsets), owners))
    rows = np.lexsort((digests, members.argsort().repeat(sets.sizes)))
    tokens, reals = (np.ascontiguousarray(values[rows]) for values in (sets.tokens, sets.reals))
    return replace(sets, tokens=tokens, reals=reals, member_offsets=offsets_of(sets.sizes[members])), rows


def row_digests(sets: Sets) -> np.ndarray:
    digests = np.zeros(len(sets.reals), np.uint64)
    for column in (*sets.tokens.T, *sets.reals.T):
        digests = _mix_bits(digests ^ np.nan_to_num(column.astype(np.float64), nan=np.inf).view(np.uint64))
    return digests


def _segment_sums(digests: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the sum of the digests between each two offsets, which is a hash that ignores their order."""
    return np.diff(np.concatenate([np.zeros(1, np.uint64), digests.cumsum()])[offsets])


def _mix_bits(x: np.ndarray) -> np.ndarray:
    for _ in range(2):
        x = (x ^ (x >> np.uint64(32))) * _HASH_MULTIPLIER + _HASH_MULTIPLIER
    return x
