"""What the kernels share: a matrix product of float32's precision, tanh, and the gradients of a linear layer."""

import triton
import triton.language as tl


@triton.jit
def product(a: tl.tensor, b: tl.tensor, addend: tl.tensor) -> tl.tensor:
    """Three products on the tensor cores are about as precise as one in float32."""
    return tl.dot(a, b, addend, input_precision="tf32x3")


@tl.core._tensor_member_fn  # The cells call x.tanh(), which Triton's tensors lack.
@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    """Near zero the series is used, because there the formula would lose all its digits."""
    square = x * x
    return tl.where(square < 0.01, x + x * square * (square * (2 / 15) - 1 / 3), 1 - 2 / (tl.exp(2 * x) + 1))


@triton.jit(do_not_specialize=["rows", "outputs", "width", "hidden", "share"])
def add_weight_gradients(
    dpre: tl.tensor,  # [rows, directions, outputs]
    x: tl.tensor,  # [rows, width]
    previous: tl.tensor,  # [rows, directions, hidden]
    for_x: tl.tensor,  # [directions, outputs, width]
    for_previous: tl.tensor,  # [directions, outputs, hidden]
    for_bias: tl.tensor,  # [directions, outputs]
    rows: int,
    outputs: int,
    width: int,
    hidden: int,
    share: int,
    DIRECTIONS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Add the gradients of pre = W x + U previous + b. A program sums `share` rows for one tile of W or of U.

    The results are small and the sums long, so the rows are divided among programs, whose sums are added atomically.
    """
    direction, tile, span = tl.program_id(1) % DIRECTIONS, tl.program_id(2), tl.arange(0, TILE)
    output = tl.program_id(1) // DIRECTIONS * TILE + span
    source, target, columns, stride = x, for_x, width, width
    if tile >= tl.cdiv(width, TILE):
        source, target, columns, stride = previous + direction * hidden, for_previous, hidden, DIRECTIONS * hidden
        tile -= tl.cdiv(width, TILE)
    column, first = tile * TILE + span, tl.program_id(0) * share
    total, of_bias = tl.zeros((TILE, TILE), tl.float32), tl.zeros((TILE, TILE), tl.float32)
    for start in range(first, tl.minimum(first + share, rows), TILE):
        row = (start + span).to(tl.int64)
        places = (row[None, :] * DIRECTIONS + direction) * outputs + output[:, None]
        gradients = tl.load(dpre + places, (row[None, :] < rows) & (output[:, None] < outputs), 0.0)
        inside = (row[:, None] < rows) & (column[None, :] < columns)
        total = product(gradients, tl.load(source + row[:, None] * stride + column[None, :], inside, 0.0), total)
        of_bias += gradients
    line, inside = direction * outputs + output, (output[:, None] < outputs) & (column[None, :] < columns)
    tl.atomic_add(target + line[:, None] * columns + column[None, :], total, inside, sem="relaxed")
    if tl.program_id(2) == 0:
        tl.atomic_add(for_bias + line, tl.sum(of_bias, 1), output < outputs, sem="relaxed")
