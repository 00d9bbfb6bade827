"""A vector of float32 as a Numba type, with arithmetic operators, and pointers to load it from.

Nothing here names an instruction set: LLVM splits or joins the vectors for the target. Nothing checks a bound
either, and a pointer does not keep its array alive, so point only into arrays that the caller holds, or `hold` them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
Pointer = Any

_, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
LANES = 16 if "+avx512f" in _FEATURES else 8

FLOAT, INT = ir.FloatType(), ir.IntType(32)
FLOATS, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)


class VectorType(types.Type):
    pass


vector = VectorType(f"float32x{LANES}")
pointer = types.CPointer(types.float32)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def emit_splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(INTS, None))


def emit_load(builder: Any, address: Any, offset: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(address, [offset]), FLOATS.as_pointer()), align=4)


def emit_store(builder: Any, address: Any, offset: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(builder.gep(address, [offset]), FLOATS.as_pointer()), align=4)


def _binary(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Define `function` on two vectors, or on a vector and a number."""

    @type_callable(function)
    def _type(_: Any) -> Any:
        return lambda a, b: vector if vector in (a, b) else None

    @lower_builtin(function, VectorType, VectorType)
    @lower_builtin(function, VectorType, types.Number)
    @lower_builtin(function, types.Number, VectorType)
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = (
            value if kind == vector else emit_splat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args, strict=True)
        )
        return emit(builder, *vectors)


_binary(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_binary(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_binary(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_binary(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


@intrinsic
def clamp(_: Any, value: Any, low: Any, high: Any) -> Any:
    """A NaN fails both comparisons, and so comes through."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        x = values[0]
        for comparison, limit in zip("><", values[1:], strict=True):
            limit = emit_splat(builder, limit)
            x = builder.select(builder.fcmp_ordered(comparison, limit, x), limit, x)
        return x

    return vector(vector, types.float32, types.float32), emit


@intrinsic
def positive(_: Any, value: Any) -> Any:
    """One in the lanes above zero, and zero in the others."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered(">", values[0], ir.Constant(FLOATS, None)), FLOATS)

    return vector(vector), emit


@intrinsic
def from_lane(_: Any, value: Any, first: Any) -> Any:
    """The lanes from `first` on, and zeros in those before it."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        limit = emit_splat(builder, builder.sitofp(values[1], FLOAT))
        kept = builder.fcmp_ordered(">=", FLOATS([float(lane) for lane in range(LANES)]), limit)
        return builder.select(kept, values[0], ir.Constant(FLOATS, None))

    return vector(vector, types.intp), emit


@intrinsic
def at(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """A pointer to matrix[row, column]."""
    if matrix.dtype != types.float32 or matrix.ndim != 2 or matrix.layout != "C":
        return None

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = context.make_array(matrix)(context, builder, values[0])
        width = builder.extract_value(array.shape, 1)
        return builder.gep(array.data, [builder.add(builder.mul(values[1], width), values[2])])

    return pointer(matrix, types.intp, types.intp), emit


@intrinsic
def hold(_: Any, *arrays: Any) -> Any:
    """Does nothing but use the arrays, so that Numba frees them no earlier."""
    return types.void(types.StarArgTuple.from_types(arrays)), lambda *_: None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return vector(types.float32), lambda _, builder, __, values: emit_splat(builder, values[0])


@intrinsic
def load(_: Any, address: Any, offset: Any) -> Any:
    return vector(pointer, types.intp), lambda _, builder, __, values: emit_load(builder, *values)


@intrinsic
def store(_: Any, address: Any, offset: Any, value: Any) -> Any:
    return types.void(pointer, types.intp, vector), lambda _, builder, __, values: emit_store(builder, *values)


def _strided(builder: Any, offset: Any, stride: Any, count: int) -> list[Any]:
    return [builder.add(offset, builder.mul(stride, stride.type(i))) for i in range(count)]


@intrinsic(prefer_literal=True)
def load_each(_: Any, address: Any, offset: Any, stride: Any, count: Any) -> Any:
    """A tuple of `count` vectors that lie `stride` apart; `count` must be a constant."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        offsets = _strided(builder, values[1], values[2], count.literal_value)
        return cgutils.pack_array(builder, [emit_load(builder, values[0], offset) for offset in offsets])

    return types.UniTuple(vector, count.literal_value)(pointer, types.intp, types.intp, count), emit


@intrinsic
def add_each(_: Any, first: Any, second: Any) -> Any:
    """The sums of two tuples of vectors."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, list(map(builder.fadd, *(cgutils.unpack_tuple(builder, v) for v in values))))

    return first(first, first), emit


@intrinsic
def store_each(_: Any, address: Any, offset: Any, stride: Any, vectors: Any) -> Any:
    """Store a tuple of vectors `stride` apart, first to last."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        for i, offset in enumerate(_strided(builder, values[1], values[2], len(vectors))):
            emit_store(builder, values[0], offset, builder.extract_value(values[3], i))

    return types.void(pointer, types.intp, types.intp, vectors), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        signature = ir.FunctionType(FLOAT, [FLOAT, FLOATS])
        add = cgutils.get_or_insert_function(builder.module, signature, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(add, [FLOAT(0), values[0]], fastmath=["reassoc"])

    return types.float32(vector), emit


@intrinsic
def low_bits_as_exponent(_: Any, value: Any) -> Any:
    """The float whose exponent field is the lowest eight bits of `value`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(values[0], INTS), INTS([23] * LANES)), FLOATS)

    return vector(vector), emit
