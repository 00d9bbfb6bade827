"""Inference cost, counted and not timed, so that it is the same on every machine."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry, get_shape

from trainables.batch import Batch
from trainables.models import Shape

Size = Sequence[int]
aten = torch.ops.aten


def _recurrent(x: Size, from_x: Size, from_h: Size, *_: Any) -> int:
    """One layer and direction of nn.LSTM."""
    return math.prod(x[:-1]) * (math.prod(from_x) + math.prod(from_h))


def _attention(queries: Size, keys: Size, values: Size, *_: Any) -> int:
    return math.prod(queries[:-1]) * keys[-2] * (queries[-1] + values[-1])


def _bilinear(first: Size, weight: Size, *_: Any) -> int:
    return first[0] * (math.prod(weight) + weight[0] * weight[2])


# The multiply-adds of the operations for which torch has no formula on a CPU, from the shapes of their arguments.
_FORMULAS: dict[Any, Callable[..., int]] = {
    aten.mkldnn_rnn_layer: _recurrent,
    aten._scaled_dot_product_flash_attention_for_cpu: _attention,
    aten._trilinear: _bilinear,
    aten._cdist_forward: lambda a, b, *_: math.prod(a) * b[-2],
    aten._euclidean_dist: lambda a, b: math.prod(a) * b[-2],
    aten.mv: lambda matrix, _: math.prod(matrix),
    aten.addmv: lambda _, matrix, *__: math.prod(matrix),
    aten.dot: lambda vector, _: vector[0],
}


class _Counter(TorchDispatchMode):
    """It has the formulas of torch's FlopCounterMode, which would take each worker seconds to import the compiler."""

    total = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, operation = function(*args, **kwargs or {}), function.overloadpacket
        if operation in _FORMULAS:
            self.total += _FORMULAS[operation](*map(get_shape, args))
        elif operation in flop_registry:
            self.total += flop_registry[operation](*args, **kwargs or {}, out_val=result) // 2
        return result


def multiply_adds(model: nn.Module, batch: Batch) -> int:
    """Count the products in one pass.

    The counter cannot see into our kernels, so their layers count themselves, in a method `multiply_adds`.
    """
    counter, correction = _Counter(), 0

    def enter(layer: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        nonlocal correction
        correction += counter.total + layer.multiply_adds(*arguments, **named)

    def leave(*_: Any) -> None:
        nonlocal correction
        correction -= counter.total

    with ExitStack() as stack, torch.no_grad():
        for layer in model.modules():
            if hasattr(layer, "multiply_adds"):
                stack.enter_context(layer.register_forward_pre_hook(enter, with_kwargs=True))
                stack.enter_context(layer.register_forward_hook(leave))
        # torch's fast path runs a whole transformer layer as one operation, which hides its parts.
        stack.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        with counter:
            model(batch)
    return counter.total + correction


def cost_per_pass(model: nn.Module, shape: Shape) -> float:
    """Return the multiply-adds for an example with the typical number of member sets and of elements."""
    tokens, reals = torch.zeros(1, len(shape.vocabularies), dtype=torch.int64), torch.zeros(1, shape.reals)
    members = max(1, round(shape.typical_members))
    size = max(1, round(shape.typical_elements / members))
    count = multiply_adds(model.eval(), Batch.of([[[0] * size] * members], tokens, reals))
    return count * shape.typical_elements / (members * size)
