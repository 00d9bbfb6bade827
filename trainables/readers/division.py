"""A table's groups, and its splits: those that its columns give, or else new ones."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from trainables.data import Split, splits
from trainables.readers.options import MOST_FOLDS, TableOptions
from trainables.readers.target_column import Labels

SMALL_DATA, DEFAULT_FOLDS = 1000, 5  # fewer examples than the first are cross-validated


@dataclass
class Division:
    options: TableOptions
    files: list[Labels]  # a column is looked for in each in turn
    examples: pd.Index
    notes: list[str] = field(default_factory=list)

    @cached_property
    def group_names(self) -> pd.Series:
        """Missing where an example has no group."""
        if self.options.group is None:
            return pd.Series(index=self.examples, dtype=str)
        labels = self._holder(self.options.group)
        if pair := labels.cells[self.options.group].alike():
            self.notes.append(f"the groups {pair} differ only in spelling, and are kept apart")
        return labels.texts(labels.cells[self.options.group]).reindex(self.examples)

    @cached_property
    def groups(self) -> np.ndarray:
        """An example without a group is its own."""
        alone, codes = np.arange(len(self.examples)), self.group_names.factorize(sort=True)[0]
        return alone if self.options.group is None else np.where(codes < 0, -1 - alone, codes)

    def splits(self, targets: np.ndarray, rng: np.random.Generator) -> tuple[Split, ...]:
        options = self.options
        if options.split is not None:
            return (splits.given(self._roles(), targets, self.groups, rng),)
        if isinstance(options.folds, str):
            return splits.given_folds(self._folds(), targets, self.groups, rng)
        count = options.folds or (DEFAULT_FOLDS if len(targets) < SMALL_DATA else 1)
        return (
            splits.folds(targets, self.groups, count, rng)
            if count > 1
            else (splits.one_split(targets, self.groups, rng),)
        )

    def _roles(self) -> np.ndarray:
        labels = self._holder(self.options.split)
        column = labels.cells[self.options.split]
        meanings = column.values.str.lower().map(splits.NAMES).to_numpy(np.float64)
        labels.cells.refuse(
            column, np.isnan(meanings) & (column.values != "").to_numpy(), "is not train, validation or test"
        )
        roles = self._checked(labels, column.name, labels.per_example(column, meanings[column.codes]))
        if not {splits.TRAIN, splits.TEST} <= set(roles):
            labels.cells.fail(f'"{column.name}" must mark some examples train and some test')
        return roles.to_numpy()

    def _folds(self) -> np.ndarray:
        labels = self._holder(self.options.folds)
        column = labels.cells[self.options.folds]
        if pair := column.alike():
            labels.cells.fail(f'"{column.name}" has {pair}; spell them alike if they are one fold')
        labels.cells.refuse(column, column.missing & (column.values != "").to_numpy(), "names no fold")
        given = self._checked(labels, column.name, labels.texts(column))
        names = sorted(set(given), key=lambda name: (len(name), name))  # so that 9 comes before 10
        if not 2 <= len(names) <= MOST_FOLDS:
            labels.cells.fail(f'"{column.name}" names {len(names):,} folds; there must be 2 to {MOST_FOLDS}')
        self.notes.append(f'the folds, counted from 0, are those of "{column.name}": {", ".join(names)}')
        return pd.Index(names).get_indexer(pd.Index(given))

    def _checked(self, labels: Labels, name: str, parts: pd.Series) -> pd.Series:
        """Each example needs a part, and a group only one."""
        parts = parts.reindex(self.examples)
        if parts.isna().any():
            labels.cells.fail(f'example {parts.isna().idxmax()} has no value of "{name}"')
        torn = parts.groupby(self.groups).transform("nunique") > 1
        if torn.any():
            labels.cells.fail(f'the "{self.options.group}" of example {torn.idxmax()} is on both sides of "{name}"')
        return parts

    def _holder(self, name: object) -> Labels:
        return next((labels for labels in self.files if labels.cells.find(name)), self.files[0])
