"""test_predictions.csv: the table behind every test score of the tasks on users' data."""

from collections.abc import Iterator
from itertools import compress, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from study.analysis.predictions import Predicted, joined
from study.analysis.summary import Analysis
from study.outputs.spreadsheet import as_text, write_rows
from trainables.storage import from_array
from trainables.tasks import TASKS

if TYPE_CHECKING:
    from study.record.store import Record

FILE = "test_predictions.csv"
COLUMNS = ("task", "model", "seed", "fold", "example", "group", "target", "prediction")
TRIAL = "/trial"  # after a model's name, for a winning trial's own network that is exported but is no seed
_TRUTHS = np.array(["false", "true"], object)


def write(record: "Record", analyses: list[Analysis]) -> None:
    """There is no such file if all tasks are built-in ones."""
    kinds = {name: task.options["task"] for name, task in record.manifest.tasks.items()}
    own = [analysis for analysis in analyses if kinds[analysis.task] == "table" or kinds[analysis.task] not in TASKS]
    classes = list(dict.fromkeys(name for analysis in own for name in analysis.table.target.classes))
    columns = [*COLUMNS, *(f"probability_{name}" for name in classes), "exported", "nested"]
    if own:
        write_rows(record.root / FILE, columns, (row for analysis in own for row in _rows(analysis, classes)))


def _rows(analysis: Analysis, all_classes: list[str]) -> Iterator[tuple[Any, ...]]:
    table = analysis.table
    if not table.models:
        return
    examples, classes = table.examples, table.examples.classes
    names, groups = (list(map(as_text, from_array(table.reference[key]))) for key in ("names", "groups"))
    labels = np.array(list(map(as_text, classes)), object)
    targets = (labels[examples.targets.astype(int)] if classes else examples.targets).tolist()

    def rows(model: str, predicted: Predicted, seed: int, marks: list[list[bool]]) -> Iterator[tuple[Any, ...]]:
        outputs = predicted.outputs[seed]
        return zip(
            *map(repeat, (as_text(analysis.task), as_text(model), seed)),
            *(examples.folds.tolist(), names, groups or repeat(None), targets),
            (labels[predicted.answers[seed]] if classes else outputs[:, 0]).tolist(),
            *(outputs[:, classes.index(name)].tolist() if name in classes else repeat(None) for name in all_classes),
            *(_TRUTHS[np.array(by_fold, int)[examples.folds]] for by_fold in marks),
            strict=False,
        )

    for model, predicted in table.baselines.items():
        yield from rows(model, predicted, 0, [[False] * len(examples.parts)] * 2)
    for model, predicted in table.models.items():
        folds, chosen = table.folds[model], [model == choice for choice in analysis.choices]
        for seed in range(len(predicted.outputs)):
            exported = [fold.exported in fold.tested and seed == fold.exported.repeat for fold in folds]
            yield from rows(model, predicted, seed, [exported, chosen])
        apart = [fold.exported not in fold.tested for fold in folds]
        if any(apart):
            own = rows(model + TRIAL, joined([fold.of_exported for fold in folds]), 0, [apart, [False] * len(folds)])
            yield from compress(own, np.array(apart)[examples.folds])
