"""The layers of a perceptron and gated attention, forward and backward, on NumPy's matrix products.

Like `Recurrence` and `Attention`, each object is one pass. `backward` returns the gradient of the input, and then
those of the weights in the order in which they were given.
"""

import numpy as np

from trainables.kernels import rows

Array = np.ndarray


class Linear:
    def __init__(self, weight: Array, bias: Array) -> None:
        self.weight, self.bias = weight, bias

    def forward(self, x: Array, keep: bool) -> Array:
        self.x, out = x, x @ self.weight.T
        out += self.bias
        return out

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        ones = np.ones(len(dout), np.float32)  # A product is several times as fast as a sum down the columns.
        return [dout @ self.weight if needs_dx else dout[:, :0], dout.T @ self.x, ones @ dout]


class Relu:
    """It works in place in both directions, so it must follow a layer that does not keep its output."""

    def forward(self, x: Array, keep: bool) -> Array:
        self.out = np.maximum(x, np.zeros_like(x), out=x)  # NumPy is slow to compare with a scalar.
        return x

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        dout *= self.out > 0
        return [dout]


class GatedAttention:
    """The sum of each group's rows x, weighted by the softmax of w . (tanh(V x + a) * sigmoid(U x + b))."""

    def __init__(self, offsets: Array, codes: Array, v: Array, a: Array, u: Array, b: Array, w: Array) -> None:
        self.offsets, self.codes, self.w = offsets, codes, w
        self.v, self.u = Linear(v, a), Linear(u / 2, b / 2)  # sigmoid(y) = (1 + tanh(y / 2)) / 2

    def forward(self, x: Array, keep: bool) -> Array:
        self.x, self.value, self.gate = x, np.tanh(self.v.forward(x, keep)), np.tanh(self.u.forward(x, keep))
        self.product = self.value * (1 + self.gate)
        scores = self.product @ (self.w[0] / 2)
        self.weights = scores[self.codes] if len(self.codes) else scores
        self.pooled = np.zeros((len(self.offsets) - 1, x.shape[1]), np.float32)
        rows.softmax_sum(x, self.codes, self.offsets, self.weights, self.pooled)
        return self.pooled

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        dx, dscores = np.zeros_like(self.x), np.zeros(len(self.x), np.float32)
        rows.softmax_sum_backward(self.x, self.codes, self.offsets, self.weights, self.pooled, dout, dx, dscores)
        dproduct = np.dot(dscores[:, None], self.w / 2)
        through_v, dv, da = self.v.backward(dproduct * (1 + self.gate - self.value * self.product), True)
        through_u, du, db = self.u.backward(dproduct * self.product * (1 - self.gate), True)
        dx += through_v
        dx += through_u
        return [dx, dv, da, du / 2, db / 2, (dscores @ self.product)[None] / 2]
