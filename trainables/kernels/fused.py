"""The fused kernels as differentiable torch functions, with the signatures of plain.py. CPU and float32 only."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trainables.batch import Coded, Segments, dense
from trainables.kernels import pooling
from trainables.kernels.attention import Attention
from trainables.kernels.cells import CELLS
from trainables.kernels.recurrence import Recurrence
from trainables.kernels.simd import LANES


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _zeros(*shape: int) -> np.ndarray:
    return np.zeros(shape, np.float32)


# The next three check what the kernels take on trust.


def _offsets(segments: Segments, rows: int) -> np.ndarray:
    offsets = _array(segments.offsets)
    if offsets[0] != 0 or offsets[-1] > rows or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"expected offsets that rise from 0 to at most {rows}, got {offsets}")
    return offsets


def _codes(x: Tensor | Coded) -> np.ndarray:
    """Empty unless x is coded."""
    if not isinstance(x, Coded):
        return np.empty(0, np.int64)
    codes = _array(x.codes)
    if codes.min(initial=0) < 0 or codes.max(initial=0) >= len(x.table):
        raise ValueError(f"expected codes below {len(x.table)}, got {codes}")
    return codes


def _require_width(x: Tensor, width: int) -> None:
    if x.ndim != 2 or x.shape[1] != width:
        raise ValueError(f"expected input of shape [rows, {width}], got {list(x.shape)}")


class _Pass(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Recurrence | Attention, keep: bool, x: Tensor, *weights: Tensor) -> Tensor:
        ctx.layer, out = layer, torch.from_numpy(layer.forward(_array(x), keep))
        if isinstance(layer, Attention):
            ctx.save_for_backward(x, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        _, needs_dx = ctx.saved_tensors, ctx.needs_input_grad[2]  # Reading them checks that they were not changed.
        dx, *dweights = map(torch.from_numpy, ctx.layer.backward(_array(dout), needs_dx))
        return None, None, dx if needs_dx else None, *dweights


class _Statistics(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, codes: np.ndarray, offsets: np.ndarray) -> Tensor:
        ctx.operands = (_array(x), codes, offsets, _zeros(len(offsets) - 1, 4 * x.shape[1]))
        pooling.statistics(*ctx.operands)
        return torch.from_numpy(ctx.operands[-1].copy())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        dx = np.zeros_like(ctx.operands[0])
        pooling.statistics_backward(*ctx.operands, _array(dout), dx, _zeros(2, dx.shape[1]))
        return torch.from_numpy(dx), None, None


class _TupleMeans(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, offsets: np.ndarray, width: int) -> Tensor:
        ctx.operands, out = (_array(x), offsets), _zeros(len(offsets) - 1, width)
        pooling.tuple_means(*ctx.operands, out, _zeros(0, 0), _zeros(2, width), False)
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        dx = np.zeros_like(ctx.operands[0])
        pooling.tuple_means(*ctx.operands, _array(dout), dx, _zeros(2, dout.shape[1]), True)
        return torch.from_numpy(dx), None, None


def recur(cell: str, directions: Sequence[nn.Module], x: Tensor | Coded, segments: Segments, last: bool) -> Tensor:
    weights, codes = [part for module in directions for part in CELLS[cell].weights(module)], _codes(x)
    offsets, inputs = _offsets(segments, len(x)), x.table if isinstance(x, Coded) and len(x) else dense(x)
    _require_width(inputs, weights[1].shape[1])
    layer = Recurrence(cell, offsets, codes, list(map(_array, weights)), last)
    return _Pass.apply(layer, torch.is_grad_enabled(), inputs, *weights)


def attend(x: Tensor, segments: Segments, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
    _require_width(x, len(weight))
    layer = Attention(_offsets(segments, len(x)), *map(_array, (weight, bias, context)))
    return _Pass.apply(layer, torch.is_grad_enabled(), x, weight, bias, context)


def statistics(x: Tensor | Coded, segments: Segments) -> Tensor:
    offsets = _offsets(segments, len(x))
    return _Statistics.apply(x.table if isinstance(x, Coded) else x, _codes(x), offsets)


def order_within(x: Tensor, segments: Segments) -> Tensor:
    order = np.tile(np.arange(len(x)), (x.shape[1], 1))
    pooling.order_within(_array(x).T.copy(), _offsets(segments, len(x)), order)
    return torch.from_numpy(order.T)


def tuple_means(x: Tensor, segments: Segments, arity: int) -> Tensor:
    width = x.shape[1] // arity
    if width < LANES:
        x = nn.functional.pad(x.unflatten(1, (arity, width)), (0, LANES - width)).flatten(1)
    return _TupleMeans.apply(x, _offsets(segments, len(x)), max(width, LANES))[:, :width]
