"""A table as text, whatever file it came from, with errors that name the file, row and column."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trainables.errors import InputError, unknown
from trainables.tables.schema import Dialect, key

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 20_000_000, 5_000, 200_000_000
MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "-", "--", "?", ".", "#n/a", "<na>", "\\n")
LIKE_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
FILE, FOLDER, RECORD, MEMBER = "file", "folder", "record", "\0member"  # columns that a reader adds


def number_as_text(text: str) -> str:
    """For a number that was stored as one: 1.234 becomes 1.2340, in which no reader sees a thousands separator."""
    return text + "0" if re.fullmatch(LIKE_THOUSANDS, text) else text


def left_out(count: int, first: str, reason: str) -> str:
    return f"{count:,} rows left out (first: {first}): {reason}" if count > 1 else f"{first} left out: {reason}"


def require_size(source: object, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{source}: too large; the limits are {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
        )


@dataclass(frozen=True)
class Column:
    """Row i holds values[codes[i]], so that each distinct text is parsed once."""

    name: str
    codes: np.ndarray
    values: pd.Series

    @classmethod
    def of(cls, name: str, texts: pa.ChunkedArray) -> "Column":
        coded = texts.fill_null("").cast(pa.large_string()).combine_chunks().dictionary_encode()
        raw = cls(name, coded.indices.to_numpy(), pd.Series(coded.dictionary, dtype=str))
        clean = raw.values.str.strip()
        if not clean.str.isascii().all():
            clean = clean.str.normalize("NFC")
        return raw if clean.equals(raw.values) else raw.renamed(clean)

    @classmethod
    def constant(cls, name: str, text: str, rows: int) -> "Column":
        return cls(name, np.zeros(rows, np.int32), pd.Series([text], dtype=str))

    @cached_property
    def parsed(self) -> dict[str, Any]:
        """For readers to keep what they have made of the values."""
        return {}

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows that hold each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def missing(self) -> np.ndarray:
        """Which values stand for no value, where a number, a date or a truth value belongs."""
        return self.values.str.lower().isin(MISSING).to_numpy()

    @property
    def blank(self) -> np.ndarray:
        """Which rows are empty."""
        return (self.values == "").to_numpy()[self.codes]

    def mostly(self, found: np.ndarray) -> bool:
        """Whether a reading, with a float or NaN for each value, makes sense of most rows that have one."""
        present = self.counts * ~self.missing
        return bool(2 * present[~np.isnan(found)].sum() > present.sum())

    def rows_have(self, values: np.ndarray) -> str:
        """The start of a sentence on the rows that hold a mask of values."""
        count = self.counts[values].sum()
        return "1 row has" if count == 1 else f"{count:,} rows have"

    def text(self, row: int) -> str:
        return self.values.iloc[self.codes[row]]

    def renamed(self, values: pd.Series) -> "Column":
        """With a new text for each value. Equal texts merge, and they are sorted."""
        codes, distinct = values.factorize(sort=True)
        return Column(self.name, codes.astype(np.int32)[self.codes], pd.Series(distinct, dtype=str))

    def take(self, rows: np.ndarray) -> "Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return Column(self.name, (used.cumsum(dtype=np.int32) - 1)[codes], self.values[used].reset_index(drop=True))

    def identifiers(self) -> "Column":
        """007 and 7 differ. 7.0 is 7 as a program writes it once the column has a gap."""
        return self.renamed(self.values.str.replace(r"^(-?\d+)[.,]0$", r"\1", regex=True))

    def categories(self) -> "Column":
        """Case is ignored except in short symbols, where it may be all that tells Co from CO."""
        column = self.identifiers()
        text = column.values if column.values.str.isascii().all() else column.values.str.normalize("NFKC")
        lower = text.str.lower()
        return column.renamed(lower.where((lower.str.len() > 2) | (lower == "no"), text))


@dataclass(frozen=True)
class Cells:
    source: str
    columns: dict[str, Column]  # by key
    places: np.ndarray  # each row's number, as a spreadsheet shows it
    dialect: Dialect
    unit: str = "row"  # what `places` count
    separator: str = ""  # of a text file
    folder: bool = False  # the rows come from many files
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    @classmethod
    def of(cls, source: object, table: pa.Table, places: np.ndarray, dialect: Dialect, unit: str = "row") -> "Cells":
        require_size(source, table.num_rows, table.num_columns)
        columns: dict[str, Column] = {}
        for name, values in zip(table.column_names, table.columns, strict=True):
            column = Column.of(name.strip(), _as_text(source, name, values))
            if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
                texts = column.values  # number_as_text, on all at once
                column = replace(column, values=texts.mask(texts.str.fullmatch(LIKE_THOUSANDS), texts + "0"))
            if key(name) or not column.blank.all():
                if key(name) in columns:
                    raise InputError(f'{source}: two columns are named "{column.name}"; rename one')
                columns[key(name)] = column
        if not (table.num_rows and columns):
            raise InputError(f"{source}: it has no rows of data")
        return cls(str(source), columns, places, dialect, unit)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: object) -> Column:
        found = self.find(name)
        if found is None:
            self.fail(unknown("column", name, (c.name for c in self.columns.values() if c.name != MEMBER), "it has"))
        return found

    def find(self, name: object) -> Column | None:
        return self.columns.get(key(name))

    def where(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}" + (f" of {self[FILE].text(row)}" if self.folder else "")

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.source}: {problem}")

    def refuse(self, column: Column, wrong: np.ndarray, problem: str) -> None:
        """Fail at the first row, if any, whose value is marked `wrong`."""
        if wrong.any():
            row = int(wrong[column.codes].argmax())
            self.fail(f'{self.where(row)}, column "{column.name}": "{column.text(row)[:60]}" {problem}')

    def without(self, rows: np.ndarray, reason: str = "") -> "Cells":
        """Leave out the rows of a mask, and note the reason if there is one."""
        if not rows.any():
            return self
        if rows.all():
            self.fail(f"every row is left out: {reason}" if reason else "it has no rows of data")
        kept, note = np.flatnonzero(~rows), left_out(int(rows.sum()), self.where(int(rows.argmax())), reason)
        columns = {name: column.take(kept) for name, column in self.columns.items()}
        notes = [*self.notes, note] if reason else self.notes
        return replace(self, columns=columns, places=self.places[kept], notes=notes)


def _as_text(source: object, name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return pc.cast(values, pa.large_string())
    except pa.ArrowException as error:
        raise InputError(f'{source}: column "{name}" holds {values.type}, which is no number, date or text') from error
