"""Kernel ridge regression for several penalties at once, with exact leave-one-out predictions.

Those come in closed form, so every training example also validates at no further cost. Where examples belong to groups,
each whole group is left out.
"""

from dataclasses import dataclass

import numpy as np

MOST_EXACT = 1500  # examples; with more, the kernel is approximated through landmarks (Nyström's method)
MOST_LANDMARKS, LEAST_LANDMARKS = 800, 200
KERNEL_VALUES = 2e7  # There are fewer landmarks where the kernel would have more values than this.
INTERCEPT = 10  # Adding this to the kernel gives an intercept that is hardly penalised.


@dataclass(frozen=True)
class Solution:
    left_out: np.ndarray  # [penalties, examples, outputs]: each example's prediction by a fit without its group
    weights: np.ndarray  # [penalties, landmarks, outputs]: a prediction is (kernel + INTERCEPT) @ weights


def choose_landmarks(examples: int, rng: np.random.Generator) -> np.ndarray:
    """Return the places of the examples that a prediction compares a new one with."""
    if examples <= MOST_EXACT:
        return np.arange(examples)
    return np.sort(rng.permutation(examples)[: int(np.clip(KERNEL_VALUES / examples, LEAST_LANDMARKS, MOST_LANDMARKS))])


def solve(
    kernel: np.ndarray, landmarks: np.ndarray, y: np.ndarray, units: np.ndarray, penalties: list[float]
) -> Solution:
    """`kernel` is [examples, landmarks] and `y` is [examples, outputs]. Examples of one group share a unit."""
    kernel = kernel + INTERCEPT
    values, vectors = _eigenpairs(kernel[landmarks])
    basis = to_weights = vectors
    if len(landmarks) < len(kernel):
        whitening = vectors / np.sqrt(values)
        features = kernel @ whitening
        values, rotation = _eigenpairs(features.T @ features)
        basis, to_weights = features @ (rotation / np.sqrt(values)), whitening @ (rotation * np.sqrt(values))
    projected, groups = basis.T @ y, _groups_by_size(units)
    left_out, weights = [], []
    for penalty in penalties:
        shrinkage = values / (values + penalty)  # The fitted values are basis @ diag(shrinkage) @ basis.T @ y.
        residuals = y - basis @ (shrinkage[:, None] * projected)
        for rows in groups:
            residuals[rows] = _without_own_group(basis[rows] * np.sqrt(shrinkage), residuals[rows])
        left_out.append(y - residuals)
        weights.append(to_weights @ (projected / (values + penalty)[:, None]))
    return Solution(np.array(left_out), np.array(weights))


def _eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those that are only rounding are left out."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-10 * values[-1]
    return values[kept], vectors[:, kept]


def _groups_by_size(units: np.ndarray) -> list[np.ndarray]:
    """Return the examples' places as arrays [groups, size], one for each size that groups have."""
    _, codes, sizes = np.unique(units, return_inverse=True, return_counts=True)
    order = codes.argsort(kind="stable")
    return [order[sizes[codes[order]] == size].reshape(-1, size) for size in np.unique(sizes)]


def _without_own_group(roots: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return (I - H)^-1 @ residuals for each group, where H = roots @ roots.T is its block of the hat matrix."""
    _, size, rank = roots.shape
    if size <= rank:
        return np.linalg.solve(np.eye(size) - roots @ roots.mT, residuals)
    return residuals + roots @ np.linalg.solve(np.eye(rank) - roots.mT @ roots, roots.mT @ residuals)  # Woodbury
