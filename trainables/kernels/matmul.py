"""The one matrix product of all kernels, on small operands that are already in cache."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from trainables.kernels.compiler import kernel
from trainables.kernels.simd import FLOATS, LANES, Pointer, emit_load, emit_splat, emit_store, pointer

# A block has 6 rows of 2 vectors, or 4 rows of 3. Its 12 sums, its vectors of b and one value of a fill 16 registers.
ROWS, VECTORS, SUMS = 6, 3, 12
DEPTH = 256  # so much of one strip of b stays in the first-level cache


def _emit_block(builder: Any, rows: int, vectors: int, values: Any) -> None:
    """c[:rows, : vectors * LANES] (+)= a[:rows, :k] @ b[:k, : vectors * LANES], with the sums in registers."""
    c, c_row, a, a_row, a_column, b, b_row, k, accumulate = values
    index = k.type
    places = [(r, v) for r in range(rows) for v in range(vectors)]
    offsets = {(r, v): builder.add(builder.mul(c_row, index(r)), index(v * LANES)) for r, v in places}
    sums = {place: cgutils.alloca_once_value(builder, ir.Constant(FLOATS, None)) for place in places}
    with cgutils.for_range(builder, k) as loop:
        strip = builder.gep(b, [builder.mul(loop.index, b_row)])
        right = [emit_load(builder, strip, index(v * LANES)) for v in range(vectors)]
        column = builder.gep(a, [builder.mul(loop.index, a_column)])
        for r in range(rows):
            left = emit_splat(builder, builder.load(builder.gep(column, [builder.mul(a_row, index(r))])))
            for v in range(vectors):
                product = builder.fmul(left, right[v], flags=["contract"])
                builder.store(builder.fadd(product, builder.load(sums[r, v]), flags=["contract"]), sums[r, v])
    with builder.if_then(accumulate):
        for place in places:
            builder.store(builder.fadd(builder.load(sums[place]), emit_load(builder, c, offsets[place])), sums[place])
    for place in places:
        emit_store(builder, c, offsets[place], builder.load(sums[place]))


@intrinsic
def _block(_: Any, rows: Any, vectors: Any, operands: Any) -> Any:
    """Jump to the block of that shape."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        arguments = cgutils.unpack_tuple(builder, values[2])
        index, end = values[0].type, builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(values[1], index(ROWS)), values[0]), end)
        for r in range(1, ROWS + 1):
            for v in range(1, min(VECTORS, SUMS // r) + 1):
                case = builder.append_basic_block()
                switch.add_case(index(v * ROWS + r), case)
                builder.position_at_end(case)
                _emit_block(builder, r, v, arguments)
                builder.branch(end)
        builder.position_at_end(end)

    return types.void(types.intp, types.intp, operands), emit


@intrinsic
def _shift(_: Any, address: Any, offset: Any) -> Any:
    return pointer(pointer, types.intp), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


@kernel
def matmul(
    c: Pointer,
    c_row: int,
    a: Pointer,
    a_row: int,
    a_column: int,
    b: Pointer,
    b_row: int,
    m: int,
    n: int,
    k: int,
    accumulate: bool,
) -> None:
    """c[:m, :n] = a[:m, :k] @ b[:k, :n], or += if `accumulate`. The other integers are strides, in floats.

    n is rounded up to whole vectors, so rows of b and c need that room. a may be any matrix, or its transpose.
    """
    parts = max(1, -(-k // DEPTH))
    for part in range(parts):
        first, last = part * k // parts, (part + 1) * k // parts
        j = 0
        while j < n:
            remaining = -(-(n - j) // LANES)
            vectors = VECTORS if remaining == VECTORS else min(2, remaining)  # A block of one vector is slow.
            right, rows = _shift(b, first * b_row + j), SUMS // VECTORS if vectors == VECTORS else ROWS
            for i in range(0, m, rows):
                target, left = _shift(c, i * c_row + j), _shift(a, i * a_row + first * a_column)
                operands = (target, c_row, left, a_row, a_column, right, b_row, last - first, accumulate or part > 0)
                _block(min(rows, m - i), vectors, operands)
            j += vectors * LANES
