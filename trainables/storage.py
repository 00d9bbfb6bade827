"""Write files atomically, and save and load named arrays without pickle."""

import glob
import hashlib
import json
import os
import re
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


def cache_folder() -> Path:
    from platformdirs import user_cache_path  # Training and its tests on a GPU do without it.

    return Path(os.environ.get("STUDY_CACHE") or user_cache_path("set-study"))


def file_name(text: str) -> str:
    """Return the text itself if it is a harmless name of a file, or else a likeness that no other text has."""
    if re.fullmatch(r"(?i)(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[\w .-]{0,149}", text):
        return text
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', text)[:40]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"


@contextmanager
def building(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and move it to `path` if the block succeeds.

    Symbolic links and the permissions of an existing file are preserved.
    """
    if path.exists() and not path.is_file():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    for leftover in path.parent.glob(f".partial-*-{glob.escape(path.name)}*"):  # left by a killed process
        with suppress(FileNotFoundError):
            if leftover.name.startswith(partial.name) or time.time() - leftover.stat().st_mtime > ABANDONED_SECONDS:
                leftover.unlink()
    try:
        if path.exists():
            partial.touch(0o600)  # the file that it replaces may be private
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(FileNotFoundError, PermissionError):  # only root may change a file's owner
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
    """Return the arrays in `names` that the file has, or all its arrays if no names are given."""
    try:
        with np.load(path) as stored:
            return {name: stored[name] for name in names or stored if name in stored}
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise Unreadable(f"{path} is {'damaged' if path.exists() else 'missing'}") from error


def as_array(content: object) -> np.ndarray:
    """Encode `content` as an array of JSON bytes, so that it can be saved with other arrays."""
    return np.frombuffer(json.dumps(content).encode(), np.uint8)


def from_array(array: np.ndarray) -> Any:
    """Decode the result of `as_array`."""
    return json.loads(array.tobytes())


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays with "prefix/" put before each name."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays whose names start with "prefix/", with that prefix removed."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
