"""Activations on vectors, to about one part in a million, and operations on rows of any length."""

import math

import numpy as np
from numba.extending import overload_method

from trainables.kernels.compiler import INLINED, inline
from trainables.kernels.simd import (
    LANES,
    Pointer,
    Vector,
    VectorType,
    clamp,
    from_lane,
    load,
    low_bits_as_exponent,
    splat,
    store,
    total,
)

_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2**23 + 127  # adding it rounds a float32 to an integer, and leaves that plus 127 in the low bits
_NODES = np.cos(np.linspace(0, np.pi, 64)) / 2  # Chebyshev's, for a fit that is even over |r| <= 1/2
_C4, _C3, _C2, _C1, _C0 = np.polyfit(_NODES, (2**_NODES - 1) / _NODES, 4).tolist()


@inline
def _exp2(x: Vector, factor: float) -> tuple[Vector, Vector, Vector]:
    """`scale`, r and p with 2^(factor x) = scale * (1 + r p), where scale is 1 near x = 0."""
    x = clamp(x, -60 / abs(factor), 60 / abs(factor))
    rounded = x * factor + _ROUNDER
    r = x * factor - (rounded - _ROUNDER)
    return low_bits_as_exponent(rounded), r, _C0 + r * (_C1 + r * (_C2 + r * (_C3 + r * _C4)))


def sigmoid(x: Vector) -> Vector:
    scale, r, p = _exp2(x, -_LOG2_E)
    return 1 / (scale * r * p + (scale + 1))


def tanh(x: Vector) -> Vector:
    scale, r, p = _exp2(x, 2 * _LOG2_E)
    excess = scale * r
    return (excess * p + (scale - 1)) / (excess * p + (scale + 1))


# As methods, which torch tensors have too, so that a cell's equations serve both.
overload_method(VectorType, "sigmoid", jit_options=INLINED, strict=False)(lambda x: sigmoid)
overload_method(VectorType, "tanh", jit_options=INLINED, strict=False)(lambda x: tanh)


@inline
def whole(width: int) -> int:
    """`width` rounded up to whole vectors."""
    return (width + LANES - 1) & -LANES


@inline
def clear(target: Pointer, width: int) -> None:
    """Zero whole(width) floats."""
    for j in range(0, width, LANES):
        store(target, j, splat(0))


@inline
def copy(target: Pointer, source: Pointer, width: int) -> None:
    """Copy `width` floats and touch no others."""
    if width < LANES:
        for j in range(LANES - 1):  # a fixed count, which LLVM unrolls instead of guarding a vector loop
            if j < width:
                target[j] = source[j]
    else:
        for j in range(0, width, LANES):
            j = min(j, width - LANES)
            store(target, j, load(source, j))


@inline
def add_scaled(target: Pointer, factor: float, source: Pointer, width: int) -> None:
    """target += factor * source, on exactly `width` floats."""
    if width < LANES:
        for j in range(LANES - 1):
            if j < width:
                target[j] += factor * source[j]
        return
    last = width - LANES
    tail = load(target, last) + factor * load(source, last)  # It may overlap the others, so it is read first.
    for j in range(0, last, LANES):
        store(target, j, load(target, j) + factor * load(source, j))
    store(target, last, tail)


@inline
def dot(a: Pointer, b: Pointer, width: int) -> float:
    if width < LANES:
        result = total(splat(0))
        for j in range(LANES - 1):
            if j < width:
                result += a[j] * b[j]
        return result
    last = width - LANES
    sums = from_lane(load(a, last) * load(b, last), whole(width) - width)
    for j in range(0, last, LANES):
        sums = sums + load(a, j) * load(b, j)
    return total(sums)
