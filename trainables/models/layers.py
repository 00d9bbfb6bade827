"""Layers that models share. Each takes flat rows [rows, width] and, where it needs them, their groups."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any, Literal

import torch
from torch import Tensor, nn

from trainables import gpu
from trainables.batch import Batch, Coded, Deferred, Segments, dense, rowwise
from trainables.data.preprocessing import UNSEEN
from trainables.kernels import plain
from trainables.kernels.cells import CELLS
from trainables.models import Shape

Layer = Callable[..., Any]
# A layer with a level is called with the batch's groups of that name. One without treats each row by itself.
Level = Literal["members", "examples", "flat"] | None
WIDEST_EMBEDDING = 32
LONG = 50  # With its usual initial gates, a cell remembers under a hundredth of what it read so many steps ago.
REPEATS = 4  # how often the mean token must occur in a batch for coded rows to pay


def kernels(x: Tensor | Coded, triton: bool = False) -> ModuleType:
    """Return the kernels of the CPU or, if `triton`, of the GPU where they apply, and the plain versions elsewhere."""
    values = x.table if isinstance(x, Coded) else x
    if values.dtype == torch.float32 and values.is_cpu:
        from trainables.kernels import fused

        return fused
    if triton and values.dtype == torch.float32 and values.is_cuda and gpu.runs_triton(values.device):
        from trainables.kernels.gpu import functions

        return functions
    return plain


def allow_triton(model: nn.Module, allowed: bool) -> None:
    for layer in model.modules():
        if isinstance(layer, Recurrent | AttentionPool):
            layer.triton = allowed


class Elements(nn.Module):
    """Each element as one vector: an embedding per token column, then the reals."""

    def __init__(self, shape: Shape, hidden_size: int) -> None:
        super().__init__()
        tables = [torch.randn(codes, min(codes, hidden_size, WIDEST_EMBEDDING)) for codes in shape.vocabularies]
        for table in tables:
            table[UNSEEN] = 0  # it may never be trained, so it must not be noise
        self.tables = nn.ParameterList(tables)
        self.width = sum(table.shape[1] for table in tables) + shape.reals

    def forward(self, batch: Batch) -> Tensor | Coded | Deferred:
        tokens, reals = batch.tokens, batch.reals
        if isinstance(reals, Deferred):
            return Deferred((len(tokens), self.width), lambda rows: self._vectors(tokens[rows], reals.read(rows)))
        alone = len(self.tables) == 1 and not reals.shape[1]
        if alone and len(batch) > 1 and len(tokens) >= REPEATS * len(self.tables[0]):  # one example counts its cost
            return Coded(self.tables[0], tokens[:, 0])
        return self._vectors(tokens, reals)

    def _vectors(self, tokens: Tensor, reals: Tensor) -> Tensor:
        columns = [dense(Coded(table, tokens[:, i])) for i, table in enumerate(self.tables)]
        if reals.shape[1]:
            columns.append(reals)
        return torch.cat(columns, 1) if len(columns) > 1 else columns[0]


class Recurrent(nn.Module):
    """A recurrent layer along each group: all states [rows, self.width] or, if `last`, [groups, self.width]."""

    def __init__(self, width: int, hidden_size: int, *, bidirectional: bool, last: bool, cell: str = "lstm") -> None:
        super().__init__()
        self.cell, self.last, self.triton = cell, last, False
        self.directions = nn.ModuleList(CELLS[cell].module(width, hidden_size) for _ in range(1 + bidirectional))
        self.width = hidden_size * len(self.directions)

    def forward(self, x: Tensor | Coded, segments: Segments) -> Tensor:
        return kernels(x, self.triton).recur(self.cell, self.directions, x, segments, self.last)

    def remember(self, steps: float) -> None:
        """Spread the units' initial memories from one step to `steps`, if that is long (Tallec and Ollivier 2018).

        The second gate of an LSTM or a GRU keeps the state, and the first of an LSTM lets the input in.
        """
        if steps <= LONG:
            return
        for direction in self.directions:
            gates = direction.get_parameter("bias_hh_l0").detach().view(-1, self.width // len(self.directions))
            gates[1].uniform_(0, math.log(steps))
            if self.cell == "lstm":
                gates[0] = -gates[1]

    def multiply_adds(self, x: Tensor | Coded, segments: Segments) -> int:
        return len(x) * sum(weight.numel() for weight in self.parameters() if weight.ndim == 2)


class Stack(nn.Module):
    """The recurrent layers below a level's top layer, each followed by dropout. At depth 1 there are none."""

    def __init__(
        self, width: int, hidden_size: int, depth: int, dropout: float, *, bidirectional: bool, cell: str
    ) -> None:
        super().__init__()
        self.layers, self.dropout, self.width = nn.ModuleList(), dropout_layer(dropout), width
        for _ in range(depth - 1):
            layer = Recurrent(self.width, hidden_size, bidirectional=bidirectional, last=False, cell=cell)
            self.layers.append(layer)
            self.width = layer.width

    def forward(self, x: Tensor | Coded, segments: Segments) -> Tensor | Coded:
        for layer in self.layers:
            x = self.dropout(layer(x, segments))
        return x

    def along(self, level: Level) -> list[tuple[Layer, Level]]:
        """Return the same layers as part of a chain."""
        return [link for layer in self.layers for link in [(layer, level), (self.dropout, None)]]


class AttentionPool(nn.Module):
    """The sum of each group's rows x, weighted by the softmax of tanh(W x + b) . c; zeros for an empty group."""

    def __init__(self, width: int) -> None:
        super().__init__()
        bound, self.triton = width**-0.5, False
        self.weight = nn.Parameter(torch.empty(width, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(width).uniform_(-bound, bound))
        self.context = nn.Parameter(torch.empty(width).uniform_(-bound, bound))

    def forward(self, x: Tensor, segments: Segments) -> Tensor:
        return kernels(x, self.triton).attend(x, segments, self.weight, self.bias, self.context)

    def multiply_adds(self, x: Tensor, segments: Segments) -> int:
        """Without the product with c, as format 1 counted it, so that its trials stay comparable with new ones."""
        return len(x) * self.weight.numel()


class GatedPool(nn.Module):
    """The sum of each group's rows x, weighted by the softmax of w(tanh(v(x)) * sigmoid(u(x)))."""

    def __init__(self, v: nn.Linear, u: nn.Linear, w: nn.Linear) -> None:
        super().__init__()
        self.v, self.u, self.w = v, u, w

    def forward(self, x: Tensor | Coded, segments: Segments) -> Tensor:
        scores = rowwise(lambda rows: self.w(self.v(rows).tanh() * self.u(rows).sigmoid()), x)
        return segments.softmax_sum(dense(x), dense(scores)[:, 0])


def from_unit_range(activations: Tensor) -> Tensor:
    """Logistic outputs in standard deviations of the target: the inverse of Heidl et al.'s equation 3."""
    return 6 * (activations - 0.5)


def logistic_head(width: int, outputs: int, bound: float) -> nn.Linear:
    """An output layer whose weights start uniform within `bound`."""
    head = nn.Linear(width, outputs)
    for parameter in head.parameters():
        nn.init.uniform_(parameter, -bound, bound)
    return head


def dropout_layer(share: float) -> nn.Module:
    """Dropout of hidden units. Coded rows with the same token share a mask within one batch."""
    return nn.Dropout(share) if share else nn.Identity()


def perceptron(width: int, hidden_size: int, outputs: int, depth: int = 1, dropout: float = 0.0) -> nn.Sequential:
    """A perceptron with `depth` hidden layers, each followed by dropout."""
    layers: list[nn.Module] = []
    for inputs in [width, *[hidden_size] * (depth - 1)]:
        # Dropout shares a place with its ReLU, so that it does not change the names of the saved weights.
        activation = nn.Sequential(nn.ReLU(), nn.Dropout(dropout)) if dropout else nn.ReLU(inplace=True)
        layers += [nn.Linear(inputs, hidden_size), activation]
    return nn.Sequential(*layers, nn.Linear(hidden_size, outputs))


def padded(x: Tensor, segments: Segments, groups: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Return these groups' rows as [groups, length, width], and a mask [groups, length] that is true for real rows.

    The last row of `x` must be zeros, and is the padding. An empty group counts as having one such row.
    """
    place = torch.arange(length, device=x.device)
    inside = place < segments.sizes[groups, None]
    chosen = torch.where(inside, segments.offsets[groups, None] + place, len(x) - 1)
    return x.index_select(0, chosen.flatten()).view(*chosen.shape, x.shape[1]), inside | (place == 0)
