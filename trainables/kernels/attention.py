"""Attention pooling over ragged groups, forward and backward (HATS, equation 6).

u = tanh(W x + b),   alpha = softmax of u . c within each group,   pooled = sum of alpha x
"""

import numpy as np

from trainables.kernels.buffers import CHUNK, empty, transpose, zeros
from trainables.kernels.compiler import kernel
from trainables.kernels.matmul import matmul
from trainables.kernels.rows import softmax
from trainables.kernels.simd import LANES, at, hold, load, splat, store, total
from trainables.kernels.vector_math import add_scaled, copy, dot

Array = np.ndarray
Arrays = tuple[Array, ...]


@kernel
def _forward(x: Array, offsets: Array, parameters: Arrays, pooled: Array, keep: bool) -> Arrays:
    """Returns the tape: u and alpha."""
    (weight, bias, context), width, end = parameters, x.shape[1], offsets[-1]
    u, alpha = empty(end if keep else CHUNK, width), np.empty(end, np.float32)
    weights = zeros(width + 2, width)  # W transposed, then a row each for b and c
    transpose(weights, 0, weight)
    copy(at(weights, width, 0), at(bias, 0, 0), width)
    copy(at(weights, width + 1, 0), at(context, 0, 0), width)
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
                hidden = (load(at(u, here + r, 0), j) + load(at(weights, width, 0), j)).tanh()
                store(at(u, here + r, 0), j, hidden)
                score = score + hidden * load(at(weights, width + 1, 0), j)
            alpha[first + r] = total(score)
        while group < len(pooled) and offsets[group + 1] <= first + count:  # while their rows are in cache
            softmax(alpha, offsets[group], offsets[group + 1])
            for row in range(offsets[group], offsets[group + 1]):
                add_scaled(at(pooled, group, 0), alpha[row], at(x, row, 0), width)
            group += 1
    hold(weights)
    return u, alpha


@kernel
def _backward(
    x: Array, offsets: Array, parameters: Arrays, tape: Arrays, pooled: Array, dpooled: Array, dx: Array
) -> Array:
    """Returns the gradient of W, then a row each for those of b and c."""
    (weight, _, context), (u, alpha), width, end = parameters, tape, x.shape[1], offsets[-1]
    chunk, du, dchunk = zeros(CHUNK, width), empty(CHUNK, width), empty(CHUNK, width)
    weights, dweights = zeros(width + 1, width), zeros(width + 2, width)
    for i in range(width + 1):
        copy(at(weights, i, 0), at(weight, i, 0) if i < width else at(context, 0, 0), width)
    group, mean = -1, np.float32(0)
    for first in range(0, end, CHUNK):
        count = min(CHUNK, end - first)
        for r in range(count):
            row = first + r
            while offsets[group + 1] <= row:
                group += 1
                mean = dot(at(dpooled, group, 0), at(pooled, group, 0), width)
            copy(at(chunk, r, 0), at(x, row, 0), width)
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
            at(dweights, 0, 0), dweights.shape[1], at(du, 0, 0), 1, du.shape[1], at(chunk, 0, 0), chunk.shape[1],
            width, width, count, True,
        )  # fmt: skip
        matmul(
            at(dchunk, 0, 0), dchunk.shape[1], at(du, 0, 0), du.shape[1], 1, at(weights, 0, 0), weights.shape[1],
            count, width, width, True,
        )  # fmt: skip
        for r in range(count):
            copy(at(dx, first + r, 0), at(dchunk, r, 0), width)
    hold(chunk, du, dchunk, weights)
    return dweights


class Attention:
    """One pass of a pooling layer with square `weight`."""

    def __init__(self, offsets: Array, weight: Array, bias: Array, context: Array) -> None:
        self.offsets, self.parameters = offsets, (weight, bias[None], context[None])

    def forward(self, x: Array, keep: bool) -> Array:
        """[groups, width]; `keep` allows `backward`."""
        pooled = np.zeros((len(self.offsets) - 1, x.shape[1]), np.float32)
        self.tape = _forward(x, self.offsets, self.parameters, pooled, keep)
        self.x, self.pooled = x, pooled
        return pooled

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        """The gradients of x, weight, bias and context. Neither the input nor the output may have been changed."""
        dx, width = np.empty_like(self.x), self.x.shape[1]
        dx[self.offsets[-1] :] = 0
        dweights = _backward(self.x, self.offsets, self.parameters, self.tape, self.pooled, dout, dx)[:, :width]
        return [dx, dweights[:width], dweights[width], dweights[width + 1]]
