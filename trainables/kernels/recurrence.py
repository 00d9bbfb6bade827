"""A recurrent layer over ragged sequences, forward and backward, for any cell and size.

Sequences are sorted, longest first, and cut into tiles small enough for the cache. Each time step of a tile is
one matrix product over just the sequences that reach it, so nothing is padded. What backward needs is kept on
a tape, one row per element, in the order of the work.

Rows are processed in whole vectors, so the last vector of a block runs into the next block. Those lanes compute
values that nothing uses; where they are stored, the right values are stored afterwards.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from trainables.kernels.buffers import empty, padded, widened, zeros
from trainables.kernels.cells import CELLS
from trainables.kernels.compiler import inline, kernel
from trainables.kernels.matmul import matmul
from trainables.kernels.simd import LANES, at, load, load_each, splat, store, store_each
from trainables.kernels.vector_math import add_scaled, clear, copy, whole

TILE = 96
Array = np.ndarray


@inline
def _reaching(sizes: Array, first: int, count: int, step: int) -> int:
    """How many of the `count` sequences from `first` on have an element at `step`."""
    while count > 0 and sizes[first + count - 1] <= step:
        count -= 1
    return count


@inline
def _row(starts: Array, sizes: Array, sequence: int, step: int, reverse: int) -> int:
    return starts[sequence] + (sizes[sequence] - 1 - step if reverse else step)


@cache
def _compiled(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    cell = CELLS[name]
    blocks, cell_forward, cell_backward = cell.blocks, cell.forward, cell.backward

    def forward(
        x: Array,
        order: Array,
        starts: Array,
        sizes: Array,
        weights: Array,  # [hidden + width + 1, blocks * hidden]
        z: Array,  # the tape: [h, x, 1]
        gates: Array,
        cells: Array,
        pre: Array,  # scratch, a row per sequence of a tile
        states: Array,
        out: Array,
        hidden: int,
        reverse: int,
        last: bool,
        keep: bool,
    ) -> None:
        width, span = x.shape[1], whole(hidden)
        here = before = 0
        for first in range(0, len(sizes), TILE):
            count = min(TILE, len(sizes) - first)
            for step in range(sizes[first]):
                count = _reaching(sizes, first, count, step)
                for r in range(count):
                    store(at(z, here + r, hidden), whole(width + 1) - LANES, splat(0))
                    z[here + r, hidden + width] = 1
                    copy(at(z, here + r, hidden), at(x, _row(starts, sizes, first + r, step, reverse), 0), width)
                    if step:
                        copy(at(z, here + r, 0), at(states, r, 0), hidden)
                skip = 0 if step else hidden  # h is zero at first
                matmul(
                    at(pre, 0, 0), pre.shape[1], at(z, here, skip), z.shape[1], 1, at(weights, skip, 0),
                    weights.shape[1], count, blocks * hidden, len(weights) - skip, False,
                )  # fmt: skip
                for r in range(count):
                    for j in range(0, hidden, LANES):
                        h = c = splat(0)
                        if step:
                            h, c = load(at(states, r, 0), j), load(at(cells, before + r, 0), j)
                        kept, h, c = cell_forward(load_each(at(pre, r, 0), j, hidden, blocks), h, c)
                        store(at(states, r, 0), j, h)
                        store(at(cells, here + r, 0), j, c)
                        if keep:
                            store_each(at(gates, here + r, 0), j, span, kept)
                for r in range(count):
                    if not last or step == sizes[first + r] - 1:
                        row = order[first + r] if last else _row(starts, sizes, first + r, step, reverse)
                        copy(at(out, row, reverse * hidden), at(states, r, 0), hidden)
                if keep:
                    before, here = here, here + count

    def backward(
        dout: Array,
        order: Array,
        starts: Array,
        sizes: Array,
        weights: Array,  # [blocks * hidden, hidden + width + 1]
        z: Array,
        gates: Array,
        cells: Array,
        dpre: Array,  # scratch, a row per sequence of a tile
        dz: Array,
        dh: Array,
        dc: Array,
        dx: Array,  # has no columns if x needs no gradient
        dweights: Array,
        hidden: int,
        width: int,
        reverse: int,
        last: bool,
    ) -> None:
        span, here = whole(hidden), len(z)
        for first in range((len(sizes) - 1) // TILE * TILE, -1, -TILE):
            most, count = min(TILE, len(sizes) - first), 0
            for step in range(sizes[first] - 1, -1, -1):
                while count < most and sizes[first + count] > step:  # sequences that end here join
                    clear(at(dh, count, 0), span)
                    clear(at(dc, count, 0), span)
                    clear(at(dz, count, 0), span)
                    count += 1
                here -= count
                before = count
                while step and before < most and sizes[first + before] >= step:
                    before += 1
                before = here - before
                for r in range(count):
                    if not last or step == sizes[first + r] - 1:
                        row = order[first + r] if last else _row(starts, sizes, first + r, step, reverse)
                        add_scaled(at(dh, r, 0), np.float32(1), at(dout, row, reverse * hidden), hidden)
                for r in range(count):
                    for j in range(span - LANES, -1, -LANES):  # the overrunning vector first
                        h = c = splat(0)
                        if step:
                            h, c = load(at(z, here + r, 0), j), load(at(cells, before + r, 0), j)
                        dkept, direct, carried = cell_backward(
                            load_each(at(gates, here + r, 0), j, span, blocks), h, c, load(at(cells, here + r, 0), j),
                            load(at(dh, r, 0), j) + load(at(dz, r, 0), j), load(at(dc, r, 0), j),
                        )  # fmt: skip
                        store_each(at(dpre, r, 0), j, hidden, dkept)
                        store(at(dh, r, 0), j, direct)
                        store(at(dc, r, 0), j, carried)
                skip = 0 if step else hidden
                matmul(
                    at(dweights, 0, skip), dweights.shape[1], at(dpre, 0, 0), 1, dpre.shape[1], at(z, here, skip),
                    z.shape[1], blocks * hidden, hidden + width + 1 - skip, count, True,
                )  # fmt: skip
                matmul(
                    at(dz, 0, skip), dz.shape[1], at(dpre, 0, 0), dpre.shape[1], 1, at(weights, 0, skip),
                    weights.shape[1], count, hidden + dx.shape[1] - skip, blocks * hidden, False,
                )  # fmt: skip
                for r in range(count):
                    row = _row(starts, sizes, first + r, step, reverse)
                    add_scaled(at(dx, row, 0), np.float32(1), at(dz, r, hidden), dx.shape[1])

    return kernel(forward, name), kernel(backward, name)


class Recurrence:
    """One pass of a layer: `matrices` has the weights of the forward direction and, optionally, the backward."""

    def __init__(self, cell: str, offsets: Array, matrices: list[Array], last: bool) -> None:
        self.forward_kernel, self.backward_kernel = _compiled(cell)
        sizes = offsets[1:] - offsets[:-1]
        order = np.argsort(-sizes, kind="stable")
        self.sequences = (order, offsets[order], sizes[order])
        self.elements, self.matrices, self.last = int(offsets[-1]), matrices, last
        self.blocks = CELLS[cell].blocks
        self.hidden = len(matrices[0]) // self.blocks
        self.width = matrices[0].shape[1] - self.hidden - 1
        self.z_width = padded(self.hidden + whole(self.width + 1))
        self.pre_width = padded((self.blocks - 1) * self.hidden + whole(self.hidden))
        self.tapes: list[tuple[Array, Array, Array]] = []

    def forward(self, x: Array, keep: bool) -> Array:
        """Every element's state, or each sequence's last: [rows, directions * hidden]. `keep` allows `backward`."""
        span, rows = whole(self.hidden), self.elements if keep else TILE
        order, _, sizes = self.sequences
        shape = (len(order) if self.last else len(x), len(self.matrices) * self.hidden)
        all_written = sizes.all() if self.last else self.elements == len(x)
        out = empty(*shape) if all_written else np.zeros(shape, np.float32)
        pre, states = zeros(TILE, self.pre_width), empty(TILE, span)
        for reverse, matrix in enumerate(self.matrices):
            tape = (empty(rows, self.z_width), empty(rows, self.blocks * span), empty(rows, span))
            weights = widened(matrix.T, self.pre_width)
            self.forward_kernel(
                x, *self.sequences, weights, *tape, pre, states, out, self.hidden, reverse, self.last, keep
            )
            self.tapes.append(tape)
        return out

    def backward(self, dout: Array, rows: int, needs_dx: bool) -> list[Array]:
        """The gradient of x, which has `rows` rows, then that of each matrix."""
        span = whole(self.hidden)
        gradients = [np.zeros((rows, self.width * needs_dx), np.float32)]
        scratch = (empty(TILE, self.pre_width), zeros(TILE, self.z_width), empty(TILE, span), empty(TILE, span))
        for reverse, (matrix, tape) in enumerate(zip(self.matrices, self.tapes, strict=True)):
            weights, dweights = widened(matrix, self.z_width), zeros(len(matrix), self.z_width)
            self.backward_kernel(
                dout, *self.sequences, weights, *tape, *scratch, gradients[0], dweights,
                self.hidden, self.width, reverse, self.last,
            )  # fmt: skip
            gradients.append(dweights[:, : matrix.shape[1]])
        return gradients
