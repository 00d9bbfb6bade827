"""Attention pooling over ragged groups, forward and backward (HATS, equation 6).

u = tanh(W x + b),   alpha = softmax of u . c within each group,   pooled = sum of alpha x
"""

import math

import numpy as np

from trainables.kernels.buffers import empty, padded, widened, zeros
from trainables.kernels.compiler import kernel
from trainables.kernels.matmul import matmul
from trainables.kernels.simd import LANES, at, load, splat, store, total
from trainables.kernels.vector_math import add_scaled, copy, dot, tanh, whole

CHUNK = 96
Array = np.ndarray


@kernel
def _forward(
    x: Array,
    offsets: Array,
    weights: Array,  # W transposed, then a row each for b and c
    u: Array,  # a row per element if `keep`, or else per element of a chunk
    alpha: Array,
    pooled: Array,
    keep: bool,
) -> None:
    width, end = x.shape[1], offsets[-1]
    group = 0
    for first in range(0, end, CHUNK):
        count, here = min(CHUNK, end - first), first if keep else 0
        matmul(
            at(u, here, 0), u.shape[1], at(x, first, 0), width, 1, at(weights, 0, 0), weights.shape[1],
            count, width, width, False,
        )  # fmt: skip
        for r in range(count):
            score = splat(0)
            for j in range(0, width, LANES):
                hidden = tanh(load(at(u, here + r, 0), j) + load(at(weights, width, 0), j))
                store(at(u, here + r, 0), j, hidden)
                score = score + hidden * load(at(weights, width + 1, 0), j)
            alpha[first + r] = total(score)
        while group < len(pooled) and offsets[group + 1] <= first + count:  # while their rows are in cache
            top, weight = np.float32(-np.inf), 0.0
            for row in range(offsets[group], offsets[group + 1]):
                top = max(top, alpha[row])
            for row in range(offsets[group], offsets[group + 1]):
                alpha[row] = math.exp(alpha[row] - top)
                weight += alpha[row]
            for row in range(offsets[group], offsets[group + 1]):
                alpha[row] /= weight
                add_scaled(at(pooled, group, 0), alpha[row], at(x, row, 0), width)
            group += 1


@kernel
def _backward(
    x: Array,
    offsets: Array,
    weights: Array,  # W, then a row for c
    u: Array,
    alpha: Array,
    pooled: Array,
    dpooled: Array,
    du: Array,  # scratch, a row per element of a chunk
    dchunk: Array,
    dx: Array,
    dweights: Array,  # W transposed, then a row each for b and c
) -> None:
    width, end = x.shape[1], offsets[-1]
    group, mean = -1, np.float32(0)
    for first in range(0, end, CHUNK):
        count = min(CHUNK, end - first)
        for r in range(count):
            row = first + r
            while offsets[group + 1] <= row:
                group += 1
                mean = dot(at(dpooled, group, 0), at(pooled, group, 0), width)
            dscore = alpha[row] * (dot(at(dpooled, group, 0), at(x, row, 0), width) - mean)
            for j in range(0, width, LANES):
                hidden = load(at(u, row, 0), j)
                dhidden = dscore * load(at(weights, width, 0), j) * (1 - hidden * hidden)
                store(at(du, r, 0), j, dhidden)
                store(at(dchunk, r, 0), j, splat(0))
                store(at(dweights, width, 0), j, load(at(dweights, width, 0), j) + dhidden)
                store(at(dweights, width + 1, 0), j, load(at(dweights, width + 1, 0), j) + dscore * hidden)
            add_scaled(at(dchunk, r, 0), alpha[row], at(dpooled, group, 0), width)
        matmul(
            at(dweights, 0, 0), dweights.shape[1], at(x, first, 0), 1, width, at(du, 0, 0), du.shape[1],
            width, width, count, True,
        )  # fmt: skip
        matmul(
            at(dchunk, 0, 0), dchunk.shape[1], at(du, 0, 0), du.shape[1], 1, at(weights, 0, 0), weights.shape[1],
            count, width, width, True,
        )  # fmt: skip
        for r in range(count):
            copy(at(dx, first + r, 0), at(dchunk, r, 0), width)


class Attention:
    """One pass of a pooling layer with square `weight`."""

    def __init__(self, offsets: Array, weight: Array, bias: Array, context: Array) -> None:
        self.offsets, self.weight, self.bias, self.context = offsets, weight, bias, context
        self.row = padded(len(weight))

    def forward(self, x: Array, keep: bool) -> Array:
        """[groups, width]; `keep` allows `backward`."""
        width = x.shape[1]
        self.tape = (empty(len(x) if keep else CHUNK, whole(width)), np.empty(len(x), np.float32))
        pooled = zeros(len(self.offsets) - 1, width)
        weights = widened(np.vstack([self.weight.T, self.bias, self.context]), self.row)
        _forward(x, self.offsets, weights, *self.tape, pooled, keep)
        return pooled

    def backward(self, x: Array, pooled: Array, dpooled: Array) -> list[Array]:
        """The gradients of x, weight, bias and context."""
        width = x.shape[1]
        dx, dweights = empty(*x.shape), zeros(width + 2, self.row)
        dx[self.offsets[-1] :] = 0
        weights = widened(np.vstack([self.weight, self.context]), self.row)
        scratch = (empty(CHUNK, self.row), empty(CHUNK, self.row))
        _backward(x, self.offsets, weights, *self.tape, pooled, dpooled, *scratch, dx, dweights)
        return [dx, dweights[:width, :width].T, dweights[width, :width], dweights[width + 1, :width]]
