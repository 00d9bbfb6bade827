"""A recurrent layer over ragged sequences, forward and backward, for any cell and size.

Sequences are sorted, longest first, and cut into tiles small enough for the cache. Each time step of a tile is
one matrix product over just the sequences that reach it, so nothing is padded. What backward needs is kept on
a tape, one row per element, in the order of the work.

Each element adds a row of a table to its pre-activations. Without codes that is the table's one row, the bias.
With codes the table also holds all that the few distinct inputs contribute, and x has no columns.

Rows are processed in whole vectors, so the last vector of a block runs into the next block. Those lanes compute
values that nothing uses; where they are stored, the right values are stored afterwards.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from trainables.kernels.buffers import empty, transpose, zeros
from trainables.kernels.cells import CELLS
from trainables.kernels.compiler import inline, kernel
from trainables.kernels.matmul import matmul
from trainables.kernels.simd import LANES, add_each, at, hold, load, load_each, splat, store, store_each
from trainables.kernels.vector_math import add_scaled, clear, copy, whole

TILE = 96
ONE = np.float32(1)
Array = np.ndarray
Arrays = tuple[Array, ...]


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
    blocks, truncated = cell.blocks, cell.truncated
    cell_gates, cell_update, cell_backward = map(inline, (cell.gates, cell.update, cell.backward))

    def forward(
        x: Array, sequences: Arrays, direction: Arrays, out: Array, reverse: int, last: bool, keep: bool
    ) -> Arrays:
        """Returns the tape: [h, x], the gates, and c."""
        (order, starts, sizes, codes), (from_h, from_x, table) = sequences, direction
        hidden, width = from_h.shape[1], x.shape[1]
        span, rows = whole(hidden), len(x) if keep else TILE
        outputs = (blocks - 1) * hidden + span
        z, gates, cells = empty(rows, hidden + whole(width)), empty(rows, blocks * span), empty(rows, span)
        pre, states = zeros(TILE, outputs), empty(TILE, span)
        weights, added = zeros(hidden + width, outputs), zeros(len(table), outputs)
        transpose(weights, 0, from_h)
        transpose(weights, hidden, from_x)
        for code in range(len(table)):
            copy(at(added, code, 0), at(table, code, 0), blocks * hidden)

        here = before = 0
        for first in range(0, len(sizes), TILE):
            count = min(TILE, len(sizes) - first)
            for step in range(sizes[first]):
                count = _reaching(sizes, first, count, step)
                for r in range(count):
                    if width:
                        copy(at(z, here + r, hidden), at(x, _row(starts, sizes, first + r, step, reverse), 0), width)
                    if step:
                        copy(at(z, here + r, 0), at(states, r, 0), hidden)
                skip = 0 if step else hidden  # h is zero at first
                matmul(
                    at(pre, 0, 0), pre.shape[1], at(z, here, skip), z.shape[1], 1, at(weights, skip, 0),
                    weights.shape[1], count, blocks * hidden, len(weights) - skip, False,
                )  # fmt: skip
                for r in range(count):
                    code = codes[_row(starts, sizes, first + r, step, reverse)] if len(codes) else 0
                    for j in range(0, hidden, LANES):
                        product = load_each(at(pre, r, 0), j, hidden, blocks)
                        total = add_each(product, load_each(at(added, code, 0), j, hidden, blocks))
                        store_each(at(gates, here + r, 0), blocks * j, LANES, cell_gates(total))
                for r in range(count):  # a loop of its own: the processor overlaps short chains better than long ones
                    for j in range(0, hidden, LANES):
                        h = c = splat(0)
                        if step:
                            h, c = load(at(states, r, 0), j), load(at(cells, before + r, 0), j)
                        h, c = cell_update(load_each(at(gates, here + r, 0), blocks * j, LANES, blocks), h, c)
                        store(at(states, r, 0), j, h)
                        store(at(cells, here + r, 0), j, c)
                for r in range(count):
                    if not last or step == sizes[first + r] - 1:
                        row = order[first + r] if last else _row(starts, sizes, first + r, step, reverse)
                        copy(at(out, row, reverse * hidden), at(states, r, 0), hidden)
                if keep:
                    before, here = here, here + count
        hold(pre, states, weights, added)
        return z, gates, cells

    def backward(
        dout: Array, sequences: Arrays, direction: Arrays, tape: Arrays, dx: Array, reverse: int, last: bool
    ) -> Arrays:
        """Adds to dx, if that has columns. Returns the gradients of the weights, transposed, and of the table."""
        (order, starts, sizes, codes), (from_h, from_x, table), (z, gates, cells) = sequences, direction, tape
        hidden, width = from_h.shape[1], from_x.shape[1]
        span, here = whole(hidden), 0
        outputs = (blocks - 1) * hidden + span
        dpre, dz = zeros(TILE, outputs), zeros(TILE, hidden + whole(width))
        dh, dc = empty(TILE, span), empty(TILE, span)
        weights = zeros(blocks * hidden, hidden + whole(width))
        dweights, dtable = zeros(hidden + width, outputs), zeros(len(table), outputs)
        for i in range(blocks * hidden):
            copy(at(weights, i, 0), at(from_h, i, 0), hidden)
            copy(at(weights, i, hidden), at(from_x, i, 0), width)
        for size in sizes:
            here += size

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
                        add_scaled(at(dh, r, 0), ONE, at(dout, row, reverse * hidden), hidden)
                for r in range(count - 1, -1, -1):  # the tape is read straight down, and an overrunning vector first
                    for j in range(span - LANES, -1, -LANES):
                        h = c = splat(0)
                        if step:
                            h, c = load(at(z, here + r, 0), j), load(at(cells, before + r, 0), j)
                        dkept, direct, carried = cell_backward(
                            load_each(at(gates, here + r, 0), blocks * j, LANES, blocks), h, c,
                            load(at(cells, here + r, 0), j), load(at(dh, r, 0), j) + load(at(dz, r, 0), j),
                            load(at(dc, r, 0), j),
                        )  # fmt: skip
                        store_each(at(dpre, r, 0), j, hidden, dkept)
                        store(at(dh, r, 0), j, direct)
                        store(at(dc, r, 0), j, carried)
                skip = 0 if step else hidden
                matmul(
                    at(dweights, skip, 0), dweights.shape[1], at(z, here, skip), 1, z.shape[1], at(dpre, 0, 0),
                    dpre.shape[1], hidden + width - skip, blocks * hidden, count, True,
                )  # fmt: skip
                skip = hidden if truncated else skip
                matmul(
                    at(dz, 0, skip), dz.shape[1], at(dpre, 0, 0), dpre.shape[1], 1, at(weights, 0, skip),
                    weights.shape[1], count, hidden + dx.shape[1] - skip, blocks * hidden, False,
                )  # fmt: skip
                for r in range(count):
                    row = _row(starts, sizes, first + r, step, reverse)
                    if dx.shape[1]:
                        add_scaled(at(dx, row, 0), ONE, at(dz, r, hidden), width)
                    code = codes[row] if len(codes) else 0
                    add_scaled(at(dtable, code, 0), ONE, at(dpre, r, 0), whole(blocks * hidden))
        hold(dpre, dz, dh, dc, weights)
        return dweights, dtable

    return kernel(forward, name), kernel(backward, name)


class Recurrence:
    """One pass of a layer. Each direction has three weights: for h, for x, and the bias. The second runs backwards."""

    def __init__(self, cell: str, offsets: Array, codes: Array, weights: Sequence[Array], last: bool) -> None:
        self.forward_kernel, self.backward_kernel = _compiled(cell)
        sizes = offsets[1:] - offsets[:-1]
        order = (-sizes).argsort(kind="stable")
        self.sequences, self.codes = (order, offsets[order], sizes[order], codes), codes
        self.elements, self.last, self.hidden = offsets[-1], last, weights[0].shape[1]
        self.weights = [weights[first : first + 3] for first in range(0, len(weights), 3)]

    def forward(self, x: Array, keep: bool) -> Array:
        """Every element's state, or each sequence's last: [rows, directions * hidden]. `keep` allows `backward`.

        With codes, x holds the distinct inputs.
        """
        if len(self.codes):
            self.distinct, x = x.copy(), np.empty((len(self.codes), 0), np.float32)
            self.directions = [(h, w[:, :0].copy(), self.distinct @ w.T + bias) for h, w, bias in self.weights]
        else:
            self.directions = [(h, w, bias[None]) for h, w, bias in self.weights]
        sizes, self.shape = self.sequences[2], x.shape
        shape = (len(sizes) if self.last else len(x), len(self.directions) * self.hidden)
        all_written = sizes.all() if self.last else self.elements == len(x)
        out = (np.empty if all_written else np.zeros)(shape, np.float32)
        self.tapes = [
            self.forward_kernel(x, self.sequences, direction, out, reverse, self.last, keep)
            for reverse, direction in enumerate(self.directions)
        ]
        return out

    def backward(self, dout: Array, needs_dx: bool) -> list[Array]:
        """The gradient of x, then those of the weights."""
        dx, gradients = np.zeros((self.shape[0], self.shape[1] * needs_dx), np.float32), []
        ddistinct = np.zeros_like(self.distinct) if len(self.codes) else dx
        for reverse, (direction, tape) in enumerate(zip(self.directions, self.tapes, strict=True)):
            found = self.backward_kernel(dout, self.sequences, direction, tape, dx, reverse, self.last)
            dweights, dtable = (gradient[:, : len(direction[0])] for gradient in found)
            dfrom_x = dweights[self.hidden :].T
            if len(self.codes):
                dfrom_x = dtable.T @ self.distinct
                ddistinct += dtable @ self.weights[reverse][1]
            gradients += [dweights[: self.hidden].T, dfrom_x, dtable.sum(0)]
        return [ddistinct, *gradients]
