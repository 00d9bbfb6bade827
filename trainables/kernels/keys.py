"""Random numbers as pure functions of a key. They work alike on integers and on int64 arrays."""

from typing import Any

KEYS = 2**32  # keys lie in range(KEYS); no product below leaves int64


def mix(key: Any, counter: Any) -> Any:
    """A new key that looks independent for each key and counter: a Weyl sequence through multiply-xorshift rounds."""
    x = (key + (counter + 1) * 0x61C88647) & (KEYS - 1)
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & (KEYS - 1)
    x = ((x ^ (x >> 15)) * 0x735A2D97) & (KEYS - 1)
    return x ^ (x >> 15)


def partner(key: Any, step: Any, size: Any) -> Any:
    """The place in range(step, size) that a shuffle swaps with place `step`."""
    return step + ((mix(key, step) * (size - step)) >> 32)
