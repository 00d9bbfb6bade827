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
from trainables.tasks import TASKS

FILE = "test_predictions.csv"
COLUMNS = ("task", "model", "seed", "fold", "example", "group", "target", "prediction")
TRIAL = "/trial"  # This follows a model's name where the winning trial's own model is exported beside the seeds.
_TRUTHS = np.array(["false", "true"], object)


def write(record: Record, analyses: list[Analysis]) -> None:
    """There is no such file if all tasks are built-in ones."""
    kinds = {name: task.options["task"] for name, task in record.manifest.tasks.items()}
    own = [analysis for analysis in analyses if kinds[analysis.task] == "table" or kinds[analysis.task] not in TASKS]
    classes = list(dict.fromkeys(name for analysis in own for name in analysis.table.target.classes))
    columns = [*COLUMNS, *(f"probability_{name}" for name in classes), "exported", "nested"]
    if own:
        write_rows(record.root / FILE, columns, (row for analysis in own for row in _rows(analysis, classes)))


def _rows(analysis: Analysis, all_classes: list[str]) -> Iterator[tuple[Any, ...]]:
    table = analysis.table
    if not (table.models and table.baselines):  # Format 1 kept no names of the examples.
        return
    examples, classes = table.examples, table.examples.classes
    names, groups = (list(map(as_text, from_array(table.reference[key]))) for key in ("names", "groups"))
    target = replace(table.target, classes=tuple(str(as_text(name)) for name in classes))
    targets = target.labels(examples.targets).tolist()

    def rows(model: str, predicted: Predicted, seed: int, marks: list[list[bool]]) -> Iterator[tuple[Any, ...]]:
        """`marks` says for each fold whether its rows are `exported`, and then whether they are `nested`."""
        outputs = predicted.outputs[seed]
        return zip(
            *map(repeat, (as_text(analysis.task), as_text(model), seed)),
            *(examples.folds.tolist(), names, groups or repeat(None), targets),
            (target.labels(predicted.answers[seed]) if classes else outputs[:, 0]).tolist(),
            *(outputs[:, classes.index(name)].tolist() if name in classes else repeat(None) for name in all_classes),
            *(_TRUTHS[np.array(by_fold, int)[examples.folds]] for by_fold in marks),
            strict=False,
        )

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
            own = rows(model + TRIAL, joined([fold.of_exported for fold in folds]), 0, [retested, [False] * len(folds)])
            yield from compress(own, np.array(retested)[examples.folds])
