"""Each pair's winner as a file under DIR/models, and finding one again."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from study.analysis import recommendation
from study.analysis.summary import Analysis, Summary
from study.config.plan import Pair
from study.record import folder
from trainables.errors import InputError, unknown
from trainables.learners import bundle
from trainables.storage import Unreadable, under

if TYPE_CHECKING:
    from study.record.store import Record

MODELS = "models"


def path_of(root: Path, pair: Pair) -> Path:
    return root / MODELS / _file_name(pair.task) / f"{_file_name(pair.model)}.npz"


def export(record: "Record", summary: Summary) -> None:
    """One network for each fold: see `retraining.exported`."""
    pair, path, runs = summary.pair, path_of(record.root, summary.pair), summary.exported
    if not summary.candidate:
        path.unlink(missing_ok=True)
        return
    header = bundle.Header(
        *(pair.task, pair.model, record.manifest.models[pair.model], record.manifest.tasks[pair.task].target),
        candidate=summary.candidate,
        test_score=summary.numbers["exported_score"],
        params=[run.settings for run in runs],
        runs=[run.name for run in runs],
    )
    if _header(path) != header:
        bundle.write(path, header, [under("network", record.arrays(run)) for run in runs])


def find(root: Path, task: str | None = None, model: str | None = None) -> Path:
    """In a study folder, the task's recommended model unless one is named. A file stands for itself."""
    paths = [root]
    if not root.is_file():
        _make_again(root, task, model)
        paths = [p for p in sorted(root.glob(f"{MODELS}/*/[!.]*.npz")) if _header(p) or _is_wanted(p, task, model)]
    headers = {path: bundle.read_header(path) for path in paths}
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
    metric = next(iter(headers.values())).target.metric
    return files[recommendation.ranked(metric, {name: headers[path].candidate for name, path in files.items()})[0]]


def _is_wanted(path: Path, task: str | None, model: str | None) -> bool:
    return all(not name or _file_name(name) == part for name, part in ((task, path.parent.name), (model, path.stem)))


def _header(path: Path) -> bundle.Header | None:
    try:
        return bundle.read_header(path)
    except Unreadable:
        return None


def _make_again(root: Path, task: str | None, model: str | None) -> None:
    """Export from the record each wanted model that is missing or damaged, lest another be taken in its place."""
    try:
        pairs = folder.manifest(root).spaces if (root / folder.DATABASE).exists() else {}
    except InputError:  # the models that are there need no record
        return
    wanted = (pair for pair in pairs if task in (None, pair.task) and model in (None, pair.model))
    if lacking := [pair for pair in wanted if not _header(path_of(root, pair))]:
        from study.record.store import Record  # Optuna is slow to import

        record = Record(root)
        for name in dict.fromkeys(pair.task for pair in lacking):
            for summary in (row for row in Analysis(record, name).summaries if row.pair in lacking and row.exported):
                try:
                    export(record, summary)
                except OSError as error:
                    lost = path_of(root, summary.pair)
                    raise InputError(
                        f"{lost} is missing or damaged, and cannot be made again: {error.strerror}"
                    ) from error


def _file_name(name: str) -> str:
    """The name itself if every file system takes it and tells it from others, or else a likeness with a digest."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_]*", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
