"""What several tasks need: limits on options, splits, and the folder of data files."""

import os
from pathlib import Path

import numpy as np

from trainables.errors import InputError


def require_between(option: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{option} must be between {low:,} and {high:,}, not {value:,}")


def thirds(each: int) -> list[np.ndarray]:
    """Training, validation and test examples, for examples that are in random order."""
    return np.split(np.arange(3 * each), 3)


def data_file(name: str, source: str) -> Path:
    folder = os.environ.get("STUDY_DATA")
    if not folder:
        raise InputError(f"set STUDY_DATA to a folder that holds {name} (from {source})")
    path = Path(folder, name)
    if not path.is_file():
        raise InputError(f"{path} is missing; get it from {source}")
    return path
