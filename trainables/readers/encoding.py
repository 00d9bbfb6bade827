"""Encode a TextTable as Sets, following a schema."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainables.data import Sets
from trainables.data.canonical import canonical
from trainables.data.origins import Origins
from trainables.data.schema import PERIODS, Field, Layout, Schema
from trainables.errors import unknown
from trainables.readers import fields
from trainables.readers.arrays.bags import Bags
from trainables.readers.text_table import RECORD, Column, TextTable, normalize_spelling


@dataclass(frozen=True)
class Grouping:
    """The example and the member set that each row belongs to."""

    names: Column  # the examples' names; its codes number the examples
    members: np.ndarray  # each row's member set, numbered in the order of the examples

    @classmethod
    def of(cls, table: TextTable, layout: Layout) -> "Grouping":
        """Group a table's rows. The rows of an example that have no value of `member` form one member set."""
        names, member = table[table.example_name(layout)].identifiers(), table.member_name(layout)
        if member is None:
            return cls(names, names.codes)
        within = table[member].identifiers()
        return cls(names, pd.factorize(names.codes * np.int64(len(within.values)) + within.codes, sort=True)[0])

    @property
    def examples(self) -> np.ndarray:
        """Each row's example number."""
        return self.names.codes


def encode(
    table: TextTable,
    grouping: Grouping,
    schema: Schema,
    ordered: bool = False,
    new: bool = True,
    bags: Bags | None = None,
) -> tuple[Sets, Origins, list[str]]:
    """Return the sets in canonical order, their elements' origins, and notes on how the data differs from the schema.

    An unseen category becomes -1 and a missing value NaN. Pass `new=False` if the schema was made from this table.
    With `bags`, each row of the table stands for a whole bag.
    """
    order, notes = grouping.members.argsort(kind="stable"), []
    tokens, reals = [], []  # one (distinct values, row codes) pair per output column
    for field in schema.fields:
        column = table.find(field.name)
        if column is None:
            if not (table.unit == RECORD and field.gaps):  # a record may simply omit a missing field
                nearest = unknown("column", field.name, (column.name for column in table.columns.values()), "it has")
                table.fail(f'the model needs a column "{field.name}": {nearest.partition("; ")[2]}')
            notes.append(f'no record has a field "{field.name}"')
            column = Column.constant(field.name, "", len(table))
        if field.type == "category":
            column = column.categories()
            parsed = _category_codes(field, column.values)
            tokens.append((parsed, column.codes))
            if (unseen := parsed < 0).any():
                such_as = f'such as "{column.values[unseen].iloc[0][:60]}"'
                notes.append(
                    f'{column.rows_have(unseen)} a value of "{field.name}" that the study never saw, {such_as}'
                )
        elif field.type == "token":
            parsed = fields.reals(table, column, "number")
            table.refuse(column, parsed != parsed.round(), "is not a whole number")
            tokens.append((parsed, column.codes))
        else:
            parsed = fields.reals(table, column, field.type, known=field.notation if new else None)
            notes += fields.compare(table, column, field, parsed)
            features = _date_features(parsed) if field.type == "date" else [parsed]
            reals += [(values, column.codes) for values in features]

    def matrix(columns: list[tuple[np.ndarray, np.ndarray]], dtype: type) -> np.ndarray:
        result: np.ndarray = np.empty((len(columns), len(order)), dtype)
        for row, (values, codes) in zip(result, columns, strict=True):
            row[:] = values[codes[order]]
        return result.T

    sizes = np.bincount(grouping.members)
    counts = np.bincount(grouping.examples[order[sizes.cumsum() - 1]])
    sets = Sets.of(sizes, counts, matrix(tokens, np.int64), matrix(reals, np.float64), ordered=ordered)
    if bags:
        return *bags.as_sets(sets, order), notes
    sets, sorted_from = canonical(sets)
    return sets, _origins(table, schema.layout, order[sorted_from]), notes


def _origins(table: TextTable, layout: Layout, rows: np.ndarray) -> Origins:
    """New data may lack the coordinates, which only a heat map needs."""
    (files, file), coordinates = table.files(), None
    if layout.coordinates and all(map(table.find, layout.coordinates)):
        columns = (table[name] for name in layout.coordinates)
        coordinates = np.column_stack([fields.reals(table, c, "number")[c.codes[rows]] for c in columns])
    return Origins(files, file[rows], table.rows[rows].astype(np.int32), coordinates, rows.astype(np.int32))


def _category_codes(field: Field, texts: pd.Series) -> np.ndarray:
    """Return each text's index among the field's categories, or -1.

    A spreadsheet turns 02134 into 2134, and pandas turns 7 into 7.0. So a new spelling of a number is accepted if it
    matches exactly one category.
    """
    known = pd.Series(field.categories, dtype=str)
    codes = pd.Index(known).get_indexer(pd.Index(texts))
    if (codes >= 0).all():
        return codes
    known_numbers, new_numbers = (
        pd.to_numeric(normalize_spelling(side), errors="coerce").where(side.str.len() < 16) for side in (known, texts)
    )
    known_numbers = known_numbers.dropna().drop_duplicates(keep=False)
    by_number = new_numbers.map(pd.Series(known_numbers.index, known_numbers)).fillna(-1)
    return np.where(codes < 0, by_number, codes).astype(np.int64)


def _date_features(days: np.ndarray) -> list[np.ndarray]:
    """Return the days, and their sine and cosine for each period. They are rounded so that machines agree on them."""
    angles = [2 * np.pi * (days % period) / period for period in PERIODS]
    return [values.round(7) + 0.0 for values in (days, *np.sin(angles), *np.cos(angles))]
