"""Recurrent cells, each as its pointwise equations; recurrence.py does the rest.

A step multiplies [h, x, 1] by one matrix, which gives `blocks` pre-activations for each hidden unit.

    forward(pre, h, c)                         -> gates, new h, new c
    backward(gates, h, c, new c, dh, dc)       -> gradient of pre, of h apart from the matrix, of c

`gates` is whatever backward needs, `blocks` values in all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from trainables.kernels.compiler import inline
from trainables.kernels.simd import Vector, splat
from trainables.kernels.vector_math import sigmoid, tanh

Vectors = tuple[Vector, ...]
Step = tuple[Vectors, Vector, Vector]


@dataclass(frozen=True)
class Cell:
    module: Callable[[int, int], nn.Module]  # holds the weights of one direction, and is the plain version
    matrix: Callable[[Any], Tensor]  # that module's weights as [blocks * hidden, hidden + width + 1]
    blocks: int
    forward: Callable[..., Step]
    backward: Callable[..., Step]


def lstm_module(width: int, hidden: int) -> nn.Module:
    """The forget gate starts open: in a set, the first element matters as much as the last."""
    lstm: Any = nn.LSTM(width, hidden, batch_first=True)
    with torch.no_grad():
        lstm.bias_hh_l0[hidden : 2 * hidden] += 2
    return lstm


def lstm_matrix(lstm: Any) -> Tensor:
    return torch.cat([lstm.weight_hh_l0, lstm.weight_ih_l0, (lstm.bias_ih_l0 + lstm.bias_hh_l0)[:, None]], 1)


@inline
def lstm_forward(pre: Vectors, h: Vector, c: Vector) -> Step:
    i, f, g, o = sigmoid(pre[0]), sigmoid(pre[1]), tanh(pre[2]), sigmoid(pre[3])
    c = f * c + i * g
    return (i, f, g, o), o * tanh(c), c


@inline
def lstm_backward(gates: Vectors, h: Vector, c: Vector, new_c: Vector, dh: Vector, dc: Vector) -> Step:
    i, f, g, o = gates
    squashed = tanh(new_c)
    dc = dc + dh * o * (1 - squashed * squashed)
    dpre = (dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o))
    return dpre, splat(0), dc * f


def gru_matrix(gru: Any) -> Tensor:
    """The reset gate scales only the recurrent part of the candidate, so its two parts are separate blocks."""
    hidden = gru.hidden_size
    from_h = torch.cat([gru.weight_hh_l0, gru.bias_hh_l0[:, None]], 1)
    from_h = torch.cat([from_h[: 2 * hidden], torch.zeros_like(from_h[:hidden]), from_h[2 * hidden :]])
    from_x = nn.functional.pad(torch.cat([gru.weight_ih_l0, gru.bias_ih_l0[:, None]], 1), (0, 0, 0, hidden))
    return torch.cat([from_h[:, :-1], from_x[:, :-1], from_h[:, -1:] + from_x[:, -1:]], 1)


@inline
def gru_forward(pre: Vectors, h: Vector, c: Vector) -> Step:
    r, z = sigmoid(pre[0]), sigmoid(pre[1])
    n = tanh(pre[2] + r * pre[3])
    return (r, z, n, pre[3]), n + z * (h - n), c


@inline
def gru_backward(gates: Vectors, h: Vector, c: Vector, new_c: Vector, dh: Vector, dc: Vector) -> Step:
    r, z, n, from_h = gates
    dn = dh * (1 - z) * (1 - n * n)
    return (dn * from_h * r * (1 - r), dh * (h - n) * z * (1 - z), dn, dn * r), dh * z, dc


CELLS = {
    "lstm": Cell(lstm_module, lstm_matrix, 4, lstm_forward, lstm_backward),
    "gru": Cell(partial(nn.GRU, batch_first=True), gru_matrix, 4, gru_forward, gru_backward),
}
