"""From cells to sets, by a schema."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data import Sets
from trainables.data.canonical import canonical
from trainables.data.schema import PERIODS, Field, Layout, Schema
from trainables.errors import unknown
from trainables.readers import fields
from trainables.readers.text_table import RECORD, Column, TextTable, spelling


@dataclass(frozen=True)
class Grouping:
    names: Column  # of the examples, which are numbered by its codes
    members: np.ndarray  # each row's member set, numbered in the order of the examples

    @classmethod
    def of(cls, cells: TextTable, layout: Layout) -> "Grouping":
        """Rows without a value of `member` form one member set of their example."""
        names, member = cells[cells.example_name(layout)].identifiers(), cells.member_name(layout)
        if member is None:
            return cls(names, names.codes)
        within = cells[member].identifiers()
        return cls(names, pd.factorize(names.codes * np.int64(len(within.values)) + within.codes, sort=True)[0])

    @property
    def examples(self) -> np.ndarray:
        return self.names.codes


def encode(
    cells: TextTable, grouping: Grouping, schema: Schema, ordered: bool = False, new: bool = True
) -> tuple[Sets, list[str]]:
    """The sets in canonical order, and what in them is unlike the schema. An unseen category is -1, and a gap NaN.

    Unless the cells are `new`, the schema was made from them.
    """
    order, notes = grouping.members.argsort(kind="stable"), []
    tokens, reals = [], []  # of each column: its distinct values, and its codes
    for field in schema.fields:
        column = cells.find(field.name)
        if column is None:
            if not (cells.unit == RECORD and field.gaps):  # records leave out what they lack
                nearest = unknown("column", field.name, (column.name for column in cells.columns.values()), "it has")
                cells.fail(f'the model needs a column "{field.name}": {nearest.partition("; ")[2]}')
            notes.append(f'no record has a field "{field.name}"')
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
            found = fields.reals(cells, column, field.type, known=field.notation if new else None)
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
    """A spreadsheet makes 2134 of 02134, and pandas 7.0 of 7. A new spelling counts if it can mean only one value."""
    known = pd.Series(field.categories, dtype=str)
    codes = pd.Index(known).get_indexer(pd.Index(texts))
    if (codes >= 0).all():
        return codes
    plain, wanted = (
        pd.to_numeric(spelling(side), errors="coerce").where(side.str.len() < 16) for side in (known, texts)
    )
    plain = plain.dropna().drop_duplicates(keep=False)
    return np.where(codes < 0, wanted.map(pd.Series(plain.index, plain)).fillna(-1), codes).astype(np.int64)


def _calendar(days: np.ndarray) -> list[np.ndarray]:
    """Rounded, so that machines agree on them."""
    angles = [2 * np.pi * (days % period) / period for period in PERIODS]
    return [values.round(7) + 0.0 for values in (days, *np.sin(angles), *np.cos(angles))]
