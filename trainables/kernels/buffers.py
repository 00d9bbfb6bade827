"""Arrays laid out for vector loads."""

import numpy as np
import torch


def padded(width: int) -> int:
    """A row length with room for whole vectors, in an odd number of cache lines so that rows do not collide."""
    return (-(-width // 16) | 1) * 16


def empty(rows: int, columns: int) -> np.ndarray:
    """Uninitialised float32 that starts on a cache line, which NumPy's own arrays need not."""
    return torch.empty(rows, columns, dtype=torch.float32).numpy()


def zeros(rows: int, columns: int) -> np.ndarray:
    array = empty(rows, columns)
    array.fill(0)
    return array


def widened(matrix: np.ndarray, columns: int) -> np.ndarray:
    """A copy with zeros on the right."""
    array = zeros(len(matrix), columns)
    array[:, : matrix.shape[1]] = matrix
    return array
