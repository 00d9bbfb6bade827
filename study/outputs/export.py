"""Each finished pair's model as a file under DIR/models, and finding such a file again to predict with it."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from study.analysis import recommendation
from study.config.plan import Pair
from study.record import folder
from study.record.manifest import Manifest
from trainables.errors import InputError, unknown
from trainables.learners import export_file
from trainables.learners.export_file import Header
from trainables.storage import Unreadable, under

if TYPE_CHECKING:  # These import Optuna, which is slow, and a prediction seldom needs it.
    from study.analysis.summary import Summary
    from study.record.store import Record

MODELS = "models"


def path_of(root: Path, pair: Pair) -> Path:
    return root / MODELS / _file_name(pair.task) / f"{_file_name(pair.model)}.npz"


def export(record: "Record", summary: "Summary") -> None:
    """Write the pair's file, with one model for each fold, unless it is there already."""
    pair, path, runs, manifest = summary.pair, path_of(record.root, summary.pair), summary.exported, record.manifest
    if not summary.candidate:
        path.unlink(missing_ok=True)
        return
    header = Header(
        pair.task,
        pair.model,
        learner=manifest.models[pair.model],
        signature=manifest.tasks[pair.task].signature,
        candidate=summary.candidate,
        test_score=summary.numbers["exported_score"],
        params=[run.settings for run in runs],
        runs=[run.name for run in runs],
        result=manifest.result_digest(pair),
    )
    if _readable_header(path) != header:
        export_file.write(path, header, [under("network", record.arrays(run)) for run in runs])


def find(root: Path, task: str | None = None, model: str | None = None) -> Path:
    """Return the file of the task's recommended model, or of the model named. `root` may itself be such a file."""
    headers = {root: export_file.read_header(root)} if root.is_file() else _current_headers(root, task, model)
    if not headers:
        raise InputError(f"{root} holds no exported model; study.launch exports each pair as it finishes")
    tasks = list(dict.fromkeys(header.task for header in headers.values()))
    if task is None and len(tasks) > 1:
        raise InputError(f"{root} has models for several tasks; name one with --task: {', '.join(tasks)}")
    for noun, wanted in (("task", task), ("model", model)):
        names = dict.fromkeys(getattr(header, noun) for header in headers.values())
        headers = {path: header for path, header in headers.items() if wanted in (None, getattr(header, noun))}
        if not headers:
            raise InputError(f"{root}: {unknown(noun, wanted, names)}")
    files = {header.model: path for path, header in headers.items()}
    metric = next(iter(headers.values())).signature.target.metric
    return files[recommendation.ranked(metric, {name: headers[path].candidate for name, path in files.items()})[0]]


def _current_headers(root: Path, task: str | None, model: str | None) -> dict[Path, Header]:
    """Return the headers of a folder's models.

    A wanted model that is missing, damaged or out of date is first exported again, so that no other takes its place.
    """
    headers = {path: _readable_header(path) for path in sorted(root.glob(f"{MODELS}/*/[!.]*.npz"))}
    if manifest := _readable_manifest(root):
        finished = manifest.spaces if manifest.results is None else manifest.results
        wanted = (pair for pair in finished if task in (None, pair.task) and model in (None, pair.model))
        if stale := [pair for pair in wanted if not _is_current(manifest, pair, headers.get(path_of(root, pair)))]:
            _export_again(root, stale)
            return _headers(task, model, dict.fromkeys(sorted(root.glob(f"{MODELS}/*/[!.]*.npz"))))
    return _headers(task, model, headers)


def _headers(task: str | None, model: str | None, known: dict[Path, Header | None]) -> dict[Path, Header]:
    """Read the headers that are not known yet. A damaged file is an error only if it is a wanted one."""
    headers = {}
    for path, header in known.items():
        parts = ((task, path.parent.name), (model, path.stem))
        wanted = all(not name or _file_name(name) == part for name, part in parts)
        if found := header or (export_file.read_header(path) if wanted else _readable_header(path)):
            headers[path] = found
    return headers


def _is_current(manifest: Manifest, pair: Pair, header: Header | None) -> bool:
    if manifest.results is None:
        return header is not None
    if header is None:  # A pair whose trials all failed has no file.
        return any(entry.winner is None for entry in manifest.results[pair])
    return header.result == manifest.result_digest(pair)


def _readable_manifest(root: Path) -> Manifest | None:
    """Models can predict without the record, so its damage is no error here."""
    try:
        return folder.read_manifest(root) if (root / folder.DATABASE).exists() else None
    except InputError:
        return None


def _readable_header(path: Path) -> Header | None:
    try:
        return export_file.read_header(path)
    except Unreadable:
        return None


def _export_again(root: Path, pairs: list[Pair]) -> None:
    from study.analysis.summary import Analysis
    from study.record.store import Record

    record = Record(root)
    for task in dict.fromkeys(pair.task for pair in pairs):
        for summary in (row for row in Analysis(record, task).summaries if row.pair in pairs):
            try:
                export(record, summary)
            except OSError as error:
                problem = f"{path_of(root, summary.pair)} is missing, damaged or out of date"
                raise InputError(f"{problem}, and cannot be made again: {error.strerror}") from error


def _file_name(name: str) -> str:
    """Return the name itself if every file system takes it and tells it from others, or else a likeness of it."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_]*", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
