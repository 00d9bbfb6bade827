"""Users' own models and tasks, named as module:Class. Modules are looked for beside the study file first."""

import dataclasses
import inspect
import pkgutil
import sys
from pathlib import Path
from typing import Any

from trainables.errors import InputError
from trainables.learners.source_code import OUR_PACKAGES


def _load(path: str, folder: Path) -> Any:
    if str(folder.resolve()) not in sys.path:
        sys.path.insert(0, str(folder.resolve()))
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # importing runs the user's code
        raise InputError(f"cannot import it: {type(error).__name__}: {error}") from error


def hyperparameters(path: str, folder: Path) -> tuple[list[str], list[str]]:
    """The arguments that a model requires after its Shape, and those that have defaults."""
    from torch import nn

    cls = _load(path, folder)
    if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
        raise InputError("a model must be a subclass of torch.nn.Module")
    arguments = list(inspect.signature(cls).parameters.values())[1:]
    if "hidden_size" not in (argument.name for argument in arguments):
        raise InputError("a model is built as Class(shape, hidden_size=..., ...), and this takes no hidden_size")
    named = [a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
    return [a.name for a in named if a.default is a.empty], [a.name for a in named if a.default is not a.empty]


def task(path: str, folder: Path) -> Any:
    cls = _load(path, folder)
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls) and hasattr(cls, "load")):
        raise InputError("a task must be a dataclass with a method load(rng) that returns a Dataset")
    return cls


def local_code(folder: Path) -> list[Path]:
    """The modules and packages in `folder` that have been imported."""
    tops = {name.partition(".")[0] for name in sys.modules} - set(OUR_PACKAGES)
    found = (folder.resolve() / name for top in sorted(tops) for name in (f"{top}.py", top))
    return [path for path in found if path.is_file() or (path.is_dir() and _is_imported_package(path))]


def _is_imported_package(path: Path) -> bool:
    return str(path) in getattr(sys.modules.get(path.name), "__path__", [])
