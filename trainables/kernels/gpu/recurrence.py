"""A recurrent layer over ragged groups: all time steps and both directions in one launch.

A program takes GROUPS sequences in one direction, and UNITS hidden units of them at a time. States pass from one time
step to the next through memory, behind a barrier, so one kernel serves every hidden size. The cells' equations are
those of cells.py. The inputs' part of the pre-activations is computed beforehand, for all rows at once.

Arrays are [rows, directions, values], or [groups, directions, values].
"""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import triton
import triton.language as tl

from trainables.kernels.gpu.arithmetic import product


@cache
def compiled(equations: Callable[..., Any]) -> triton.JITFunction:
    """Return a function of cells.py as one that a kernel can call. Triton looks up its annotations too."""
    names = {"tl": tl, "__name__": equations.__module__, **dict.fromkeys(["Value", "Values", "Step"], tl.tensor)}
    return triton.jit(FunctionType(equations.__code__, names))


@triton.jit
def _sequences(offsets: tl.tensor, groups: int, GROUPS: tl.constexpr) -> tl.tuple:
    """Return the program's groups, the row at which each begins in its direction, their sizes, and the stride."""
    group = tl.program_id(0) * GROUPS + tl.arange(0, GROUPS)[:, None]
    start, end = tl.load(offsets + group, group < groups, 0), tl.load(offsets + group + 1, group < groups, 0)
    reverse = tl.program_id(1)
    return group.to(tl.int64), tl.where(reverse == 1, end - 1, start), (end - start).to(tl.int32), 1 - 2 * reverse


@triton.jit
def _place(row: tl.tensor, width: int) -> tl.tensor:
    return (row * tl.num_programs(1) + tl.program_id(1)) * width


@triton.jit(do_not_specialize=["groups", "hidden", "last", "keep"])
def forward(
    inputs: tl.tensor,  # the inputs' part of the pre-activations; if `keep`, the gates take its place
    along: tl.tensor,  # the recurrent weights [blocks * hidden, hidden] of the first direction
    against: tl.tensor,  # and of the second
    offsets: tl.tensor,
    states: tl.tensor,
    cells: tl.tensor,
    finals: tl.tensor,  # each group's last state, if `last`
    groups: int,
    hidden: int,
    last: int,
    keep: int,
    GATES: tl.constexpr,
    UPDATE: tl.constexpr,
    BLOCKS: tl.constexpr,
    GROUPS: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    group, first, size, stride = _sequences(offsets, groups, GROUPS)
    weights = along if tl.program_id(1) == 0 else against
    span = tl.arange(0, UNITS)
    for time in range(tl.maximum(tl.max(size), 1)):
        row, live = first + time * stride, time < size
        here, before, has_before = _place(row, hidden), _place(row - stride, hidden), live & (time > 0)
        for unit_start in range(0, hidden, UNITS):
            unit = unit_start + span[None, :]
            wanted = unit < hidden
            pre: tl.tuple = ()
            for block in tl.static_range(BLOCKS):
                pre += (tl.load(inputs + here * BLOCKS + block * hidden + unit, live & wanted, 0.0),)
            h = tl.load(states + before + unit, has_before & wanted, 0.0)
            c = tl.load(cells + before + unit, has_before & wanted, 0.0)
            for source_start in range(0, hidden, UNITS):
                source = source_start + span
                previous = tl.load(states + before + source[None, :], has_before & (source[None, :] < hidden), 0.0)
                sums: tl.tuple = ()
                for block in tl.static_range(BLOCKS):
                    places = (block * hidden + unit) * hidden + source[:, None]
                    matrix = tl.load(weights + places, wanted & (source[:, None] < hidden), 0.0)
                    sums += (product(previous, matrix, pre[block]),)
                pre = sums
            gates = GATES(pre)
            h, c = UPDATE(gates, h, c)
            tl.store(states + here + unit, h, live & wanted)
            tl.store(cells + here + unit, c, live & wanted)
            for block in tl.static_range(BLOCKS):
                tl.store(inputs + here * BLOCKS + block * hidden + unit, gates[block], live & wanted & (keep == 1))
            is_final = (last == 1) & (group < groups) & (time == tl.maximum(size - 1, 0))
            tl.store(finals + _place(group, hidden) + unit, tl.where(live, h, 0.0), is_final & wanted)
        tl.debug_barrier()


@triton.jit(do_not_specialize=["groups", "hidden", "last"])
def backward(
    gates: tl.tensor,
    along: tl.tensor,
    against: tl.tensor,
    offsets: tl.tensor,
    states: tl.tensor,
    cells: tl.tensor,
    dout: tl.tensor,  # for each row or, if `last`, for each group
    dpre: tl.tensor,
    previous: tl.tensor,  # receives the state before each row, which the recurrent weights' gradient needs
    carried: tl.tensor,  # [groups, directions, 4 * hidden]: the gradients of h and c, from even and from odd steps
    groups: int,
    hidden: int,
    last: int,
    BACKWARD: tl.constexpr,
    TRUNCATED: tl.constexpr,
    BLOCKS: tl.constexpr,
    GROUPS: tl.constexpr,
    UNITS: tl.constexpr,
    SOURCES: tl.constexpr,
) -> None:
    group, first, size, stride = _sequences(offsets, groups, GROUPS)
    weights = along if tl.program_id(1) == 0 else against
    span, steps, carry = tl.arange(0, UNITS), tl.max(size), carried + _place(group, 4 * hidden)
    for done in range(steps):
        time = steps - 1 - done
        row, live, has_after = first + time * stride, time < size, time + 1 < size
        here, before, after = _place(row, hidden), _place(row - stride, hidden), _place(row + stride, hidden)
        given, is_given = _place(tl.where(last == 1, group, row), hidden), live & ((last == 0) | (time + 1 == size))
        incoming, outgoing = carry + done % 2 * 2 * hidden, carry + (done + 1) % 2 * 2 * hidden
        for unit_start in range(0, hidden, UNITS):
            unit = unit_start + span[None, :]
            wanted = unit < hidden
            kept: tl.tuple = ()
            for block in tl.static_range(BLOCKS):
                kept += (tl.load(gates + here * BLOCKS + block * hidden + unit, live & wanted, 0.0),)
            h = tl.load(states + before + unit, live & wanted & (time > 0), 0.0)
            c = tl.load(cells + before + unit, live & wanted & (time > 0), 0.0)
            new_c = tl.load(cells + here + unit, live & wanted, 0.0)
            dh = tl.load(dout + given + unit, is_given & wanted, 0.0)
            dh += tl.load(incoming + unit, has_after & wanted, 0.0)
            dc = tl.load(incoming + hidden + unit, has_after & wanted, 0.0)
            if not TRUNCATED:
                for source_start in range(0, BLOCKS * hidden, SOURCES):
                    source = source_start + tl.arange(0, SOURCES)
                    inside = source < BLOCKS * hidden
                    later = tl.load(dpre + after * BLOCKS + source[None, :], has_after & inside[None, :], 0.0)
                    matrix = tl.load(weights + source[:, None] * hidden + unit, inside[:, None] & wanted, 0.0)
                    dh = product(later, matrix, dh)
            found, dh, dc = BACKWARD(kept, h, c, new_c, dh, dc)
            for block in tl.static_range(BLOCKS):
                tl.store(dpre + here * BLOCKS + block * hidden + unit, found[block], live & wanted)
            tl.store(previous + here + unit, h, live & wanted)
            tl.store(outgoing + unit, dh, live & wanted)
            tl.store(outgoing + hidden + unit, dc, live & wanted)
        tl.debug_barrier()
