"""Studies from Python: run one from a dict, read its tables as DataFrames, and load its models."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pyarrow import parquet

from study import launch
from study.config import spec
from study.config.validation import within
from study.console import command
from study.outputs import export
from study.outputs import heat_maps as pictures
from trainables.errors import InputError
from trainables.readers.records import from_frame

if TYPE_CHECKING:
    from trainables.predictor import Given, Predictor

__all__ = ["InputError", "Results", "evaluate", "heat_maps", "load_model", "results", "run"]
Location = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Results:
    folder: Path
    summary: pd.DataFrame  # as summary.csv
    trials: pd.DataFrame  # as trials.csv

    def model(self, task: str | None = None, model: str | None = None) -> "Predictor":
        return load_model(self.folder, task, model)

    def evaluate(self, data: "Given", targets: "Given | None" = None, **options: Any) -> pd.DataFrame:
        return evaluate(self.folder, data, targets, **options)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r}: {len(self.summary)} pairs, {len(self.trials)} trials)"


def run(settings: Mapping[str, Any], out: Location, address: str | None = None) -> Results:
    """Run, resume or extend the study in `out`. `settings` is a study file's content; a path may be a DataFrame."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = _with_files(settings, Path(scratch))
        with within("the settings"):
            parsed = spec.parse(saved, Path(out).resolve().name, Path())
        code = launch.launch(parsed, Path(out), address)
    if code == command.INTERRUPTED:
        raise KeyboardInterrupt
    return results(out)


def results(folder: Location) -> Results:
    """Return what a study has finished so far."""
    from study.analysis.summary import analyse  # These import Optuna, which is slow, and a prediction does without.
    from study.outputs import result_tables
    from study.record.store import Record

    record = Record(Path(folder))
    made = (result_tables.summary_rows(record, analyse(record)), result_tables.trial_rows(record))
    return Results(Path(folder), *(pd.DataFrame(rows, columns=columns).fillna(float("nan")) for columns, rows in made))


def load_model(folder: Location, task: str | None = None, model: str | None = None) -> "Predictor":
    """Load a model, by default the task's recommended one. Its `predict` and `explain` take a DataFrame or a path."""
    from trainables.predictor import Predictor

    return Predictor(export.find(Path(folder), task, model))


def evaluate(
    folder: Location,
    data: "Given",
    targets: "Given | None" = None,
    task: str | None = None,
    model: str | None = None,
    **dialect: Any,
) -> pd.DataFrame:
    """Score a model on new labelled data, as study.evaluate does. `attrs["notes"]` tells of overlap and shift."""
    from study.analysis import external

    return external.evaluate(Path(folder), export.find(Path(folder), task, model), data, targets, dialect)


def heat_maps(elements: pd.DataFrame, folder: Location) -> list[Path]:
    """Draw the rows that a model's `explain` gave, or some of them, and return the pictures' paths."""
    return pictures.draw(elements, Path(folder))


def _with_files(content: Any, scratch: Path) -> Any:
    """Return the settings with each DataFrame replaced by the path of a Parquet file that holds it."""
    if isinstance(content, pd.DataFrame):
        path = Path(tempfile.mkdtemp(dir=scratch), "DataFrame.parquet")
        parquet.write_table(from_frame(content), path)
        return path
    if isinstance(content, Mapping):
        return {key: _with_files(value, scratch) for key, value in content.items()}
    return [_with_files(value, scratch) for value in content] if isinstance(content, list | tuple) else content
