"""The Triton kernels as differentiable torch functions, with the signatures of plain.py. Float32 only."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
import triton
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trainables.batch import Coded, Segments, dense
from trainables.kernels.cells import CELLS, Cell
from trainables.kernels.gpu import arithmetic, attention, recurrence

GROUPS = 16  # in a program of the recurrence; the tensor cores take no fewer
UNITS, SOURCES, WARPS = 32, 64, 4
TILE = 32  # of a weight's gradient
PROGRAMS = 1024  # About this many share the work of the weights' gradients.
POOLED_VALUES = 1024  # Attention pooling takes about this many values at a time.


def _for_rows(segments: Segments, like: Tensor, *shape: int) -> Tensor:
    """Return room for a kernel's results. No kernel writes slack rows, so where there may be any, it is zeros."""
    return like.new_empty(shape) if segments.uniform else like.new_zeros(shape)


def _zeros(like: Tensor, *shapes: tuple[int, ...]) -> list[Tensor]:
    """Return several arrays of zeros for one launch. Each is aligned, or Triton would compile a variant for it."""
    sizes = [math.prod(shape) for shape in shapes]
    rooms = [4 * triton.cdiv(size, 4) for size in sizes]
    parts = like.new_zeros(sum(rooms)).split(rooms)
    return [part[:size].view(shape) for part, size, shape in zip(parts, sizes, shapes, strict=True)]


def _add_weight_gradients(dpre: Tensor, x: Tensor, previous: Tensor, totals: Sequence[Tensor]) -> None:
    (rows, directions, outputs), width, hidden = dpre.shape, x.shape[1], previous.shape[2]
    tiles = (directions * triton.cdiv(outputs, TILE), triton.cdiv(width, TILE) + triton.cdiv(hidden, TILE))
    share = TILE * max(2, triton.cdiv(rows * math.prod(tiles), TILE * PROGRAMS))
    arithmetic.add_weight_gradients[triton.cdiv(rows, share), *tiles](
        dpre, x, previous, *totals, rows, outputs, width, hidden, share, directions, TILE
    )


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, cell: Cell, segments: Segments, last: bool, keep: bool, x: Tensor, *weights: Tensor
    ) -> Tensor:
        from_h = [weight.contiguous() for weight in weights[::3]]
        directions, hidden, offsets = len(from_h), from_h[0].shape[1], segments.offsets.contiguous()
        from_x = torch.cat(weights[1::3])
        gates = nn.functional.linear(x, from_x, torch.cat(weights[2::3]))
        states, cells = _for_rows(segments, x, len(x), directions * hidden), x.new_empty(len(x), directions * hidden)
        out = x.new_empty(len(segments), directions * hidden) if last else states
        operands = (gates, from_h[0], from_h[-1], offsets, states, cells)
        equations = map(recurrence.compiled, (cell.gates, cell.update))
        ctx.grid, ctx.cell, ctx.segments, ctx.last = (
            (triton.cdiv(len(segments), GROUPS), directions),
            cell,
            segments,
            last,
        )
        recurrence.forward[ctx.grid](
            *operands, out, len(segments), hidden, int(last), int(keep), *equations, cell.blocks, GROUPS, UNITS,
            num_stages=1, num_warps=WARPS,
        )  # fmt: skip
        ctx.save_for_backward(x, from_x, *operands)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        (x, from_x, *operands), cell, segments, directions = ctx.saved_tensors, ctx.cell, ctx.segments, ctx.grid[1]
        outputs, hidden = operands[1].shape
        dpre, previous = (_for_rows(segments, x, len(x), directions, width) for width in (outputs, hidden))
        carried = x.new_empty(len(segments), directions, 4 * hidden)
        recurrence.backward[ctx.grid](
            *operands, dout.contiguous(), dpre, previous, carried, len(segments), hidden, int(ctx.last),
            recurrence.compiled(cell.backward), cell.truncated, cell.blocks, GROUPS, UNITS, SOURCES,
            num_stages=1, num_warps=WARPS,
        )  # fmt: skip
        shapes = ((directions, outputs, x.shape[1]), (directions, outputs, hidden), (directions, outputs))
        for_x, for_h, for_bias = _zeros(x, *shapes)
        _add_weight_gradients(dpre, x, previous, (for_x, for_h, for_bias))
        dx = dpre.flatten(1) @ from_x if ctx.needs_input_grad[4] else None
        return None, None, None, None, dx, *chain(*zip(for_h, for_x, for_bias, strict=True))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, segments: Segments, x: Tensor, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
        width, pre = x.shape[1], nn.functional.linear(x, weight, bias)
        pooled, normalisers = x.new_empty(len(segments), width), x.new_empty(len(segments), 2)
        columns = max(triton.next_power_of_2(width), 32)
        ctx.segments, ctx.sizes = segments, (width, max(POOLED_VALUES // columns, 1), columns)
        operands = (x, pre, context, segments.offsets.contiguous(), pooled, normalisers)
        attention.forward[(len(segments),)](*operands, *ctx.sizes)
        ctx.save_for_backward(weight, *operands)
        return pooled

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dpooled: Tensor) -> tuple[Tensor | None, ...]:
        weight, *operands = ctx.saved_tensors
        x, width = operands[0], len(weight)
        dx, dpre = (_for_rows(ctx.segments, x, *x.shape) for _ in range(2))
        dweight, dbias, dcontext = _zeros(x, (width, width), (width,), (width,))
        attention.backward[(len(ctx.segments),)](*operands, dpooled.contiguous(), dx, dpre, dcontext, *ctx.sizes)
        _add_weight_gradients(dpre[:, None], x, x[:, None, :0], (dweight, dweight, dbias))
        return None, dx.addmm_(dpre, weight), dweight, dbias, dcontext


def recur(cell: str, directions: Sequence[nn.Module], x: Tensor | Coded, segments: Segments, last: bool) -> Tensor:
    weights = chain(*(CELLS[cell].weights(module) for module in directions))
    return _Recur.apply(CELLS[cell], segments, last, torch.is_grad_enabled(), dense(x).contiguous(), *weights)


def attend(x: Tensor, segments: Segments, weight: Tensor, bias: Tensor, context: Tensor) -> Tensor:
    return _Attend.apply(segments, x.contiguous(), weight, bias, context)
