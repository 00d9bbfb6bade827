"""The ordered tuples of distinct elements of a set, as shifts. These work alike on integers and on tensors.

A shift is a pair of offsets (d, e), and gives the tuples (i, i + d, i + e) around the set for every i. All shifts
give every tuple once. In a shuffled set each tuple is uniformly random, so the first few shifts are a fair sample.
"""

from typing import Any

MOST_SHIFTS = 32


def shifts(size: Any, arity: int) -> Any:
    """How many shifts there are. A set with fewer than `arity` elements has shorter tuples."""
    return (1 + (size - 2) * (size > 2) * (arity > 1)) * (1 + (size - 3) * (size > 3) * (arity > 2))


def offsets_of_shift(shift: Any, others: Any) -> tuple[Any, Any]:
    """`others` is the size of the set less one."""
    second, third = 1 + shift % others, 1 + shift // others
    return second, third + (third >= second)
