"""The gradient of a `Chain` on the CPU, straight from the kernels.

At these sizes autograd and torch's dispatch take a third of a step or more. Here each layer's weights and gradients
are NumPy views that last as long as the training, and torch computes only the loss.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trainables.batch import Batch, Coded
from trainables.kernels import dense, rows
from trainables.kernels.attention import Attention
from trainables.kernels.cells import CELLS
from trainables.kernels.recurrence import Recurrence
from trainables.learners import source_code
from trainables.models.chain import Chain
from trainables.models.layers import AttentionPool, GatedPool, Layer, Level, Recurrent

Array = np.ndarray
Gradients = dict[Tensor, Array]  # by parameter
NO_CODES = np.empty(0, np.int64)


class _Link:
    """A layer whose kernel takes the parameters as they are. `start` begins a pass from offsets, codes and weights."""

    def __init__(self, start: Callable[..., Any], parameters: Sequence[Tensor], gradients: Gradients) -> None:
        self.start, self.weights = start, [parameter.detach().numpy() for parameter in parameters]
        self.gradients = [gradients[parameter] for parameter in parameters]

    def forward(self, x: Array, offsets: Array | None, codes: Array) -> Array:
        self.pass_ = self.start(offsets, codes, *self.weights)
        return self.pass_.forward(x, True)

    def backward(self, dout: Array, needs_dx: bool) -> Array:
        dx, *found = self.pass_.backward(dout, needs_dx)
        del self.pass_  # The next layer's work can use the memory of its tape.
        for total, gradient in zip(self.gradients, found, strict=True):
            total += gradient
        return dx


class _RecurrentLink(_Link):
    """A cell copies and adds its parameters into the kernel's weights, and must not scale them.

    Which entry goes where is found once, from a copy of the layer in which each entry is its own index.
    """

    def __init__(self, layer: Recurrent, weights: Tensor, gradient: Tensor) -> None:
        def arranged(of: Recurrent) -> list[Tensor]:
            return [part.detach() for direction in of.directions for part in CELLS[layer.cell].weights(direction)]

        probe, places, sources = copy.deepcopy(layer).double().requires_grad_(False), [], []
        for parameter, numbered in zip(layer.parameters(), probe.parameters(), strict=True):
            torch._foreach_zero_(list(probe.parameters()))
            numbered.copy_(1 + int(parameter.storage_offset()) + torch.arange(parameter.numel()).view_as(parameter))
            numbers = torch.cat([part.flatten() for part in arranged(probe)]).numpy()
            places.append(np.flatnonzero(numbers))
            sources.append(numbers[places[-1]] - 1)
        self._places, self._sources = (np.concatenate(each).astype(np.uint32) for each in (places, sources))
        self._all_weights, self._all_gradients = weights.numpy(), gradient.numpy()
        self._weights, self._gradients = np.zeros((2, len(numbers)), np.float32)
        shapes = [part.shape for part in arranged(layer)]
        self.weights, self.gradients = _split(self._weights, shapes), _split(self._gradients, shapes)
        self.start = lambda offsets, codes, *weights: Recurrence(layer.cell, offsets, codes, weights, layer.last)

    def forward(self, x: Array, offsets: Array | None, codes: Array) -> Array:
        self._weights.fill(0)
        rows.add_entries(self._weights, self._places, self._all_weights, self._sources)
        return super().forward(x, offsets, codes)

    def backward(self, dout: Array, needs_dx: bool) -> Array:
        self._gradients.fill(0)
        dx = super().backward(dout, needs_dx)
        rows.add_entries(self._all_gradients, self._sources, self._gradients, self._places)
        return dx


def _split(vector: Array, shapes: Sequence[torch.Size]) -> list[Array]:
    parts = np.split(vector, np.cumsum([shape.numel() for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


_PASSES: dict[type, Callable[..., Any]] = {
    nn.Linear: lambda offsets, codes, *weights: dense.Linear(*weights),
    nn.ReLU: lambda offsets, codes: dense.Relu(),
    AttentionPool: lambda offsets, codes, *weights: Attention(offsets, *weights),
    GatedPool: dense.GatedAttention,
}


def _single_layers(layers: Sequence[tuple[Layer, Level]]) -> Iterator[tuple[Any, Level]]:
    for layer, level in layers:
        if isinstance(layer, nn.Sequential):
            yield from _single_layers([(inner, level) for inner in layer])
        elif not isinstance(layer, nn.Identity):
            yield layer, level


def can_take(model: nn.Module) -> bool:
    """A user's own class may do anything in its `forward`, and a layer such as dropout has no kernel."""
    is_built_in = source_code.is_ours(f"{type(model).__module__}:")
    if not (is_built_in and isinstance(model, Chain) and next(model.parameters()).is_cpu):
        return False
    return all(type(layer) in (*_PASSES, Recurrent) for layer, _ in _single_layers(model.layers()))


class Direct:
    """The model's parameters must be views of the vector `weights`. Their gradients are added to `gradient`."""

    def __init__(self, model: Any, weights: Tensor, gradient: Tensor) -> None:
        gradients = {
            parameter: gradient[parameter.storage_offset() :][: parameter.numel()].view_as(parameter).numpy()
            for parameter in model.parameters()
        }
        self._elements, self._table_gradients = model.elements, [gradients[table] for table in model.elements.tables]
        self._links: list[tuple[_Link, Level]] = []
        for layer, level in _single_layers(model.layers()):
            if isinstance(layer, Recurrent):
                self._links.append((_RecurrentLink(layer, weights, gradient), level))
            else:
                self._links.append((_Link(_PASSES[type(layer)], list(layer.parameters()), gradients), level))

    def add_gradient(self, batch: Batch, loss_of: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the loss."""
        with torch.no_grad():
            inputs = self._elements(batch)
        is_coded = isinstance(inputs, Coded)
        x = (inputs.table if is_coded else inputs).detach().numpy()
        codes = np.ascontiguousarray(inputs.codes.numpy()) if is_coded else NO_CODES
        with np.errstate(all="ignore"):  # A training that diverges is noticed by its loss.
            for link, level in self._links:
                x = link.forward(x, getattr(batch, level).offsets.numpy() if level else None, codes)
                codes = NO_CODES if level else codes
            outputs = torch.from_numpy(x).requires_grad_()
            loss = loss_of(outputs)
            dx = torch.autograd.grad(loss, outputs)[0].contiguous().numpy()
            for link, _ in reversed(self._links):
                dx = link.backward(dx, link is not self._links[0][0] or bool(self._table_gradients))
        column = 0
        for gradient, tokens in zip(self._table_gradients, batch.tokens.numpy().T, strict=True):
            rows.add_rows(gradient, np.arange(len(dx)) if is_coded else tokens.copy(), dx, column)
            column += gradient.shape[1]
        return loss.detach()
