"""Helpers that several tasks share: a range check for options, and a split into thirds."""

import numpy as np

from trainables.errors import InputError


def require_between(option: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{option} must be between {low:,} and {high:,}, not {value:,}")


def thirds(each: int) -> list[np.ndarray]:
    """Return training, validation and test indices, `each` of each. The examples must be in random order."""
    return np.split(np.arange(3 * each), 3)
