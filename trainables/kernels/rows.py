"""Moving and pooling rows, forward and backward. With codes, row r of the input is x[codes[r]]."""

import math

import numpy as np

from trainables.kernels.compiler import inline, kernel
from trainables.kernels.simd import at
from trainables.kernels.vector_math import add_scaled, dot

Array = np.ndarray
ONE = np.float32(1)


@kernel
def add_entries(target: Array, places: Array, source: Array, sources: Array) -> None:
    """target[places] += source[sources] for vectors, also where a place repeats. The indices are unsigned."""
    for i in range(len(places)):
        target[places[i]] += source[sources[i]]


@kernel
def add_rows(target: Array, codes: Array, source: Array, column: int) -> None:
    """target[codes] += source[:, column : column + width], also where a code repeats."""
    for row in range(len(codes)):
        add_scaled(at(target, codes[row], 0), ONE, at(source, row, column), target.shape[1])


@kernel
def masked_rows(x: Array, codes: Array, masks: Array, places: Array) -> Array:
    """Row r is x[codes[r]] times the entries of the vector `masks` from places[r] on."""
    out = np.empty((len(codes), x.shape[1]), np.float32)
    for row in range(len(codes)):
        target, source, mask = out[row], x[codes[row]], masks[places[row] :]
        for j in range(len(target)):
            target[j] = source[j] * mask[j]
    return out


@inline
def softmax(scores: Array, first: int, end: int) -> None:
    """Replace scores[first:end] by their softmax."""
    top, mass = np.float32(-np.inf), 0.0
    for row in range(first, end):
        top = max(top, scores[row])
    for row in range(first, end):
        scores[row] = math.exp(scores[row] - top)
        mass += scores[row]
    share = np.float32(1 / mass)
    for row in range(first, end):
        scores[row] *= share


@kernel
def softmax_sum(x: Array, codes: Array, offsets: Array, scores: Array, pooled: Array) -> None:
    """Adds each group's rows to `pooled`, weighted by the softmax of their scores, which replaces the scores."""
    for group in range(len(pooled)):
        softmax(scores, offsets[group], offsets[group + 1])
        for row in range(offsets[group], offsets[group + 1]):
            add_scaled(at(pooled, group, 0), scores[row], at(x, codes[row] if len(codes) else row, 0), x.shape[1])


@kernel
def softmax_sum_backward(
    x: Array, codes: Array, offsets: Array, weights: Array, pooled: Array, dpooled: Array, dx: Array, dscores: Array
) -> None:
    """Adds to dx and to dscores, which both have a row for each of x."""
    width = x.shape[1]
    for group in range(len(pooled)):
        given = at(dpooled, group, 0)
        mean = dot(given, at(pooled, group, 0), width)
        for row in range(offsets[group], offsets[group + 1]):
            source = codes[row] if len(codes) else row
            dscores[source] += weights[row] * (dot(given, at(x, source, 0), width) - mean)
            add_scaled(at(dx, source, 0), weights[row], given, width)
