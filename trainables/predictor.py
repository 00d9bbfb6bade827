"""Predicting with an exported model. An example's answer depends on its content alone."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from trainables.data import Sets
from trainables.data.preprocessing import Preprocessing
from trainables.data.schema import PLAIN_NUMBER, Dialect, Schema, key
from trainables.errors import InputWarning
from trainables.learners import explanation, export_file
from trainables.learners.explanation import Explained
from trainables.learners.protocol import Fitted
from trainables.readers import new_data
from trainables.readers.new_data import NewData
from trainables.readers.text_table import BAG, FILE, FOLDER, RECORD, TextTable
from trainables.storage import under

Given = pd.DataFrame | str | os.PathLike[str]
ROUNDING = 1e-5  # A smaller spread, as a share of the target's or in probability, is only the rounding of float32.


class Predictor:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        header = self.header = export_file.read_header(Path(path))
        saved = export_file.read_models(Path(path), header)
        self._preprocessings = [Preprocessing.from_arrays(under("preprocessing", arrays)) for arrays in saved]
        self._models = [
            header.learner.load_calibrated(arrays, params, header.signature.target, preprocessing.scale)
            for arrays, params, preprocessing in zip(saved, header.params, self._preprocessings, strict=True)
        ]
        thresholds = [arrays["thresholds"] for arrays in saved if "thresholds" in arrays]
        self.target = header.signature.target
        self.thresholds = np.mean(thresholds, 0) if thresholds else None
        self._schema = _with_spans(header.signature.schema, self._preprocessings[0])

    def predict(self, data: Given, targets: Given | None = None, **dialect: Any) -> pd.DataFrame:
        """Return a row per example, in the order of their names. `attrs["unused"]` lists the columns that had no part.

        `targets` is needed where the study took the example, the member or attributes from such a file.
        `dialect` takes sheet, encoding, decimal, dayfirst and yearfirst.
        """
        return self.predictions(self.read(data, targets, **dialect))

    def explain(self, data: Given, targets: Given | None = None, **dialect: Any) -> pd.DataFrame:
        """Return a row for each element, with its place in the data and its contribution to its example's answer."""
        return self.contributions(self.read(data, targets, **dialect))

    def read(self, data: Given, targets: Given | None = None, label: str | None = None, **dialect: Any) -> NewData:
        """Read data once, for the methods below. `label` names a column of targets, if the data is to be scored."""
        listing, ordered = None if targets is None else _source(targets), self.header.signature.ordered
        new = new_data.read(_source(data), listing, self._schema, ordered, Dialect(**dialect), label)
        for note in new.notes:
            warnings.warn(f"{new.table.source}: {note}", InputWarning, stacklevel=3)
        return new

    def outputs(self, new: NewData) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions [examples, outputs] in the order of `new.names`, and their spread over orders."""
        if "outputs" not in new.found:
            means, passes = zip(*(model.predict(sets) for model, sets in self._with_sets(new)), strict=True)
            if not (finite := np.isfinite(mean := np.mean(means, 0)).all(1)).all():
                name = new.names.values[finite.argmin()]
                new.table.fail(
                    f"example {name} has values so far from the training data that its prediction is not finite"
                )
            new.found["outputs"] = mean, self._spread(passes)
        return new.found["outputs"]

    def predictions(self, new: NewData) -> pd.DataFrame:
        names, name_column = new.names.values, new.names.name
        result = pd.DataFrame(self.target.columns(*self.outputs(new), self.thresholds))
        result.insert(0, name_column, _as_given(names, new.source, name_column), allow_duplicates=True)
        if names.str.isdigit().all():  # 9 comes before 10.
            result = result.iloc[names.str.len().argsort(kind="stable")].reset_index(drop=True)
        result.attrs["unused"] = self._unused_columns(new.table, name_column)
        return result

    def contributions(self, new: NewData) -> pd.DataFrame:
        """The rows are in the order of the files, and of each file's rows. Several targets follow one another."""
        origins, owners = new.origins, np.arange(len(new.sets.counts)).repeat(new.sets.elements())
        with tqdm(desc="Explaining", total=len(owners), unit=" elements", delay=2, leave=False) as bar:
            models, rows = list(self._with_sets(new)), np.arange(len(owners))
            shared = [preprocessing.columns_of_examples(self._schema) for preprocessing in self._preprocessings]
            explained = [Explained(*pair, *masks) for pair, masks in zip(models, shared, strict=True)]
            answers = self.target.answers(self.outputs(new)[0], self.thresholds)
            found = explanation.contributions(explained, self.target, rows, answers, owners, bar.update)
        rows = np.tile(np.lexsort((origins.row, origins.file)), found.shape[1])
        targets = np.arange(found.shape[1]).repeat(len(owners))
        columns: dict[str, Any] = {}
        if origins.files and new.names.name != FILE:
            columns[FILE] = pd.array(origins.files, str).take(origins.file[rows])
        if new.sections is not None:
            columns[new.sections.name] = new.sections.values.array.take(new.sections.codes[rows])
        columns["row"] = origins.row[rows]
        if origins.coordinates is not None:
            columns |= {"x": origins.coordinates[rows, 0], "y": origins.coordinates[rows, 1]}
        if self.target.parts:
            columns["target_name"] = pd.array([part.name for part in self.target.parts], str).take(targets)
        result = pd.DataFrame(columns | {"contribution": found[rows, targets]})
        names = _as_given(new.names.values, new.source, new.names.name)
        result.insert(0, new.names.name, names.array.take(owners[rows]), allow_duplicates=True)
        return result

    def _with_sets(self, new: NewData) -> Iterator[tuple[Fitted, Sets]]:
        return zip(self._models, (preprocessing.apply(new.sets) for preprocessing in self._preprocessings), strict=True)

    def _spread(self, passes: tuple[np.ndarray, ...]) -> np.ndarray:
        """Return each output's standard deviation over single passes of the averaged models."""
        averaged = np.mean(np.broadcast_arrays(*passes), 0)
        if len(averaged) == 1:
            return np.zeros_like(averaged[0])
        spread = averaged.std(0, ddof=1)
        return np.where(spread < ROUNDING * self.target.unit(self._preprocessings[0].scale), 0, spread)

    def _unused_columns(self, table: TextTable, name_column: str) -> list[str]:
        used = [
            name_column,
            BAG,
            *self._schema.layout.coordinates,
            table.member_name(self._schema.layout),
            *(field.name for field in self._schema.fields),
        ]
        if table.folder:
            used += [FILE, FOLDER, RECORD]
        taken = set(map(key, used))
        return [column.name or "(unnamed)" for name, column in table.columns.items() if name not in taken]


def _source(given: Given) -> pd.DataFrame | Path:
    return given if isinstance(given, pd.DataFrame) else Path(given)


def _with_spans(schema: Schema, scaling: Preprocessing) -> Schema:
    """Format 1 kept no range of a date column. Assume evenly spread dates with the mean and spread that it kept."""
    fields, columns = list(schema.fields), schema.real_columns()
    for place, field in enumerate(fields):
        if field.type == "date" and not field.span:
            mean, gain = scaling.scaling[:, columns[field.name]]
            reach = 3**0.5 / gain if gain else 0.0
            fields[place] = replace(field, span=(mean - reach, mean + reach))
    return replace(schema, fields=tuple(fields))


def _as_given(names: pd.Series, source: pd.DataFrame | Path, column: str) -> pd.Series:
    """A DataFrame's numbers stay numbers, so that predictions can be joined to it."""
    if isinstance(source, pd.DataFrame) and column in source and source[column].dtype.kind in "iuf":
        return names.astype(source[column].dtype)
    return names


class _Served(Predictor):
    """The predictor as MLflow serves it."""

    def predict(self, data: Given, targets: Given | None = None, **dialect: Any) -> pd.DataFrame:
        """MLflow gets names as text, so that 007 survives. If the study's names were plain numbers, give those back."""
        table = super().predict(data, targets, **dialect)
        names = table.iloc[:, 0]
        if self._schema.numbered and names.dtype.kind not in "iuf":
            plain = names.str.fullmatch(PLAIN_NUMBER)
            table.isetitem(
                0, np.array([int(n) if number else n for n, number in zip(names, plain, strict=True)], object)
            )
        return table


def _load_pyfunc(path: str) -> Predictor:
    """MLflow calls this by name."""
    return _Served(path)
