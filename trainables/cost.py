"""Inference cost, counted and not timed, so that it is the same on every machine."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import Recurrent


def multiply_adds(model: nn.Module, batch: Batch) -> int:
    """Products in one pass. A layer applies each of its matrices to each row that it is given, unless it says."""
    count = 0

    def add(layer: Any, arguments: tuple[Any, ...]) -> None:
        nonlocal count
        if hasattr(layer, "multiply_adds"):
            count += layer.multiply_adds(*arguments)
        elif arguments and isinstance(arguments[0], Tensor):
            weights = sum(weight.numel() for weight in layer.parameters() if weight.ndim == 2)
            count += weights * arguments[0].shape[:-1].numel()

    with ExitStack() as hooks, torch.no_grad():
        for layer in _layers(model):
            hooks.enter_context(layer.register_forward_pre_hook(add))
        model(batch)
    return count


def cost_per_pass(model: nn.Module, shape: Shape, fused: bool = True) -> float:
    """Multiply-adds for an example with the typical number of member sets and of elements.

    Unless `fused`, it is run in float64, which takes the plain path: a machine with a GPU may lack Numba.
    """
    tokens, reals = torch.zeros(1, len(shape.vocabularies), dtype=torch.int64), torch.zeros(1, shape.reals)
    members = max(1, round(shape.typical_members))
    size = max(1, round(shape.typical_elements / members))
    if not fused:
        model, reals = copy.deepcopy(model).double(), reals.double()
    count = multiply_adds(model.eval(), Batch.of([[[0] * size] * members], tokens, reals))
    return count * shape.typical_elements / (members * size)


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    children = list(module.children())
    if not children or isinstance(module, Recurrent):
        yield module
    else:
        for child in children:
            yield from _layers(child)
