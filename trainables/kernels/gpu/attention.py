"""Attention pooling of ragged groups, given pre = W x + b. A program takes one group, ROWS of its rows at a time."""

import triton
import triton.language as tl

from trainables.kernels.gpu.arithmetic import tanh


@triton.jit(do_not_specialize=["width"])
def forward(
    x: tl.tensor,
    pre: tl.tensor,
    context: tl.tensor,
    offsets: tl.tensor,
    pooled: tl.tensor,
    normalisers: tl.tensor,  # [groups, 2]: the highest score, and the sum of exp(score - highest)
    width: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    group, column = tl.program_id(0).to(tl.int64), tl.arange(0, COLUMNS)
    end, direction = tl.load(offsets + group + 1), tl.load(context + column, column < width, 0.0)
    highest, total, sums = -float("inf"), 0.0, tl.zeros((COLUMNS,), tl.float32)
    for start in range(tl.load(offsets + group), end, ROWS):
        row = start + tl.arange(0, ROWS)
        places, inside = row[:, None] * width + column[None, :], (row[:, None] < end) & (column[None, :] < width)
        scores = tl.where(row < end, tl.sum(tanh(tl.load(pre + places, inside, 0.0)) * direction, 1), -float("inf"))
        higher = tl.maximum(highest, tl.max(scores))
        weights, decay = tl.exp(scores - higher), tl.exp(highest - higher)
        sums = sums * decay + tl.sum(weights[:, None] * tl.load(x + places, inside, 0.0), 0)
        highest, total = higher, total * decay + tl.sum(weights)
    tl.store(pooled + group * width + column, sums / tl.where(total == 0, 1.0, total), column < width)
    tl.store(normalisers + 2 * group, highest)
    tl.store(normalisers + 2 * group + 1, total)


@triton.jit(do_not_specialize=["width"])
def backward(
    x: tl.tensor,
    pre: tl.tensor,
    context: tl.tensor,
    offsets: tl.tensor,
    pooled: tl.tensor,
    normalisers: tl.tensor,
    dpooled: tl.tensor,
    dx: tl.tensor,  # the part that does not pass through `pre`
    dpre: tl.tensor,
    dcontext: tl.tensor,  # is added to
    width: int,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    group, column = tl.program_id(0).to(tl.int64), tl.arange(0, COLUMNS)
    end, direction = tl.load(offsets + group + 1), tl.load(context + column, column < width, 0.0)
    highest, total = tl.load(normalisers + 2 * group), tl.load(normalisers + 2 * group + 1)
    mean = tl.load(pooled + group * width + column, column < width, 0.0)
    given = tl.load(dpooled + group * width + column, column < width, 0.0)
    of_context = tl.zeros((COLUMNS,), tl.float32)
    for start in range(tl.load(offsets + group), end, ROWS):
        row = start + tl.arange(0, ROWS)
        places, inside = row[:, None] * width + column[None, :], (row[:, None] < end) & (column[None, :] < width)
        units = tanh(tl.load(pre + places, inside, 0.0))
        weights = tl.exp(tl.where(row < end, tl.sum(units * direction, 1) - highest, -float("inf"))) / total
        dscores = (weights * tl.sum((tl.load(x + places, inside, 0.0) - mean) * given, 1))[:, None]
        tl.store(dx + places, weights[:, None] * given, inside)
        tl.store(dpre + places, dscores * direction * (1 - units * units), inside)
        of_context += tl.sum(dscores * units, 0)
    tl.atomic_add(dcontext + column, of_context, column < width, sem="relaxed")
