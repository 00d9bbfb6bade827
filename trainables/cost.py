"""Inference cost, counted and not timed, so that it is the same on every machine."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from trainables.batch import Batch
from trainables.models import Shape
from trainables.models.layers import Recurrent


def multiply_adds(model: nn.Module, batch: Batch) -> int:
    """Products with weight matrices in one pass: a layer applies each of its matrices to each row that it is given."""
    count = 0

    def add(layer: nn.Module, arguments: tuple[Any, ...]) -> None:
        nonlocal count
        if isinstance(arguments[0], Tensor):
            weights = sum(weight.numel() for weight in layer.parameters() if weight.ndim == 2)
            count += weights * arguments[0].shape[:-1].numel()

    with ExitStack() as hooks, torch.no_grad():
        for layer in _layers(model):
            hooks.enter_context(layer.register_forward_pre_hook(add))
        model(batch)
    return count


def cost_per_pass(model: nn.Module, shape: Shape, members: float) -> float:
    """Multiply-adds for an example with the typical number of elements and of member sets.

    The count is linear in both, so three tiny examples give it for any size.
    """
    tokens, reals = torch.zeros(1, len(shape.vocabularies), dtype=torch.int64), torch.zeros(1, shape.reals)
    one, another_element, another_member = (
        multiply_adds(model, Batch.of([example], tokens, reals)) for example in ([[0]], [[0, 0]], [[0], []])
    )
    return one + (shape.typical_elements - 1) * (another_element - one) + (members - 1) * (another_member - one)


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    children = list(module.children())
    if not children or isinstance(module, Recurrent):
        yield module
    else:
        for child in children:
            yield from _layers(child)
