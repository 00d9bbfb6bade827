"""Predicting with an exported model. An example's answer depends on its content alone."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trainables.data.preprocessing import Preprocessing
from trainables.data.schema import PLAIN_NUMBER, Dialect, Schema, key
from trainables.errors import InputWarning
from trainables.learners import export_file
from trainables.readers import encoding, sources
from trainables.readers.text_table import FILE, FOLDER, RECORD, TextTable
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
        self._thresholds = np.mean(thresholds, 0) if thresholds else None
        self._schema = _with_spans(header.signature.schema, self._preprocessings[0])

    def predict(self, data: Given, targets: Given | None = None, **dialect: Any) -> pd.DataFrame:
        """Return a row per example, in the order of their names. `attrs["unused"]` lists the columns that had no part.

        `targets` is needed where the study took the example, the member or attributes from such a file.
        `dialect` takes sheet, encoding, decimal, dayfirst and yearfirst.
        """
        signature, layout, source = self.header.signature, self._schema.layout, _source(data)
        listing = None if targets is None else _source(targets)
        table, _ = sources.read_examples(source, listing, layout, Dialect(**dialect))
        grouping = encoding.Grouping.of(table, layout)
        names, name_column = grouping.names.values, grouping.names.name
        sets, notes = encoding.encode(table, grouping, self._schema, signature.ordered)

        pairs = zip(self._models, self._preprocessings, strict=True)
        means, passes = zip(*(model.predict(preprocessing.apply(sets)) for model, preprocessing in pairs), strict=True)
        mean = np.mean(means, 0)
        if not np.isfinite(mean).all():
            name = names[(~np.isfinite(mean)).any(1).argmax()]
            table.fail(f"example {name} has values so far from the training data that its prediction is not finite")
        result = pd.DataFrame(signature.target.columns(mean, self._spread(passes), self._thresholds))
        result.insert(0, name_column, _as_given(names, source, name_column), allow_duplicates=True)

        for note in [*table.notes, *notes]:
            warnings.warn(f"{table.source}: {note}", InputWarning, stacklevel=2)
        if names.str.isdigit().all():  # 9 comes before 10.
            result = result.iloc[names.str.len().argsort(kind="stable")].reset_index(drop=True)
        result.attrs["unused"] = self._unused_columns(table, name_column)
        return result

    def _spread(self, passes: tuple[np.ndarray, ...]) -> np.ndarray:
        """Return each output's standard deviation over single passes of the averaged models."""
        averaged = np.mean(np.broadcast_arrays(*passes), 0)
        if len(averaged) == 1:
            return np.zeros_like(averaged[0])
        spread = averaged.std(0, ddof=1)
        scale = 1 if self.header.signature.target.classes else self._preprocessings[0].target_scale
        return np.where(spread < ROUNDING * scale, 0, spread)

    def _unused_columns(self, table: TextTable, name_column: str) -> list[str]:
        used = [name_column, table.member_name(self._schema.layout), *(field.name for field in self._schema.fields)]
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
