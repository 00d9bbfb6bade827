"""From cells to sets, by a schema."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.canonical import canonical
from trainables.data import Sets
from trainables.tables import fields
from trainables.tables.cells import RECORD, Cells, Column
from trainables.tables.schema import PERIODS, Field, Layout, Schema
from trainables.tables.sources import example_name, member_name


@dataclass(frozen=True)
class Grouping:
    names: Column  # of the examples, which are numbered by its codes
    members: np.ndarray  # each row's member set, numbered in the order of the examples

    @classmethod
    def of(cls, cells: Cells, layout: Layout) -> "Grouping":
        """Rows without a value of `member` form one member set of their example."""
        names, member = cells[example_name(cells, layout)].identifiers(), member_name(cells, layout)
        if member is None:
            return cls(names, names.codes)
        within = cells[member].identifiers()
        return cls(names, pd.factorize(names.codes * np.int64(len(within.values)) + within.codes, sort=True)[0])

    @property
    def examples(self) -> np.ndarray:
        return self.names.codes


def encode(cells: Cells, grouping: Grouping, schema: Schema, ordered: bool = False) -> tuple[Sets, list[str]]:
    """The sets in canonical order, and what in them is unlike the schema. An unseen category is -1, and a gap NaN."""
    order, notes = grouping.members.argsort(kind="stable"), []
    tokens, reals = [], []  # of each column: its distinct values, and its codes
    for field in schema.fields:
        column = cells.find(field.name)
        if column is None:
            if not (cells.unit == RECORD and field.gaps):  # records leave out what they lack
                cells.fail(f'the model needs a column "{field.name}"; add it, or rename the one that holds it')
            column = Column.constant(field.name, "", len(cells))
        if field.type == "category":
            column = column.categories()
            found = _codes(field, column.values)
            tokens.append((found, column.codes))
            if (unseen := found < 0).any():
                such = f'such as "{column.values[unseen].iloc[0][:60]}"'
                notes.append(f'{column.rows_have(unseen)} a value of "{field.name}" that the study never saw, {such}')
        elif field.type == "token":
            found = fields.reals(cells, column, "number")
            cells.refuse(column, found != found.round(), "is not a whole number")
            tokens.append((found, column.codes))
        else:
            found = fields.reals(cells, column, field.type, known=field.notation)
            notes += fields.compare(cells, column, field, found)
            reals += [(values, column.codes) for values in (_calendar(found) if field.type == "date" else [found])]

    def matrix(columns: list[tuple[np.ndarray, np.ndarray]], dtype: type) -> np.ndarray:
        result: np.ndarray = np.empty((len(columns), len(order)), dtype)
        for row, (values, codes) in zip(result, columns, strict=True):
            row[:] = values[codes[order]]
        return result.T

    sizes = np.bincount(grouping.members)
    counts = np.bincount(grouping.examples[order[sizes.cumsum() - 1]])
    sets = Sets.of(sizes, counts, matrix(tokens, np.int64), matrix(reals, np.float64), ordered=ordered)
    return canonical(sets), notes


def _codes(field: Field, texts: pd.Series) -> np.ndarray:
    """A spreadsheet makes 2134 of 02134. It is taken for that, if for nothing else."""
    known = pd.Index(field.categories, dtype=str)
    codes = known.get_indexer(pd.Index(texts))
    bare = pd.Series(np.arange(len(known)), known.str.replace(r"^0+(\d+)$", r"\1", regex=True))
    bare = bare[~bare.index.duplicated(keep=False)]
    return np.where(codes < 0, bare.reindex(texts).fillna(-1), codes).astype(np.int64)


def _calendar(days: np.ndarray) -> list[np.ndarray]:
    """Rounded, so that machines agree on them."""
    angles = [2 * np.pi * (days % period) / period for period in PERIODS]
    return [values.round(7) + 0.0 for values in (days, *np.sin(angles), *np.cos(angles))]
