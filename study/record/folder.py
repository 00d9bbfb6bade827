"""The study folder as a whole: its manifest file, its lock, and what a killed launch leaves behind."""

import hashlib
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psutil
from filelock import FileLock, Timeout

from study.config.plan import Plan
from study.record import damage, growth
from study.record.manifest import Manifest
from trainables.errors import InputError, require_format
from trainables.storage import building

FORMAT = 2
MANIFEST, DATABASE, LOCK = "study.json", "optuna.db", "study.lock"


class Unavailable(InputError):
    """The folder cannot be written now."""


def sqlite_url(path: Path) -> str:
    return f"sqlite:///{quote(str(path.resolve()))}"


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = json.loads(path.read_bytes())
        version = content["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        if (folder / DATABASE).exists():
            raise damage.record_error(folder, path) from error
        message = f"{folder} is not a study folder: it has no readable {MANIFEST}"
        if inside := sorted(folder.glob(f"*/{MANIFEST}"))[:5]:
            message += f"; these are: {', '.join(str(path.parent) for path in inside)}"
        raise InputError(message) from error
    require_format(folder, version, FORMAT)
    try:
        return Manifest.from_json(content)
    except (ValueError, KeyError, TypeError) as error:
        raise damage.record_error(folder, path) from error


def write_manifest(folder: Path, manifest: Manifest) -> None:
    path, text = folder / MANIFEST, json.dumps({"format": FORMAT, **manifest.to_json()})
    if not path.exists() or path.read_text() != text:
        with building(path) as partial:
            partial.write_text(text)


def resume_command(folder: Path, manifest: Manifest) -> str:
    """Return how a user goes on with the study."""
    if not manifest.source:
        return f"study.notebook.run(SETTINGS, {str(folder)!r})"
    source = manifest.source.removeprefix(f"{Path.cwd()}{os.sep}")
    trials = ["--trials", str(manifest.budget.trials)] if "trials" in manifest.budget.model_fields_set else []
    return shlex.join(["python", "-m", "study.launch", source, "--out", str(folder), *trials])


def check(folder: Path, plan: Plan) -> Plan:
    """Refuse a folder that holds anything but this study. Return the plan as it continues the folder's study."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a folder")
    if (folder / MANIFEST).exists() or (folder / DATABASE).exists():
        return growth.checked_plan(folder, read_manifest(folder), plan)
    if any(path.name != LOCK and not path.name.startswith(".") for path in folder.glob("*")):
        raise InputError(f"{folder} holds other files; give --out a new or empty folder")
    return plan


@contextmanager
def claim(folder: Path, plan: Plan) -> Iterator[Plan]:
    """Create or check the folder, clear what a killed launch left, and keep other launches out."""
    check(folder, plan)  # The lock would leave a file in a folder that is not ours.
    with locked(folder):
        _clear_leftovers(folder)
        plan = check(folder, plan)
        if not (folder / MANIFEST).exists():
            write_manifest(folder, Manifest.of(plan))
        yield plan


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
    """Give a temporary folder to the launch that has claimed this one. If it is killed, the next launch clears it."""
    with tempfile.TemporaryDirectory(prefix=_scratch_prefix(folder)) as path:
        yield Path(path)


def _scratch_prefix(folder: Path) -> str:
    return f"study-{hashlib.sha256(bytes(folder.resolve())).hexdigest()[:12]}-"


def _clear_leftovers(folder: Path) -> None:
    for path in Path(tempfile.gettempdir()).glob(f"{_scratch_prefix(folder)}*"):
        shutil.rmtree(path, ignore_errors=True)
    for path in folder.rglob(".partial-*"):
        writer = path.name.split("-")[1]  # study.report may be writing this file, since it needs no lock.
        if not (writer.isdecimal() and _is_study_command(int(writer))):
            path.unlink(missing_ok=True)


def _is_study_command(pid: int) -> bool:
    """Whether another of our commands has this process id. The id of a killed process may be anyone's by now."""
    try:
        return pid != os.getpid() and any(word.startswith("study.") for word in psutil.Process(pid).cmdline())
    except psutil.Error:
        return False
