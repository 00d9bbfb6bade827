"""Symmetric functions of ragged groups, forward and backward, without a copy of any row. plain.py defines them."""

import numpy as np

from trainables.kernels import tuples
from trainables.kernels.compiler import inline, kernel
from trainables.kernels.simd import LANES, at, clamp, load, positive, store
from trainables.kernels.vector_math import add_scaled

Array = np.ndarray
shifts, offsets_of_shift = inline(tuples.shifts), inline(tuples.offsets_of_shift)
ZERO = np.float32(0)


@kernel
def statistics(x: Array, codes: Array, offsets: Array, out: Array) -> None:
    """Adds to `out`, [groups, 4 * width] zeros. With codes, row r is x[codes[r]]."""
    width = x.shape[1]
    for group in range(len(out)):
        first, end = offsets[group], offsets[group + 1]
        if first == end:
            continue
        total, squares = at(out, group, 0), at(out, group, width)
        top, bottom = at(out, group, 2 * width), at(out, group, 3 * width)
        for j in range(width):
            top[j], bottom[j] = -np.inf, np.inf
        for row in range(first, end):
            values = at(x, codes[row] if len(codes) else row, 0)
            for j in range(width):
                value = values[j]
                total[j] += value
                top[j] = value if (value > top[j]) | (value != value) else top[j]  # a NaN comes through
                bottom[j] = value if (value < bottom[j]) | (value != value) else bottom[j]
        share = np.float32(1 / (end - first))
        for row in range(first, end):
            values = at(x, codes[row] if len(codes) else row, 0)
            for j in range(width):
                deviation = values[j] - total[j] * share
                squares[j] += deviation * deviation


@kernel
def statistics_backward(
    x: Array, codes: Array, offsets: Array, out: Array, dout: Array, dx: Array, ties: Array
) -> None:
    """Adds to dx. `ties` is scratch, [2, width]: rows that tie for an extreme share its gradient."""
    width, dtop, dbottom = x.shape[1], at(ties, 0, 0), at(ties, 1, 0)
    for group in range(len(out)):
        first, end = offsets[group], offsets[group + 1]
        total, top, bottom = at(out, group, 0), at(out, group, 2 * width), at(out, group, 3 * width)
        given, share = at(dout, group, 0), np.float32(1 / max(end - first, 1))
        for j in range(width):
            dtop[j] = dbottom[j] = ZERO
        for row in range(first, end):
            values = at(x, codes[row] if len(codes) else row, 0)
            for j in range(width):
                dtop[j] += np.float32(values[j] == top[j])
                dbottom[j] += np.float32(values[j] == bottom[j])
        for j in range(width):
            dtop[j], dbottom[j] = given[2 * width + j] / dtop[j], given[3 * width + j] / dbottom[j]
        for row in range(first, end):
            place = codes[row] if len(codes) else row
            values, target = at(x, place, 0), at(dx, place, 0)
            for j in range(width):
                value, deviation = values[j], values[j] - total[j] * share
                extreme = dtop[j] * np.float32(value == top[j]) + dbottom[j] * np.float32(value == bottom[j])
                target[j] += given[j] + given[width + j] * (deviation + deviation) + extreme


@kernel
def order_within(x: Array, offsets: Array, order: Array) -> None:
    """Shell's sort of each group in each row of `x` and `order`, both [columns, rows], by x."""
    for column in range(len(x)):
        keys, rows = x[column], order[column]
        for group in range(len(offsets) - 1):
            first, end = offsets[group], offsets[group + 1]
            gap = end - first
            while gap > 1:
                gap = gap * 5 // 11 if gap > 12 else 1
                for i in range(first + gap, end):
                    key, row, j = keys[i], rows[i], i
                    while j - gap >= first and keys[j - gap] > key:
                        keys[j], rows[j] = keys[j - gap], rows[j - gap]
                        j -= gap
                    keys[j], rows[j] = key, row


@kernel
def tuple_means(x: Array, offsets: Array, out: Array, dx: Array, scratch: Array, backward: bool) -> None:
    """Adds to `out`, [groups, width] zeros; or, if `backward`, takes its gradient from there and adds to dx.

    `scratch` is [2, width] zeros. Its first row stands for a place that a tuple leaves empty. width is LANES or more.
    """
    width, nothing, result = out.shape[1], at(scratch, 0, 0), at(scratch, 1, 0)
    arity = x.shape[1] // width
    for group in range(len(out)):
        first, end, pooled = offsets[group], offsets[group + 1], at(out, group, 0)
        count, places = min(shifts(end - first, arity), tuples.MOST_SHIFTS), min(end - first, arity)
        share = np.float32(1 / max(count * (end - first), 1))
        for shift in range(count):
            second, third = offsets_of_shift(shift, max(end - first - 1, 1))
            j, k = first + second, first + third
            for i in range(first, end):
                a = at(x, i, 0)
                b = at(x, j, width) if places > 1 else nothing
                c = at(x, k, 2 * width) if places > 2 else nothing
                if backward:
                    for u in range(0, width, LANES):
                        u = min(u, width - LANES)
                        store(result, u, load(pooled, u) * positive(load(a, u) + load(b, u) + load(c, u)))
                    for place in range(places):
                        add_scaled(at(dx, (i, j, k)[place], place * width), share, result, width)
                else:
                    for u in range(0, width, LANES):
                        u = min(u, width - LANES)
                        store(result, u, clamp(load(a, u) + load(b, u) + load(c, u), 0, np.inf))
                    add_scaled(pooled, share, result, width)
                j, k = first if j + 1 == end else j + 1, first if k + 1 == end else k + 1
