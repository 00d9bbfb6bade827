"""Recurrent cells, each as its pointwise equations; recurrence.py does the rest.

A step multiplies [h, x] by one matrix and adds a bias, which gives `blocks` pre-activations for each hidden unit.

    gates(pre)                                 -> `blocks` values, which are kept for backward
    update(gates, h, c)                        -> new h, new c
    backward(gates, h, c, new c, dh, dc)       -> gradient of pre, of h apart from the matrix, of c

The values are SIMD vectors or torch tensors alike.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Value = Any
Values = tuple[Value, ...]
Step = tuple[Values, Value, Value]
Weights = tuple[Tensor, Tensor, Tensor]  # for h [blocks * hidden, hidden], for x [blocks * hidden, width], the bias


class Stepwise(nn.Module):
    """A cell that torch has no layer for, called as nn.LSTM is. Its weights start uniform within `bound`."""

    def __init__(self, cell: str, bound: float, width: int, hidden: int) -> None:
        super().__init__()
        self.cell = cell
        rows = CELLS[cell].blocks * hidden
        self.from_h, self.from_x, self.bias = (
            nn.Parameter(torch.empty(rows, *columns).uniform_(-bound, bound)) for columns in ([hidden], [width], [])
        )

    def weights(self) -> Weights:
        return self.from_h, self.from_x, self.bias

    def forward(self, x: Tensor) -> tuple[Tensor]:
        cell, states = CELLS[self.cell], []
        h = c = x.new_zeros(len(x), self.from_h.shape[1])
        for inputs in nn.functional.linear(x, self.from_x, self.bias).unbind(1):
            pre = inputs + (h.detach() if cell.truncated else h) @ self.from_h.T
            h, c = cell.update(cell.gates(pre.chunk(cell.blocks, 1)), h, c)
            states.append(h)
        return (torch.stack(states, 1),)


@dataclass(frozen=True)
class Cell:
    module: Callable[[int, int], nn.Module]  # (width, hidden): holds one direction's weights, and is the plain version
    weights: Callable[[Any], Weights]  # of that module
    blocks: int
    gates: Callable[..., Values]
    update: Callable[..., Values]
    backward: Callable[..., Step]
    truncated: bool = False  # no gradient flows from the pre-activations back to h


def torch_module(kind: type[nn.Module], width: int, hidden: int) -> Any:
    """Torch scales the weights of x by the hidden size, which would leave a cell with few inputs all but linear."""
    module: Any = kind(width, hidden, batch_first=True)
    nn.init.normal_(module.weight_ih_l0, std=width**-0.5)
    return module


def lstm_module(width: int, hidden: int) -> nn.Module:
    """The forget gate starts open: in a set, the first element matters as much as the last."""
    lstm = torch_module(nn.LSTM, width, hidden)
    with torch.no_grad():
        lstm.bias_hh_l0[hidden : 2 * hidden] += 2
    return lstm


def lstm_weights(lstm: Any) -> Weights:
    return lstm.weight_hh_l0, lstm.weight_ih_l0, lstm.bias_ih_l0 + lstm.bias_hh_l0


def lstm_gates(pre: Values) -> Values:
    return pre[0].sigmoid(), pre[1].sigmoid(), pre[2].tanh(), pre[3].sigmoid()


def lstm_update(gates: Values, h: Value, c: Value) -> Values:
    i, f, g, o = gates
    c = f * c + i * g
    return o * c.tanh(), c


def lstm_backward(gates: Values, h: Value, c: Value, new_c: Value, dh: Value, dc: Value) -> Step:
    i, f, g, o = gates
    squashed = new_c.tanh()
    dc = dc + dh * o * (1 - squashed * squashed)
    dpre = (dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g * g), dh * squashed * o * (1 - o))
    return dpre, 0 * dh, dc * f


def gru_weights(gru: Any) -> Weights:
    """The reset gate scales only the recurrent part of the candidate, so its two parts are separate blocks."""
    hidden = gru.hidden_size

    def spread(values: Tensor, gap: int) -> Tensor:
        return torch.cat([values[: gap * hidden], torch.zeros_like(values[:hidden]), values[gap * hidden :]])

    bias = spread(gru.bias_hh_l0, 2) + spread(gru.bias_ih_l0, 3)
    return spread(gru.weight_hh_l0, 2), spread(gru.weight_ih_l0, 3), bias


def gru_gates(pre: Values) -> Values:
    r = pre[0].sigmoid()
    return r, pre[1].sigmoid(), (pre[2] + r * pre[3]).tanh(), pre[3]


def gru_update(gates: Values, h: Value, c: Value) -> Values:
    _, z, n, _ = gates
    return n + z * (h - n), c


def gru_backward(gates: Values, h: Value, c: Value, new_c: Value, dh: Value, dc: Value) -> Step:
    r, z, n, from_h = gates
    dn = dh * (1 - z) * (1 - n * n)
    return (dn * from_h * r * (1 - r), dh * (h - n) * z * (1 - z), dn, dn * r), dh * z, dc


def logistic_gates(pre: Values) -> Values:
    return (pre[0].sigmoid(),)


def logistic_update(gates: Values, h: Value, c: Value) -> Values:
    return gates[0], c


def logistic_backward(gates: Values, h: Value, c: Value, new_c: Value, dh: Value, dc: Value) -> Step:
    return (dh * gates[0] * (1 - gates[0]),), 0 * dh, dc


def lstm97_module(width: int, hidden: int) -> nn.Module:
    """The biases of both gates are -0.5, -1, -1.5, ..., so that the cells come into use one after another."""
    lstm = Stepwise("lstm97", 0.2, width, hidden)
    with torch.no_grad():
        lstm.bias.view(3, hidden)[::2] = -0.5 * torch.arange(1, hidden + 1)
    return lstm


def lstm97_gates(pre: Values) -> Values:
    return pre[0].sigmoid(), (0.5 * pre[1]).tanh(), pre[2].sigmoid()


def lstm97_update(gates: Values, h: Value, c: Value) -> Values:
    """No forget gate. The input is squashed to (-2, 2) and the state to (-1, 1), both by scaled logistic functions."""
    i, g, o = gates
    c = c + 2 * i * g
    return o * (0.5 * c).tanh(), c


def lstm97_backward(gates: Values, h: Value, c: Value, new_c: Value, dh: Value, dc: Value) -> Step:
    i, g, o = gates
    squashed = (0.5 * new_c).tanh()
    dc = dc + 0.5 * dh * o * (1 - squashed * squashed)
    return (2 * dc * g * i * (1 - i), dc * i * (1 - g * g), dh * squashed * o * (1 - o)), 0 * dh, dc


CELLS = {
    "lstm": Cell(lstm_module, lstm_weights, 4, lstm_gates, lstm_update, lstm_backward),
    "gru": Cell(partial(torch_module, nn.GRU), gru_weights, 4, gru_gates, gru_update, gru_backward),
    "logistic": Cell(
        partial(Stepwise, "logistic", 0.5), Stepwise.weights, 1, logistic_gates, logistic_update, logistic_backward
    ),
    "lstm97": Cell(lstm97_module, Stepwise.weights, 3, lstm97_gates, lstm97_update, lstm97_backward, truncated=True),
}
