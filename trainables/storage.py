"""Writing a file so that it is either whole or absent, and named arrays as such files, without pickle."""

import glob
import json
import os
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from trainables.errors import InputError

Arrays = dict[str, np.ndarray]
ABANDONED_SECONDS = 600


class Unreadable(InputError):
    """A file of arrays is missing or damaged."""


@contextmanager
def building(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` once it is whole. Links and permissions stay as they are."""
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    for leftover in path.parent.glob(f".partial-*-{glob.escape(path.name)}*"):  # of a process that was killed
        with suppress(FileNotFoundError):
            if leftover.name.startswith(partial.name) or time.time() - leftover.stat().st_mtime > ABANDONED_SECONDS:
                leftover.unlink()
    try:
        if path.exists():
            partial.touch(0o600)  # what it replaces may be private
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError, PermissionError):  # only root may give a file away
            shutil.copymode(path, partial)
            if hasattr(os, "chown"):
                os.chown(partial, -1 if os.geteuid() else path.stat().st_uid, path.stat().st_gid)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_arrays(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with building(path) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_arrays(path: Path, *names: str) -> Arrays:
    """All of them, or those of `names` that the file has."""
    try:
        with np.load(path) as stored:
            return {name: stored[name] for name in names or stored if name in stored}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise Unreadable(f"{path} is {'damaged' if path.exists() else 'missing'}") from error


def as_array(content: object) -> np.ndarray:
    """JSON, to be kept among arrays."""
    return np.frombuffer(json.dumps(content).encode(), np.uint8)


def from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
