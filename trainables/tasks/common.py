"""What several tasks need: limits on options, and splits."""

import numpy as np

from trainables.errors import InputError


def require_between(option: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{option} must be between {low:,} and {high:,}, not {value:,}")


def thirds(each: int) -> list[np.ndarray]:
    """Training, validation and test examples, for examples that are in random order."""
    return np.split(np.arange(3 * each), 3)
