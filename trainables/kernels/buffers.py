"""Arrays laid out for vector loads, for use inside kernels."""

import numpy as np

from trainables.kernels.compiler import inline, kernel
from trainables.kernels.simd import at
from trainables.kernels.vector_math import clear, whole

CHUNK = 96  # A layer takes so many rows at a time, which stay in cache.


@inline
def padded(width: int) -> int:
    """A row length with room for whole vectors, and not one that would put every row in the same few cache sets."""
    return whole(width) if whole(width) % 64 else whole(width) + 16


@kernel
def empty(rows: int, width: int) -> np.ndarray:
    """Starts on a cache line, which Numba's own arrays need not."""
    size = rows * padded(width)
    room = np.empty(size + 16, np.float32)
    start = (-np.int64(room.ctypes.data) & 63) // 4
    return room[start : start + size].reshape(rows, padded(width))


@kernel
def zeros(rows: int, width: int) -> np.ndarray:
    array = empty(rows, width)
    clear(at(array, 0, 0), array.size)
    return array


@kernel
def transpose(target: np.ndarray, row: int, source: np.ndarray) -> None:
    """Write the transpose of `source` from target[row, 0] on, in strips that stay in cache."""
    for first in range(0, len(source), 8):
        for j in range(source.shape[1]):
            for i in range(first, min(first + 8, len(source))):
                target[np.uint64(row + j), np.uint64(i)] = source[np.uint64(i), np.uint64(j)]
