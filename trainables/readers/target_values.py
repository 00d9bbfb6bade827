"""Read what a task predicts: one column, a time with its event, or several columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data import Kind
from trainables.readers import fields, target_column
from trainables.readers.options import TableOptions
from trainables.readers.target_column import Labels
from trainables.targets import TARGETS, Target, survival
from trainables.targets.base import Part

_DIED = {"dead": 1.0, "deceased": 1.0, "1:deceased": 1.0, "alive": 0.0, "living": 0.0, "0:living": 0.0}


@dataclass(frozen=True)
class Encoded:
    values: np.ndarray  # as a Dataset holds them
    kind: Kind
    classes: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()

    def target(self, metric: str) -> Target:
        return TARGETS[self.kind](metric, self.classes, parts=self.parts)

    def outcomes(self) -> list[tuple[np.ndarray, bool]]:
        """Return each thing that no input may give away, and whether it is a class. A gap is NaN."""
        if self.kind == "survival":
            return [(np.abs(self.values), False), ((self.values > 0) * 1.0, True)]
        if self.parts:
            return [(column, bool(part.classes)) for column, part in zip(self.values.T, self.parts, strict=True)]
        return [(self.values, bool(self.classes))]


@dataclass(frozen=True)
class TargetValues:
    """The targets of the examples that have any."""

    labels: Labels
    values: pd.DataFrame  # by example, with a column for each target
    classes: list[dict[float, str] | None]  # for each target, the class name of each value, or None for numbers
    notes: list[str]
    is_survival: bool = False

    @classmethod
    def read(cls, labels: Labels, options: TableOptions, examples: pd.Series) -> "TargetValues":
        if options.is_survival:
            return cls(
                labels,
                _signed_times(labels.of_examples(examples), options).to_frame(options.target_names[0]),
                [None],
                [],
                True,
            )
        found = [
            target_column.read(labels, n, options.predicted, options.predict == "class") for n in options.target_names
        ]
        columns, classes, notes = zip(*found, strict=True)
        values: pd.DataFrame = pd.concat(columns, axis=1, keys=options.target_names)
        return cls(labels, values, list(classes), [note for of_one in notes for note in of_one])

    def encode(self, examples: pd.Index) -> Encoded:
        values: pd.DataFrame = self.values.loc[examples]
        table = self.labels.table
        if self.is_survival:
            if not (values > 0).any(axis=None):
                table.fail("no example has an event; censored is 1 where none was seen, and event is 1 where one was")
            return Encoded(values.iloc[:, 0].to_numpy(), "survival")
        matrix, each = values.to_numpy(np.float64, copy=True), []
        for name, column, classes in zip(values.columns, matrix.T, self.classes, strict=True):
            known = ~np.isnan(column)
            column[known], kind, names = target_column.encode(self.labels, name, column[known], classes)
            each.append(Part(name, names))
        if len(each) == 1:
            return Encoded(np.ascontiguousarray(matrix[:, 0]), kind, names)
        if len(by_kind := {bool(part.classes): part.name for part in each}) > 1:
            mixture = f'"{by_kind[True]}" holds classes and "{by_kind[False]}" numbers, whose scores have no mean'
            table.fail(f"{mixture}; set predict to class or number, or make two tasks")
        return Encoded(matrix, "several", parts=tuple(each))


def _signed_times(labels: Labels, options: TableOptions) -> pd.Series:
    table, is_event = labels.table, options.event is not None
    time, status = table[options.target_names[0]], table[options.event if is_event else options.censored]
    times = fields.reals(table, time, "number")
    table.refuse(time, times < 0, "is a time before zero; fix it or leave it empty")
    events = status.values.str.lower().map(_DIED).to_numpy(np.float64)
    if not (np.isnan(events) == status.missing).all():
        truths = fields.reals(table, status, "boolean")
        events = truths if is_event else 1 - truths
    columns = [labels.per_example(time, times[time.codes]), labels.per_example(status, events[status.codes])]
    both = pd.concat(columns, axis=1).dropna()
    return pd.Series(survival.values_of(*both.to_numpy().T), both.index)
