"""The arguments of the commands that run an exported model on new data."""

import argparse
from pathlib import Path
from typing import Any

from study.outputs import export
from trainables.errors import InputError

_DIALECT = ("sheet", "encoding", "decimal", "dayfirst", "yearfirst")


def add(parser: argparse.ArgumentParser, out: str, targets: str) -> None:
    """`out` is the default of --out, and `targets` is the help for --targets."""
    parser.add_argument("data", type=Path, metavar="DATA", help="a file or folder of the study's form")
    parser.add_argument("--targets", type=Path, metavar="FILE", help=targets)
    parser.add_argument("--task", metavar="NAME", help="needed if the study has several")
    parser.add_argument("--model", metavar="NAME", help="default: the task's recommended model")
    parser.add_argument("--out", type=Path, default=Path(out), help="default: %(default)s")
    reading = parser.add_argument_group("where DATA leaves it open")
    reading.add_argument("--sheet")
    reading.add_argument("--encoding")
    reading.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    reading.add_argument("--dayfirst", action=argparse.BooleanOptionalAction)
    reading.add_argument("--yearfirst", action="store_true", default=None)


def dialect(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in _DIALECT}


def model_path(arguments: argparse.Namespace, outputs: dict[str, Path | None]) -> Path:
    """Return the model's file. Fail if an input is missing, or if writing one of `outputs` would destroy something."""
    path = export.find(arguments.folder, arguments.task, arguments.model)
    taken = [given for given in (arguments.data, arguments.targets, path) if given]
    for missing in (given for given in taken if not given.exists()):
        raise InputError(f"no file at {missing}")
    for option, out in ((option, out) for option, out in outputs.items() if out):
        if out.is_dir() or any(_is_same(out, other) for other in taken):
            raise InputError(f"{option} {out} is a folder or an input, or is written twice; name another file")
        taken.append(out)
    return path


def _is_same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()
