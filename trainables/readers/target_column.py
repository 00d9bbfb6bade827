"""What belongs to a whole example and is no input: its target, group and split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data import Kind
from trainables.readers import fields, values
from trainables.readers.text_table import FILE, Column, TextTable

_TRUTHS = values.TRUTH | {"0": 0.0, "1": 1.0}
MOST_CLASSES = 1000
NOTHINGS = ("none", "nat", "-", "--", ".")  # missing among numbers, but fair names for a class


@dataclass(frozen=True)
class Labels:
    """The rows that say something of whole examples: the data's own, or those of a second file."""

    cells: TextTable
    names: Column  # of the examples
    key: str = ""  # the column of a second file that joins it to the data

    def per_example(self, column: Column, found: np.ndarray) -> pd.Series:
        """By name, each example's one value among `found`, a float per row; examples with only NaN are left out."""
        rows = np.flatnonzero(~np.isnan(found))
        first = np.full(len(self.names.values), -1)
        first[self.names.codes[rows[::-1]]] = rows[::-1]
        clashing = rows[found[rows] != found[first[self.names.codes[rows]]]]
        if len(clashing):
            pair = (first[self.names.codes[clashing[0]]], clashing[0])
            both = ", ".join(f"{column.text(row)} in {self.cells.where(row)}" for row in pair)
            owner, kind = self.names.text(clashing[0]), self.names.name if self.names.name == FILE else "example"
            self.cells.fail(f'{kind} {owner} has two values of "{column.name}" ({both}); it needs one')
        return pd.Series(found[first[first >= 0]], self.names.values[first >= 0])

    def texts(self, column: Column) -> pd.Series:
        """By name, each example's one text."""
        codes = self.per_example(column, np.where(column.blank, np.nan, column.codes))
        return pd.Series(column.values.to_numpy()[codes.astype(int)], codes.index, str)


def read(
    labels: Labels, name: str, predict: str | None, as_written: bool
) -> tuple[pd.Series, dict[float, str] | None, list[str]]:
    """The examples' targets, the name of each value if they are classes, and notes.

    Different texts are different classes. The exceptions are spellings of one truth word and, unless `as_written`,
    1 and 1.0.
    """
    cells, column = labels.cells, labels.cells[name]
    numbers = values.numbers(cells, column)
    numeric = column.share(~np.isnan(numbers)) > 0.5
    if predict == "number" or (numeric and predict is None):
        targets = labels.per_example(
            column, fields.reals(cells, column, "number", ", or set predict: class")[column.codes]
        )
        if predict == "number" or targets.nunique() > 2:
            return targets, None, []
    words = values.truth_words(column)
    all_numbers, all_words = (not np.asarray(pd.isna(found))[~column.missing].any() for found in (numbers, words))
    absent = column.missing if all_numbers or all_words else _unlabelled(cells, column)
    texts = words if all_words else column.values
    if all_numbers and not as_written:
        texts = texts.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    spellings = pd.DataFrame({"text": column.values, "class": texts, "rows": column.counts})[~absent]
    spellings["order"] = numbers[~absent] if all_numbers else _order(texts[~absent])
    classes = spellings.sort_values(["order", "class", "rows", "text"], ascending=[True, True, False, True])
    classes = classes.drop_duplicates("class").reset_index(drop=True)  # each by its commonest spelling
    _refuse_doubtful(cells, name, classes, settled=all_words or (all_numbers and as_written))
    found = np.where(absent, np.nan, pd.Index(classes["class"]).get_indexer(pd.Index(texts)))
    others = ", ".join(f'"{text}"' for text in spellings.text[~spellings.text.isin(classes.text)])
    notes = [f'"{name}" also has {others}, taken as other spellings of its classes'] if others else []
    return labels.per_example(column, found[column.codes]), dict(enumerate(classes.text)), notes


def _order(texts: pd.Series) -> np.ndarray:
    """Alphabetical, whatever the case of a word."""
    return Column("", np.arange(len(texts)), texts).categories().codes


def _refuse_doubtful(cells: TextTable, name: str, classes: pd.DataFrame, settled: bool) -> None:
    """Two labels may be one class that is spelled in two ways: Cat and cat, 3.1 and 3.10, or 1 and true."""
    twins, truths = classes.text[classes.order.duplicated(keep=False)], classes.text.str.lower().map(_TRUTHS)
    if truths.notna().all() and classes.text.str.isdigit().any():
        twins = classes.text[truths.duplicated(keep=False)]
    if len(twins) and not settled:
        apart = "set predict: class" if classes.text.str.contains(r"\d").all() else "rename one"
        pair = " and ".join(f'"{text}"' for text in twins[:2])
        cells.fail(f'"{name}" has {pair}; spell them alike if they are one class, and otherwise {apart}')


def _unlabelled(cells: TextTable, column: Column) -> np.ndarray:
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
