"""The study folder: its format version, its lock, and the check that it belongs to this study."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psutil
from filelock import FileLock, Timeout

from study.config.plan import Plan
from study.record import damage, format1
from study.record.manifest import Manifest
from trainables.errors import InputError, require_format
from trainables.storage import building

FORMAT = 2
MANIFEST, DATABASE, LOCK = "study.json", "optuna.db", "study.lock"


class Unavailable(InputError):
    """The folder cannot be written now."""


def sqlite_url(path: Path) -> str:
    return f"sqlite:///{quote(str(path.resolve()))}"


def manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        version = content["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        if (folder / DATABASE).exists():
            raise damage.of_record(folder, path) from error
        inside = ", ".join(str(path.parent) for path in sorted(folder.glob(f"*/{MANIFEST}"))[:5])
        hint = f"; these are: {inside}" * bool(inside)
        raise InputError(f"{folder} is not a study folder: it has no readable {MANIFEST}{hint}") from error
    require_format(folder, version, FORMAT)
    try:
        return Manifest.from_json(content)
    except (ValueError, KeyError, TypeError) as error:
        raise damage.of_record(folder, path) from error


def check(folder: Path, plan: Plan) -> Plan:
    """Refuse a folder that holds anything but this study. Returns the plan as the study began it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a folder")
    if not ((folder / MANIFEST).exists() or (folder / DATABASE).exists()):
        if any(path.name != LOCK and not path.name.startswith(".") for path in folder.glob("*")):
            raise InputError(f"{folder} holds other files; give --out a new or empty folder")
        return plan
    stored = manifest(folder)
    plan = format1.continued(stored, plan)
    wanted = Manifest.of(plan)
    stored = format1.with_code(stored, wanted)
    if reason := format1.obstacle(stored, wanted, plan):
        raise InputError(
            f"{folder} cannot be resumed or extended: {reason}. "
            "study.report and study.predict still open it; give a new --out to run the study again"
        )
    changes = list(_changes(stored.identity(), wanted.identity()))
    if changes:
        raise InputError(f"{folder} holds a different study: {'; '.join(changes)}. Undo that, or give a new --out")
    return replace(plan, spaces=stored.spaces)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other launches out of the folder."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout as error:
        raise Unavailable(f"{folder} is in use by another launch") from error
    except OSError as error:
        raise Unavailable(f"cannot write to {folder}: {error.strerror}") from error
    with lock:
        yield


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A temporary folder for the launch that has claimed this one. If that is killed, the next launch clears it."""
    with tempfile.TemporaryDirectory(prefix=_scratch_prefix(folder)) as path:
        yield Path(path)


@contextmanager
def claim(folder: Path, plan: Plan) -> Iterator[Plan]:
    """Create or check the folder, clear what a killed launch left, and keep other launches out."""
    check(folder, plan)  # before the lock leaves a file there
    with locked(folder):
        _clear_leftovers(folder)
        plan = check(folder, plan)
        path, current = folder / MANIFEST, Manifest.of(plan)
        if path.exists():
            current = format1.with_code(manifest(folder), current)
        text = json.dumps({"format": FORMAT, **current.to_json()}, indent=1)
        if not path.exists() or path.read_text() != text:  # it is new, or of an older format
            with building(path) as partial:
                partial.write_text(text)
        yield plan


def _scratch_prefix(folder: Path) -> str:
    return f"study-{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]}-"


def _clear_leftovers(folder: Path) -> None:
    for path in Path(tempfile.gettempdir()).glob(f"{_scratch_prefix(folder)}*"):
        shutil.rmtree(path, ignore_errors=True)
    for path in folder.rglob(".partial-*"):
        writer = path.name.split("-")[1]  # study.report, which takes no lock, may be at work on one
        if not (writer.isdecimal() and _is_command(int(writer))):
            path.unlink(missing_ok=True)


def _is_command(pid: int) -> bool:
    """Whether another of our processes has this id. The id of one that was killed may be anyone's by now."""
    try:
        return pid != os.getpid() and any(word.startswith("study.") for word in psutil.Process(pid).cmdline())
    except psutil.Error:
        return False


def _changes(old: dict[str, Any], new: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**old, **new}:
        if key not in old or key not in new:
            yield f"{prefix}{key} was {'added' if key in new else 'removed'}"
        elif isinstance(old[key], dict) and isinstance(new[key], dict):
            yield from _changes(old[key], new[key], f"{prefix}{key}.")
        elif old[key] != new[key] and key == "code" and prefix.startswith("models."):
            yield f"the code of {old['path']} was edited, so its new results could not be compared with its old ones"
        elif old[key] != new[key]:
            yield f"{prefix}{key} was {json.dumps(old[key])} and is now {json.dumps(new[key])}"
