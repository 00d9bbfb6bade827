"""Find a table's groups and splits. The splits come from a column if the options name one, and are drawn otherwise."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from trainables.data import Split, splits
from trainables.errors import InputError
from trainables.readers.options import MOST_FOLDS, TableOptions
from trainables.readers.target_column import Labels

SMALL_DATA, DEFAULT_FOLDS = 1000, 5  # with fewer than SMALL_DATA examples, the default is cross-validation
LEAST_PATIENTS = 10
_PATIENTS = re.compile(r"(bcr )?(case|patient|subject|donor|participant) ?(id|barcode|name|number|no)?")


def patients_column(options: TableOptions, files: list[Labels], examples: pd.Index) -> str | None:
    """Return a column that the task does not use, although it names patients of whom some have several examples."""
    if options.group is not None:
        return None
    for labels in files:
        for column in (c for name, c in labels.table.columns.items() if _PATIENTS.fullmatch(name)):
            with suppress(InputError):  # It is no column of whole examples.
                names = labels.texts(column).reindex(examples).dropna()
                if LEAST_PATIENTS <= names.nunique() < len(names):
                    return column.name
    return None


@dataclass
class Division:
    """Divides a table's examples into groups and splits, and collects notes on how it did so."""

    options: TableOptions
    files: list[Labels]  # searched in this order for the group, split and folds columns
    examples: pd.Index
    notes: list[str] = field(default_factory=list)

    @cached_property
    def group_names(self) -> pd.Series:
        """The name of each example's group, or NaN if it has none."""
        if self.options.group is None:
            return pd.Series(index=self.examples, dtype=str)
        labels = self._file_with(self.options.group)
        if pair := labels.table[self.options.group].alike():
            self.notes.append(f"the groups {pair} differ only in spelling, and are kept apart")
        return labels.texts(labels.table[self.options.group]).reindex(self.examples)

    @cached_property
    def groups(self) -> np.ndarray:
        """A group number for each example. An example without a group gets a number of its own."""
        own, codes = np.arange(len(self.examples)), self.group_names.factorize(sort=True)[0]
        return own if self.options.group is None else np.where(codes < 0, -1 - own, codes)

    def splits(self, targets: np.ndarray, rng: np.random.Generator) -> tuple[Split, ...]:
        """Return one split per fold, or a single split without cross-validation."""
        options = self.options
        if options.split is not None:
            return (splits.given(self._roles(), targets, self.groups, rng),)
        if isinstance(options.folds, str):
            return splits.given_folds(self._folds(), targets, self.groups, rng)
        count = options.folds or (DEFAULT_FOLDS if len(targets) < SMALL_DATA else 1)
        if count > 1:
            return splits.folds(targets, self.groups, count, rng)
        return (splits.one_split(targets, self.groups, rng),)

    def names_validation(self) -> bool:
        """Return whether the `split` column marks any example for validation."""
        return self.options.split is not None and splits.VALIDATION in self._roles()

    def _roles(self) -> np.ndarray:
        """Return TRAIN, VALIDATION or TEST for each example, as the `split` column says."""
        labels = self._file_with(self.options.split)
        column = labels.table[self.options.split]
        role_of_value = column.values.str.lower().map(splits.NAMES).to_numpy(np.float64)
        labels.table.refuse(
            column, np.isnan(role_of_value) & (column.values != "").to_numpy(), "is not train, validation or test"
        )
        roles = self._check_assignment(labels, column.name, labels.per_example(column, role_of_value[column.codes]))
        if not {splits.TRAIN, splits.TEST} <= set(roles):
            labels.table.fail(f'"{column.name}" must mark some examples train and some test')
        return roles.to_numpy()

    def _folds(self) -> np.ndarray:
        """Return the number of each example's test fold, as the `folds` column says."""
        labels = self._file_with(self.options.folds)
        column = labels.table[self.options.folds]
        if pair := column.alike():
            labels.table.fail(f'"{column.name}" has {pair}; spell them alike if they are one fold')
        labels.table.refuse(column, column.missing & (column.values != "").to_numpy(), "names no fold")
        given = self._check_assignment(labels, column.name, labels.texts(column))
        names = sorted(set(given), key=lambda name: (len(name), name))  # so that 9 comes before 10
        if not 2 <= len(names) <= MOST_FOLDS:
            labels.table.fail(f'"{column.name}" names {len(names):,} folds; there must be 2 to {MOST_FOLDS}')
        self.notes.append(f'the folds, counted from 0, are those of "{column.name}": {", ".join(names)}')
        return pd.Index(names).get_indexer(pd.Index(given))

    def _check_assignment(self, labels: Labels, name: str, parts: pd.Series) -> pd.Series:
        """Return `parts` in the order of the examples. Fail if an example has no part or a group is in several."""
        parts = parts.reindex(self.examples)
        if parts.isna().any():
            labels.table.fail(f'example {parts.isna().idxmax()} has no value of "{name}"')
        straddling = parts.groupby(self.groups).transform("nunique") > 1
        if straddling.any():
            labels.table.fail(
                f'the "{self.options.group}" of example {straddling.idxmax()} is on both sides of "{name}"'
            )
        return parts

    def _file_with(self, name: object) -> Labels:
        """Return the first file that has this column, or the first file if none has it."""
        return next((labels for labels in self.files if labels.table.find(name)), self.files[0])
