"""A table as text, whatever file it came from, with errors that name the file, row and column."""

from collections.abc import Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trainables.data.schema import Dialect, Layout, key
from trainables.errors import InputError, unknown

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 20_000_000, 5_000, 200_000_000
MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "-", "--", "?", ".", "#n/a", "<na>", "\\n")
LIKE_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
FILE, FOLDER, RECORD, MEMBER = "file", "folder", "record", "\0member"  # columns that a reader adds


class NoRows(InputError):
    """A file has no rows of data. In a folder it is left out."""


def spelling(texts: pd.Series) -> pd.Series:
    """What texts have in common that differ only in letter case, leading zeros or a closing .0."""
    return texts.str.normalize("NFKC").str.casefold().str.replace(r"^0*(\d+)(?:[.,]0+)?$", r"\1", regex=True)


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
    stored: bool = False  # it holds numbers that were stored as such, so a point in them is a decimal point
    source: str = ""  # the file that it was joined from

    @classmethod
    def of(
        cls, source: object, name: str, given: pa.Array | pa.ChunkedArray, numbers: Set[str] = frozenset()
    ) -> "Column":
        """`numbers` are the texts that stand for stored numbers, where numbers and texts share a column."""
        try:
            codes, texts = _distinct_texts(given)
        except pa.ArrowException as error:
            raise InputError(f'{source}: column "{name}" cannot be read, as {given.type}: {error}') from error
        stored = pa.types.is_floating(given.type) or pa.types.is_decimal(given.type)
        raw = cls(name.strip(), codes, texts, stored or bool(numbers and texts.isin(numbers).any()))
        clean = texts.str.strip()
        if not clean.str.isascii().all():
            clean = clean.str.normalize("NFC")
        return raw if clean.equals(texts) and texts.is_unique else raw.renamed(clean)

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

    def share(self, values: np.ndarray) -> float:
        """Of the rows that have a value, the share that hold a mask of values."""
        present = self.counts * ~self.missing
        return float(present[values].sum() / max(present.sum(), 1))

    def rows_have(self, values: np.ndarray) -> str:
        """The start of a sentence on the rows that hold a mask of values."""
        count = self.counts[values].sum()
        return "1 row has" if count == 1 else f"{count:,} rows have"

    def text(self, row: int) -> str:
        return self.values.iloc[self.codes[row]]

    def renamed(self, values: pd.Series) -> "Column":
        """With a new text for each value. Equal texts merge, and they are sorted."""
        codes, distinct = values.factorize(sort=True)
        return replace(self, codes=codes.astype(np.int32)[self.codes], values=pd.Series(distinct, dtype=str))

    def take(self, rows: np.ndarray) -> "Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return replace(
            self, codes=(used.cumsum(dtype=np.int32) - 1)[codes], values=self.values[used].reset_index(drop=True)
        )

    def identifiers(self) -> "Column":
        """As they were given, and sorted."""
        return self.renamed(self.values)

    def categories(self) -> "Column":
        """Of an input. Case is ignored except in short symbols, where it may be all that tells Co from CO."""
        text = self.values if self.values.str.isascii().all() else self.values.str.normalize("NFKC")
        lower = text.str.lower()
        return self.renamed(lower.where((lower.str.len() > 2) | (lower == "no"), text))

    def alike(self) -> str:
        """Two values that differ only in spelling; empty if there are none."""
        plain = spelling(self.values)
        twins = self.values[plain == plain[plain.duplicated()].iloc[0]] if not plain.is_unique else []
        return " and ".join(f'"{text[:60]}"' for text in twins[:2])


@dataclass(frozen=True)
class TextTable:
    source: str
    columns: dict[str, Column]  # by key
    places: np.ndarray  # each row's number, as a spreadsheet shows it
    dialect: Dialect
    unit: str = "row"  # what `places` count
    separator: str = ""  # of a text file
    folder: bool = False  # the rows come from many files
    member_is_list: bool = False  # the option `member` named a list in nested records, and not a column
    notes: list[str] = field(default_factory=list)  # what was left out, and why

    @classmethod
    def of(
        cls, source: object, given: list[Column], places: np.ndarray, dialect: Dialect, unit: str = "row"
    ) -> "TextTable":
        require_size(source, len(places), len(given))
        columns: dict[str, Column] = {}
        for column in (column for column in given if key(column.name) or not column.blank.all()):
            if key(column.name) and key(column.name) in columns:
                raise InputError(f'{source}: two columns are named "{column.name}"; rename one')
            columns.setdefault(key(column.name), column)
        if not (len(places) and columns):
            raise NoRows(f"{source}: it has no rows of data")
        return cls(str(source), columns, places, dialect, unit)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: object) -> Column:
        found = self.find(name)
        if found is None:
            self.fail(unknown("column", name, (c.name for c in self.columns.values() if c.name != MEMBER), "it has"))
        return found

    def find(self, name: object) -> Column | None:
        return None if name is None else self.columns.get(key(name))

    def example_name(self, layout: Layout) -> str:
        if not (layout.example or self.folder or self.unit == RECORD):
            self.fail("set example to the column whose equal values make rows one example")
        return layout.example or (FILE if self.folder else RECORD)

    def member_name(self, layout: Layout) -> str | None:
        """None for plain sets."""
        if not self.member_is_list:
            return layout.member
        return MEMBER if layout.element else None

    @property
    def name(self) -> str:
        """For notes, which the report shows to people who have no use for the whole path."""
        return Path(self.source).name

    def source_notes(self) -> list[str]:
        return [f"{self.name}: {note}" for note in self.notes]

    def where(self, row: int) -> str:
        return f"{self.unit} {self.places[row]}" + (f" of {self[FILE].text(row)}" if self.folder else "")

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.source}: {problem}")

    def refuse(self, column: Column, wrong: np.ndarray, problem: str) -> None:
        """Fail at the first row, if any, whose value is marked `wrong`."""
        if wrong.any():
            row = int(wrong[column.codes].argmax())
            place = f"{column.source}: " if column.source else f"{self.source}: {self.where(row)}, "
            raise InputError(f'{place}column "{column.name}": "{column.text(row)[:60]}" {problem}')

    def with_values(self, name: str) -> "TextTable":
        """Without the rows that leave this column empty."""
        return self.without(self[name].blank, f'no value of "{name}"')

    def without(self, rows: np.ndarray, reason: str = "") -> "TextTable":
        """Leave out the rows of a mask, and note the reason if there is one."""
        if not rows.any():
            return self
        if rows.all() and reason:
            self.fail(f"every row is left out: {reason}")
        if rows.all():
            raise NoRows(f"{self.source}: it has no rows of data")
        kept, note = np.flatnonzero(~rows), left_out(int(rows.sum()), self.where(int(rows.argmax())), reason)
        columns = {name: column.take(kept) for name, column in self.columns.items()}
        notes = [*self.notes, note] if reason else self.notes
        return replace(self, columns=columns, places=self.places[kept], notes=notes)


def _distinct_texts(given: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pd.Series]:
    """Each row's code, and the texts. A whole number is written out, also if it was stored as a float."""
    if pa.types.is_floating(given.type):
        given = given.cast(pa.float32()) if pa.types.is_float16(given.type) else given
    elif pa.types.is_dictionary(given.type) and given.type.value_type == pa.string() and not given.null_count:
        given = given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given
        used = np.bincount(given.indices.to_numpy(), minlength=len(given.dictionary)) > 0
        codes = (used.cumsum(dtype=np.int32) - 1)[given.indices.to_numpy()]
        return codes, pd.Series(given.dictionary.filter(used), dtype=str)
    elif not (pa.types.is_integer(given.type) or pa.types.is_temporal(given.type)):
        given = given.cast(pa.large_string())
    coded = (given.combine_chunks() if isinstance(given, pa.ChunkedArray) else given).dictionary_encode("encode")
    distinct, texts = coded.dictionary, coded.dictionary.cast(pa.large_string())
    if pa.types.is_floating(distinct.type):
        whole = pc.and_(pc.equal(distinct, pc.floor(distinct)), pc.less(pc.abs(distinct), 1e18))
        texts = pc.if_else(whole, distinct.cast(pa.int64(), safe=False).cast(pa.large_string()), texts)
        texts = pc.if_else(pc.is_nan(distinct), None, texts)
    elif (
        pa.types.is_timestamp(distinct.type) and pc.any(pc.invert(pc.match_substring_regex(texts, r"^\d{4}-"))).as_py()
    ):
        raise pa.ArrowInvalid("a year does not have four digits")
    return coded.indices.to_numpy(), pd.Series(texts.fill_null(""), dtype=str)
