"""test_predictions.csv: the table behind every test score of the tasks on users' data."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, repeat
from typing import Any

import numpy as np

from study.analysis.predictions import Predicted, joined
from study.analysis.summary import Analysis
from study.outputs.spreadsheet import as_text, write_rows
from study.record.store import Record
from trainables.storage import from_array
from trainables.targets import Several, Target
from trainables.tasks import TASKS

FILE = "test_predictions.csv"
COLUMNS = ("task", "model", "seed", "fold", "example", "group", "target", "prediction")
TRIAL = "/trial"  # This follows a model's name where the winning trial's own model is exported beside the seeds.
_TRUTHS = np.array(["false", "true"], object)


def write(record: Record, analyses: list[Analysis]) -> None:
    """There is no such file if all tasks are built-in ones."""
    kinds = {name: task.options["task"] for name, task in record.manifest.tasks.items()}
    own = [analysis for analysis in analyses if kinds[analysis.task] == "table" or kinds[analysis.task] not in TASKS]
    targets = [analysis.table.target for analysis in own]
    listed = (classes for target in targets for classes in (target.classes, *(part.classes for part in target.parts)))
    classes = list(dict.fromkeys(name for names in listed for name in names))
    extras = ["event"] if any(target.kind == "survival" for target in targets) else []
    extras += ["target_name"] if any(target.parts for target in targets) else []
    columns = [*COLUMNS, *(f"probability_{name}" for name in classes), "exported", "nested", *extras]
    if own:
        write_rows(record.root / FILE, columns, (row for analysis in own for row in _rows(analysis, columns)))


def _rows(analysis: Analysis, columns: list[str]) -> Iterator[tuple[Any, ...]]:
    table = analysis.table
    if not (table.models and table.baselines):  # Format 1 kept no names of the examples.
        return
    examples = table.examples
    names, groups = (list(map(as_text, from_array(table.reference[key]))) for key in ("names", "groups"))
    common = {"task": repeat(as_text(analysis.task)), "fold": examples.folds.tolist(), "example": names}
    common |= {"group": groups} if groups else {}

    def rows(
        model: str, predicted: Predicted, seed: int, marks: list[list[bool]], folds: list[bool] | None = None
    ) -> Iterator[tuple[Any, ...]]:
        """`marks` says for each fold whether its rows are `exported`, and then whether they are `nested`."""
        exported, nested = (_TRUTHS[np.array(by_fold, int)[examples.folds]] for by_fold in marks)
        run = {"model": repeat(as_text(model)), "seed": repeat(seed), "exported": exported, "nested": nested}
        for known, own in _by_target(table.target, examples.targets, predicted.outputs[seed], predicted.answers[seed]):
            cells: dict[str, Any] = common | run | own
            wanted = known if folds is None else known & np.array(folds)[examples.folds]
            yield from compress(zip(*(cells.get(name, repeat(None)) for name in columns), strict=False), wanted)

    for model, predicted in table.baselines.items():
        yield from rows(model, predicted, 0, [[False] * len(examples.parts)] * 2)
    nested_seeds = min(len(table.models[model].outputs) for model in analysis.choices)
    for model, predicted in table.models.items():
        folds = table.folds[model]
        for seed in range(len(predicted.outputs)):
            exported = [fold.exported in fold.tested and seed == fold.exported.repeat for fold in folds]
            nested = [model == choice and seed < nested_seeds for choice in analysis.choices]
            yield from rows(model, predicted, seed, [exported, nested])
        retested = [fold.exported not in fold.tested for fold in folds]
        if any(retested):
            own = joined([fold.of_exported for fold in folds])
            yield from rows(model + TRIAL, own, 0, [retested, [False] * len(folds)], retested)


def _by_target(
    target: Target, values: np.ndarray, outputs: np.ndarray, answers: np.ndarray
) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
    """Yield for each target a mask of the examples that have it, and its own columns."""
    if isinstance(target, Several):
        for name, single, column, span in target.singles:
            for known, cells in _by_target(single, values[:, column], outputs[:, span], answers[:, column]):
                yield known, cells | {"target_name": repeat(as_text(name))}
        return
    escaped = replace(target, classes=tuple(str(as_text(name)) for name in target.classes))
    found = escaped.truth_columns(np.nan_to_num(values))
    found["prediction"] = escaped.labels(answers) if target.classes else outputs[:, 0]
    found |= {f"probability_{name}": outputs[:, place] for place, name in enumerate(target.classes)}
    yield ~np.isnan(values), {name: column.tolist() for name, column in found.items()}
