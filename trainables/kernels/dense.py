"""The layers of a perceptron and gated attention, forward and backward.

Like `Recurrence` and `Attention`, each object is one pass. `backward` returns the gradient of the input, and then
those of the weights in the order in which they were given.
"""

import numpy as np

from trainables.kernels import rows
from trainables.kernels.buffers import CHUNK, empty, transpose, zeros
from trainables.kernels.compiler import kernel
from trainables.kernels.matmul import matmul
from trainables.kernels.simd import LANES, at, hold, load, splat, store, total
from trainables.kernels.vector_math import add_scaled, copy, whole

Array = np.ndarray


@kernel
def _linear(x: Array, weight: Array, bias: Array) -> Array:
    outputs, inputs = weight.shape
    out, chunk, weights = np.empty((len(x), outputs), np.float32), empty(CHUNK, outputs), zeros(inputs + 1, outputs)
    transpose(weights, 0, weight)
    copy(at(weights, inputs, 0), at(bias, 0, 0), outputs)
    for first in range(0, len(x), CHUNK):
        count = min(CHUNK, len(x) - first)
        for r in range(count):
            copy(at(chunk, r, 0), at(weights, inputs, 0), whole(outputs))
        matmul(
            at(chunk, 0, 0), chunk.shape[1], at(x, first, 0), inputs, 1, at(weights, 0, 0), weights.shape[1],
            count, outputs, inputs, True,
        )  # fmt: skip
        for r in range(count):
            copy(at(out, first + r, 0), at(chunk, r, 0), outputs)
    hold(chunk, weights)
    return out


@kernel
def _linear_backward(x: Array, dout: Array) -> Array:
    """Returns the gradient of the transposed weight, and then a row for that of the bias."""
    inputs, outputs = x.shape[1], dout.shape[1]
    chunk, dweights = zeros(CHUNK, outputs), zeros(inputs + 1, outputs)
    for first in range(0, len(x), CHUNK):
        count = min(CHUNK, len(x) - first)
        for r in range(count):
            copy(at(chunk, r, 0), at(dout, first + r, 0), outputs)
        for r in range(count):
            add_scaled(at(dweights, inputs, 0), rows.ONE, at(chunk, r, 0), whole(outputs))
        matmul(
            at(dweights, 0, 0), dweights.shape[1], at(x, first, 0), 1, inputs, at(chunk, 0, 0), chunk.shape[1],
            inputs, outputs, count, True,
        )  # fmt: skip
    hold(chunk)
    return dweights


class Linear:
    def __init__(self, weight: Array, bias: Array) -> None:
        self.weight, self.bias = weight, bias

    def forward(self, x: Array, keep: bool) -> Array:
        self.x = np.ascontiguousarray(x)
        return _linear(self.x, self.weight, self.bias[None])

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        dweights, dx = _linear_backward(self.x, dout)[:, : len(self.weight)], dout[:, :0]
        if needs_dx:
            dx = _linear(dout, self.weight.T.copy(), np.zeros((1, self.x.shape[1]), np.float32))
        return [dx, dweights[:-1].T, dweights[-1]]


@kernel
def _zero_where_negative(values: Array, signs: Array) -> None:
    """Also where a sign is zero, but not where it is NaN."""
    for i in range(len(values)):
        values[i] = 0 if signs[i] <= 0 else values[i]


class Relu:
    """The backward pass works in place."""

    def forward(self, x: Array, keep: bool) -> Array:
        self.x, out = x, x.copy()
        _zero_where_negative(out.ravel(), x.ravel())
        return out

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        dout = np.ascontiguousarray(dout)
        _zero_where_negative(dout.ravel(), self.x.ravel())
        return [dout]


@kernel
def _gate(y: Array, w: Array) -> Array:
    """Returns the scores. A row of y has the values and then the gates, and is replaced by their activations."""
    scores, width = np.empty(len(y), np.float32), w.shape[1]
    for row in range(len(y)):
        score = splat(0)
        for j in range(0, width, LANES):
            value, gate = load(at(y, row, 0), j).tanh(), load(at(y, row, width), j).sigmoid()
            store(at(y, row, 0), j, value)
            store(at(y, row, width), j, gate)
            score = score + value * gate * load(at(w, 0, 0), j)
        scores[row] = total(score)
    return scores


@kernel
def _gate_backward(y: Array, w: Array, dscores: Array) -> Array:
    """Returns the gradient of w, and replaces the activations by the gradient of y."""
    dw, width = np.zeros_like(w), w.shape[1]
    for row in range(len(y)):
        for j in range(0, width, LANES):
            value, gate = load(at(y, row, 0), j), load(at(y, row, width), j)
            gated = dscores[row] * gate
            store(at(dw, 0, 0), j, load(at(dw, 0, 0), j) + gated * value)
            store(at(y, row, 0), j, gated * load(at(w, 0, 0), j) * (1 - value * value))
            store(at(y, row, width), j, gated * load(at(w, 0, 0), j) * value * (1 - gate))
    return dw


class GatedAttention:
    """The sum of each group's rows x, weighted by the softmax of w . (tanh(V x + a) * sigmoid(U x + b)).

    One layer computes the arguments of both activations, each filled up with zeros to whole vectors.
    """

    def __init__(self, offsets: Array, codes: Array, v: Array, a: Array, u: Array, b: Array, w: Array) -> None:
        self.offsets, self.codes, width = offsets, codes, whole(len(v))
        self.values, self.gates = slice(len(v)), slice(width, width + len(v))
        weight, bias = np.zeros((2 * width, v.shape[1]), np.float32), np.zeros(2 * width, np.float32)
        weight[self.values], weight[self.gates], bias[self.values], bias[self.gates] = v, u, a, b
        self.linear, self.w = Linear(weight, bias), np.zeros((1, width), np.float32)
        self.w[:, self.values] = w

    def forward(self, x: Array, keep: bool) -> Array:
        self.x, self.y = x, self.linear.forward(x, keep)
        scores = _gate(self.y, self.w)
        self.weights = scores[self.codes] if len(self.codes) else scores
        self.pooled = np.zeros((len(self.offsets) - 1, x.shape[1]), np.float32)
        rows.softmax_sum(x, self.codes, self.offsets, self.weights, self.pooled)
        return self.pooled

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        dx, dscores = np.zeros_like(self.x), np.zeros(len(self.x), np.float32)
        rows.softmax_sum_backward(self.x, self.codes, self.offsets, self.weights, self.pooled, dout, dx, dscores)
        dw, values, gates = _gate_backward(self.y, self.w, dscores), self.values, self.gates
        through_scores, dweight, dbias = self.linear.backward(self.y, True)
        dx += through_scores
        return [dx, dweight[values], dbias[values], dweight[gates], dbias[gates], dw[:, values]]
