"""Read the values that belong to a whole example and are not inputs: its target, group and split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data import Kind
from trainables.readers import fields, values
from trainables.readers.text_table import FILE, Column, TextTable

TRUTHS = values.TRUTH | {"0": 0.0, "1": 1.0}
MOST_CLASSES = 1000
VALID_CLASS_NAMES = ("none", "nat", "-", "--", ".")  # these mean missing among numbers, but can name a class


@dataclass(frozen=True)
class Labels:
    """A table that holds values for whole examples: either the data itself or the `targets` file."""

    table: TextTable
    names: Column  # the name of each row's example
    key: str = ""  # the column that joins the `targets` file to the data

    def per_example(self, column: Column, row_values: np.ndarray) -> pd.Series:
        """Return each example's value, indexed by its name. Fail if an example has two different values.

        `row_values` has one float per row. Examples whose rows are all NaN are left out.
        """
        rows = np.flatnonzero(~np.isnan(row_values))
        first = np.full(len(self.names.values), -1)
        first[self.names.codes[rows[::-1]]] = rows[::-1]
        clashing = rows[row_values[rows] != row_values[first[self.names.codes[rows]]]]
        if len(clashing):
            pair = (first[self.names.codes[clashing[0]]], clashing[0])
            both = ", ".join(f"{column.text(row)} in {self.table.where(row)}" for row in pair)
            owner, kind = self.names.text(clashing[0]), self.names.name if self.names.name == FILE else "example"
            self.table.fail(f'{kind} {owner} has two values of "{column.name}" ({both}); it needs one')
        return pd.Series(row_values[first[first >= 0]], self.names.values[first >= 0])

    def of_examples(self, names: pd.Series) -> "Labels":
        """Return the rows of these examples alone."""
        others = ~self.names.values.isin(names).to_numpy()[self.names.codes]
        return Labels(self.table.without(others), self.names.take(np.flatnonzero(~others)), self.key)

    def texts(self, column: Column) -> pd.Series:
        """Return each example's text in this column, indexed by the example's name."""
        codes = self.per_example(column, np.where(column.blank, np.nan, column.codes))
        return pd.Series(column.values.to_numpy()[codes.astype(int)], codes.index, str)


def read(
    labels: Labels, name: str, predict: str | None, as_written: bool
) -> tuple[pd.Series, dict[float, str] | None, list[str]]:
    """Return the examples' targets, the class name of each target value (None for numbers), and notes.

    Different texts are different classes, with two exceptions: spellings of one boolean word and, unless `as_written`,
    whole numbers such as 1 and 1.0.
    """
    table, column = labels.table, labels.table[name]
    numbers = values.numbers(table, column)
    numeric = column.share(~np.isnan(numbers)) > 0.5
    if predict == "number" or (numeric and predict is None):
        targets = labels.per_example(
            column, fields.reals(table, column, "number", ", or set predict: class")[column.codes]
        )
        if predict == "number" or targets.nunique() > 2:
            return targets, None, []
    words = values.truth_words(column)
    all_numbers, all_words = (not np.asarray(pd.isna(found))[~column.missing].any() for found in (numbers, words))
    absent = column.missing if all_numbers or all_words else _missing_labels(table, column)
    texts = words if all_words else column.values
    if all_numbers and not as_written:
        texts = texts.str.replace(r"^(-?\d+)[.,]0+$", r"\1", regex=True)
    spellings = pd.DataFrame({"text": column.values, "class": texts, "rows": column.counts})[~absent]
    spellings["order"] = numbers[~absent] if all_numbers else _alphabetical_ranks(texts[~absent])
    classes = spellings.sort_values(["order", "class", "rows", "text"], ascending=[True, True, False, True])
    classes = classes.drop_duplicates("class").reset_index(drop=True)  # keep each class's commonest spelling
    _refuse_ambiguous_classes(table, name, classes, settled=all_words or (all_numbers and as_written))
    found = np.where(absent, np.nan, pd.Index(classes["class"]).get_indexer(pd.Index(texts)))
    others = ", ".join(f'"{text}"' for text in spellings.text[~spellings.text.isin(classes.text)])
    notes = [f'"{name}" also has {others}, taken as other spellings of its classes'] if others else []
    return labels.per_example(column, found[column.codes]), dict(enumerate(classes.text)), notes


def _alphabetical_ranks(texts: pd.Series) -> np.ndarray:
    """Return each text's rank in alphabetical order, ignoring case except in short symbols."""
    return Column("", np.arange(len(texts)), texts).categories().codes


def _refuse_ambiguous_classes(table: TextTable, name: str, classes: pd.DataFrame, settled: bool) -> None:
    """Unless `settled`, fail if two labels may be one class: Cat and cat, 3.1 and 3.10, or 1 and true."""
    variants, truths = classes.text[classes.order.duplicated(keep=False)], classes.text.str.lower().map(TRUTHS)
    if truths.notna().all() and classes.text.str.isdigit().any():
        variants = classes.text[truths.duplicated(keep=False)]
    if len(variants) and not settled:
        advice = "set predict: class" if classes.text.str.contains(r"\d").all() else "rename one"
        pair = " and ".join(f'"{text}"' for text in variants[:2])
        table.fail(f'"{name}" has {pair}; spell them alike if they are one class, and otherwise {advice}')


def _missing_labels(table: TextTable, column: Column) -> np.ndarray:
    """Return a mask of the distinct values that mean "no class" in a column of classes."""
    absent = column.missing & ~column.values.str.lower().isin(VALID_CLASS_NAMES).to_numpy()
    if column.values[~absent].str.fullmatch(r"[A-Z]{1,5}|[A-Z][a-z]").any():  # codes, such as EU or Mg
        doubtful = column.values.str.fullmatch("NA|Na").to_numpy()
        table.refuse(column, doubtful, "may be a class or a missing value; rename the class, or leave the cell empty")
    return absent


def encode(
    labels: Labels, name: str, targets: np.ndarray, names: dict[float, str] | None
) -> tuple[np.ndarray, Kind, tuple[str, ...]]:
    """Return the targets as a Dataset holds them, their kind, and the class names."""
    distinct, codes = np.unique(targets, return_inverse=True)
    if len(distinct) < 2:
        labels.table.fail(
            f'"{name}" is {"the same" if len(distinct) else "empty"} for every example, so there is nothing to learn'
        )
    if names is None:
        return targets, "integer" if (targets == targets.round()).all() else "real", ()
    if len(distinct) > min(MOST_CLASSES, len(targets) // 2):
        labels.table.fail(
            f'"{name}" has {len(distinct):,} classes for {len(targets):,} examples; '
            f"the limit is {MOST_CLASSES:,}, and one class for every two examples"
        )
    return codes.astype(np.float64), "classes", tuple(names[value] for value in distinct)
