"""Keyed partial Fisher-Yates shuffles: drawing k of a set's elements takes k steps."""

import numpy as np

from trainables.kernels import keys
from trainables.kernels.compiler import inline, kernel

mix, partner = inline(keys.mix), inline(keys.partner)


@inline
def _shuffle(key: int, size: int, k: int, moves: np.ndarray, out: np.ndarray, first: int) -> None:
    """Write k places of range(size) to out[first:]. Place i holds i + moves[i]; `moves` comes and goes as zeros."""
    for step in range(k):
        j = partner(key, step, size)
        out[first + step] = j + moves[j]
        moves[j] = step + moves[step] - j
    for step in range(k):
        moves[partner(key, step, size)] = 0


@kernel
def draw(
    requests: np.ndarray,
    member_offsets: np.ndarray,
    members: np.ndarray,
    example_offsets: np.ndarray,
    moves: np.ndarray,
    k: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of a batch, the offsets of its member sets and of its examples. `moves` is as long as any set."""
    batch = requests.shape[1]
    by_example = np.empty(batch + 1, np.int64)
    by_example[0] = 0
    for b in range(batch):
        by_example[b + 1] = by_example[b] + example_offsets[requests[0, b] + 1] - example_offsets[requests[0, b]]

    slots = np.empty(by_example[batch], np.int64)
    by_member = np.empty(by_example[batch] + 1, np.int64)
    by_member[0] = 0
    for b in range(batch):
        count = by_example[b + 1] - by_example[b]
        _shuffle(requests[1, b], count, count, moves, slots, by_example[b])
        for m in range(by_example[b], by_example[b + 1]):
            member = members[example_offsets[requests[0, b]] + slots[m]]
            by_member[m + 1] = by_member[m] + min(k, member_offsets[member + 1] - member_offsets[member])

    rows = np.empty(by_member[by_example[batch]], np.int64)
    for b in range(batch):
        for m in range(by_example[b], by_example[b + 1]):
            member = members[example_offsets[requests[0, b]] + slots[m]]
            start, taken = member_offsets[member], by_member[m + 1] - by_member[m]
            _shuffle(
                mix(requests[2, b], slots[m]), member_offsets[member + 1] - start, taken, moves, rows, by_member[m]
            )
            for row in range(by_member[m], by_member[m + 1]):
                rows[row] += start
    return rows, by_member, by_example
