"""Writing a file so that it is either whole or absent."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def building(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` once it is whole."""
    partial = path.with_name(f".partial-{path.name}")
    for leftover in path.parent.glob(f"{glob.escape(partial.name)}*"):
        leftover.unlink()
    yield partial
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)
