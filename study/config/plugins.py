"""Importing the user's own models and tasks. A module is looked for beside the study file first."""

import dataclasses
import pkgutil
import sys
from pathlib import Path
from typing import Any

from trainables.errors import InputError
from trainables.learners.source_code import OUR_PACKAGES


def load(path: str, folder: Path) -> Any:
    """Import what `module:name` names."""
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # Importing runs the user's code, which can fail in any way.
        raise InputError(f"cannot import it: {type(error).__name__}: {error}") from error


def load_task(path: str, folder: Path) -> Any:
    cls = load(path, folder)
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls) and hasattr(cls, "load")):
        raise InputError("a task must be a dataclass with a method load(rng) that returns a Dataset")
    return cls


def local_code(folder: Path) -> list[Path]:
    """Return the modules and packages in `folder` that have been imported. The workers will need them."""
    tops = {name.partition(".")[0] for name in sys.modules} - set(OUR_PACKAGES)
    found = (folder.resolve() / name for top in sorted(tops) for name in (f"{top}.py", top))
    return [path for path in found if path.is_file() or (path.is_dir() and _is_imported_package(path))]


def _is_imported_package(path: Path) -> bool:
    return str(path) in getattr(sys.modules.get(path.name), "__path__", [])
