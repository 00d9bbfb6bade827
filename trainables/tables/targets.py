"""What belongs to a whole example and is no input: its target, group and split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data import Kind
from trainables.tables import fields, values
from trainables.tables.cells import Cells, Column

MOST_CLASSES = 1000
NOTHINGS = ("none", "nat", "-", "--", ".")  # missing among numbers, but fair names for a class


@dataclass(frozen=True)
class Labels:
    """The rows that say something of whole examples: the data's own, or those of a second file."""

    cells: Cells
    names: Column  # of the examples

    def per_example(self, column: Column, found: np.ndarray) -> pd.Series:
        """By name, each example's one value among `found`, a float per row; examples with only NaN are left out."""
        rows = np.flatnonzero(~np.isnan(found))
        first = np.full(len(self.names.values), -1)
        first[self.names.codes[rows[::-1]]] = rows[::-1]
        clashing = rows[found[rows] != found[first[self.names.codes[rows]]]]
        if len(clashing):
            pair = (first[self.names.codes[clashing[0]]], clashing[0])
            both = ", ".join(f"{column.text(row)} in {self.cells.where(row)}" for row in pair)
            owner = self.names.text(clashing[0])
            self.cells.fail(f'example {owner} has two values of "{column.name}" ({both}); each example needs one')
        return pd.Series(found[first[first >= 0]], self.names.values[first >= 0])

    def texts(self, column: Column) -> pd.Series:
        """By name, each example's one text."""
        codes = self.per_example(column, np.where(column.blank, np.nan, column.codes))
        return pd.Series(column.values.to_numpy()[codes.astype(int)], codes.index, str)


def read(labels: Labels, name: str, predict: str | None) -> tuple[pd.Series, dict[float, str] | None]:
    """The examples' targets, and the name of each value if they are classes."""
    cells, column = labels.cells, labels.cells[name]
    numeric = column.mostly(values.numbers(cells, column))
    if predict == "number" or (numeric and predict is None):
        found = fields.reals(cells, column, "number", ", or set predict: class")
    elif fields.infer_type(cells, column) == "boolean":
        found = fields.reals(cells, column, "boolean")
    elif numeric and not np.isnan(values.numbers(cells, column)[~column.missing]).any():
        found = fields.reals(cells, column, "number")
    else:
        found = np.empty(len(column.values))
        found[column.codes] = column.categories().codes
        found[_unlabelled(cells, column)] = np.nan
    targets = labels.per_example(column, found[column.codes])
    if predict == "number" or (numeric and predict is None and targets.nunique() > 2):
        return targets, None
    spellings = pd.DataFrame({"text": column.values, "rows": -column.counts}).sort_values(["rows", "text"]).text
    names = {}
    for code, text in zip(spellings.index[::-1], spellings[::-1], strict=True):  # the commonest spelling comes last
        names[found[code]] = f"{found[code]:.15g}" if numeric and predict is None else text
    return targets, names


def _unlabelled(cells: Cells, column: Column) -> np.ndarray:
    """Which values of a column of classes stand for no class."""
    absent = column.missing & ~column.values.str.lower().isin(NOTHINGS).to_numpy()
    if column.values[~absent].str.fullmatch(r"[A-Z]{1,5}|[A-Z][a-z]").any():  # codes, such as EU or Mg
        doubtful = column.values.str.fullmatch("NA|Na").to_numpy()
        cells.refuse(column, doubtful, "may be a class or a missing value; rename the class, or leave the cell empty")
    return absent


def coded(
    labels: Labels, name: str, targets: np.ndarray, names: dict[float, str] | None
) -> tuple[np.ndarray, Kind, tuple[str, ...]]:
    """Targets as a Dataset holds them, their kind, and the classes."""
    distinct, codes = np.unique(targets, return_inverse=True)
    if len(distinct) < 2:
        labels.cells.fail(f'"{name}" is the same for every example, so there is nothing to learn')
    if names is None:
        return targets, "integer" if (targets == targets.round()).all() else "real", ()
    if len(distinct) > min(MOST_CLASSES, len(targets) // 2):
        labels.cells.fail(
            f'"{name}" has {len(distinct):,} classes for {len(targets):,} examples; '
            f"the limit is {MOST_CLASSES:,}, and one class for every two examples"
        )
    return codes.astype(np.float64), "classes", tuple(names[value] for value in distinct)
