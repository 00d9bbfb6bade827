"""The fused kernels as differentiable torch functions, with the signatures of plain.py. CPU and float32 only."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trainables.batch import Coded, Segments
from trainables.kernels.attention import Attention
from trainables.kernels.cells import CELLS
from trainables.kernels.recurrence import Recurrence


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _offsets(segments: Segments, x: Tensor, width: int) -> np.ndarray:
    """Check here what the kernels take on trust."""
    offsets = _array(segments.offsets)
    if x.ndim != 2 or x.shape[1] != width:
        raise ValueError(f"expected input of shape [rows, {width}], got {list(x.shape)}")
    if offsets[0] != 0 or offsets[-1] > len(x) or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"expected offsets that rise from 0 to at most {len(x)}, got {offsets}")
    return offsets


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Recurrence, keep: bool, x: Tensor, *weights: Tensor) -> Tensor:
        ctx.layer, ctx.rows = layer, len(x)
        return torch.from_numpy(layer.forward(_array(x), keep))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        needs_dx = ctx.needs_input_grad[2]
        dx, *dweights = map(torch.from_numpy, ctx.layer.backward(_array(dout), ctx.rows, needs_dx))
        return None, None, dx if needs_dx else None, *dweights


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Attention, keep: bool, x: Tensor, *weights: Tensor) -> Tensor:
        pooled = torch.from_numpy(layer.forward(_array(x), keep))
        ctx.layer = layer
        ctx.save_for_backward(x, pooled)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dpooled: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(torch.from_numpy, ctx.layer.backward(*map(_array, (*ctx.saved_tensors, dpooled))))


def recur(cell: str, directions: Sequence[nn.Module], x: Tensor | Coded, segments: Segments, last: bool) -> Tensor:
    weights = [CELLS[cell].weights(module) for module in directions]
    if isinstance(x, Coded):
        codes = _array(x.codes)
        if codes.min(initial=0) < 0 or codes.max(initial=0) >= len(x.table):
            raise ValueError(f"expected codes below {len(x.table)}, got {codes}")
        weights = [(h, torch.empty(len(h), 0), nn.functional.linear(x.table, w, bias)) for h, w, bias in weights]
        x = torch.empty(len(codes), 0)
    else:
        codes, weights = np.empty(0, np.int64), [(h, w, bias[None]) for h, w, bias in weights]
    offsets = _offsets(segments, x, weights[0][1].shape[1])
    layer = Recurrence(cell, offsets, codes, [tuple(map(_array, direction)) for direction in weights], last)
    return _Recur.apply(layer, torch.is_grad_enabled(), x, *chain(*weights))


def attend(x: Tensor, segments: Segments, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
    layer = Attention(_offsets(segments, x, len(weight)), *map(_array, (weight, bias, context)))
    return _Attend.apply(layer, torch.is_grad_enabled(), x, weight, bias, context)
