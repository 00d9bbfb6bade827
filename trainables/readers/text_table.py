"""A table whose values are all text, whatever file it came from. Its errors name the file, row and column."""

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
MISSING: tuple[str, ...] = ("", "na", "n/a", "nan", "nat", "null", "none", "-", "--", "?", ".", "#n/a", "<na>", "\\n")
# These are the marks of TCGA's clinical tables.
MISSING += ("'--", "[not available]", "[not evaluated]", "[not applicable]", "[unknown]", "[discrepancy]")
LIKE_THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"
FILE, FOLDER, RECORD, MEMBER, BAG = "file", "folder", "record", "\0member", "\0bag"  # columns that a reader adds


class NoRows(InputError):
    """A file has no rows of data. When a folder is read, such a file is skipped."""


def normalize_spelling(texts: pd.Series) -> pd.Series:
    """Map texts that differ only in letter case, leading zeros or a trailing .0 to the same text."""
    return texts.str.normalize("NFKC").str.casefold().str.replace(r"^0*(\d+)(?:[.,]0+)?$", r"\1", regex=True)


def left_out_note(count: int, first: str, reason: str, noun: str = "rows") -> str:
    """Return a note that `count` rows were left out. `first` says where the first of them is."""
    return f"{count:,} {noun} left out (first: {first}): {reason}" if count > 1 else f"{first} left out: {reason}"


def require_size(source: object, rows: int, columns: int) -> None:
    if rows > MOST_ROWS or columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{source}: too large; the limits are {MOST_ROWS:,} rows, {MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
        )


@dataclass(frozen=True)
class Column:
    """A dictionary-encoded column: row i holds values[codes[i]], so that each distinct text is parsed once.

    A "value mask" has one entry per distinct value, and a "row mask" has one per row.
    """

    name: str
    codes: np.ndarray
    values: pd.Series
    stored: bool = False  # it holds numbers that the file stored as numbers, so a point is a decimal point
    source: str = ""  # the file that it was joined from, if any

    @classmethod
    def of(
        cls, source: object, name: str, given: pa.Array | pa.ChunkedArray, numbers: Set[str] = frozenset()
    ) -> "Column":
        """Build a column from an Arrow array, stripping whitespace and normalizing Unicode.

        Where numbers and texts share a column, `numbers` holds the texts that the file stored as numbers.
        """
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
        """A cache in which parsers keep their results for this column."""
        return {}

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each value."""
        return np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def missing(self) -> np.ndarray:
        """A value mask of the texts, such as "" and "n/a", that mean a missing number, date or boolean."""
        return self.values.str.lower().isin(MISSING).to_numpy()

    @property
    def blank(self) -> np.ndarray:
        """A row mask of the empty cells."""
        return (self.values == "").to_numpy()[self.codes]

    def share(self, values: np.ndarray) -> float:
        """Return the fraction of the non-missing rows that the value mask `values` selects."""
        present = self.counts * ~self.missing
        return float(present[values].sum() / max(present.sum(), 1))

    def rows_have(self, values: np.ndarray) -> str:
        """Return "1 row has" or "N rows have", counting the rows that the value mask `values` selects."""
        count = self.counts[values].sum()
        return "1 row has" if count == 1 else f"{count:,} rows have"

    def text(self, row: int) -> str:
        return self.values.iloc[self.codes[row]]

    def renamed(self, values: pd.Series) -> "Column":
        """Return the column with a new text for each value. Equal texts are merged, and the values are sorted."""
        codes, distinct = values.factorize(sort=True)
        return replace(self, codes=codes.astype(np.int32)[self.codes], values=pd.Series(distinct, dtype=str))

    def take(self, rows: np.ndarray) -> "Column":
        """Return the column of the given rows, without the values that no longer occur."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        return replace(
            self, codes=(used.cumsum(dtype=np.int32) - 1)[codes], values=self.values[used].reset_index(drop=True)
        )

    def identifiers(self) -> "Column":
        """Return the column with its values sorted, and spelled as they were given."""
        return self.renamed(self.values)

    def categories(self) -> "Column":
        """Return the column as the categories of a model input.

        Case is ignored except in short symbols, where it may be all that tells Co from CO.
        """
        text = self.values if self.values.str.isascii().all() else self.values.str.normalize("NFKC")
        lower = text.str.lower()
        return self.renamed(lower.where((lower.str.len() > 2) | (lower == "no"), text))

    def alike(self) -> str:
        """Return two values that differ only in spelling, quoted for a message, or "" if there are none."""
        normalized = normalize_spelling(self.values)
        if normalized.is_unique:
            return ""
        variants = self.values[normalized == normalized[normalized.duplicated()].iloc[0]]
        return " and ".join(f'"{text[:60]}"' for text in variants[:2])


@dataclass(frozen=True)
class TextTable:
    """Columns of text, with what messages need to point at a row of the source."""

    source: str
    columns: dict[str, Column]  # indexed by key(name)
    places: np.ndarray  # each row's number, as a spreadsheet shows it
    rows: np.ndarray  # each row's number among its file's rows of data, from 0
    dialect: Dialect
    unit: str = "row"  # what `places` counts: "row", "cell", FILE or RECORD
    separator: str = ""  # the delimiter, if the source is a CSV file
    folder: bool = False  # the rows come from many files
    member_is_list: bool = False  # the option `member` named a list in nested records, and not a column
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    unusable: dict[str, str] = field(default_factory=dict)  # why the source's other columns are not here, by their keys

    @classmethod
    def of(
        cls, source: object, given: list[Column], places: np.ndarray, dialect: Dialect, unit: str = "row"
    ) -> "TextTable":
        """Build a table, dropping empty unnamed columns. Fail if it is too large or empty, or if a name repeats."""
        require_size(source, len(places), len(given))
        columns: dict[str, Column] = {}
        for column in (column for column in given if key(column.name) or not column.blank.all()):
            if key(column.name) and key(column.name) in columns:
                raise InputError(f'{source}: two columns are named "{column.name}"; rename one')
            columns.setdefault(key(column.name), column)
        if not (len(places) and columns):
            raise NoRows(f"{source}: it has no rows of data")
        return cls(str(source), columns, places, np.arange(len(places)), dialect, unit)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, name: object) -> Column:
        found = self.find(name)
        if found is None and key(name) in self.unusable:
            self.fail(f'"{name}" {self.unusable[key(name)]}; it needs one')
        if found is None:
            names = (column.name for column in self.columns.values() if column.name not in (MEMBER, BAG))
            self.fail(unknown("column", name, names, "it has"))
        return found

    def find(self, name: object) -> Column | None:
        return None if name is None else self.columns.get(key(name))

    def example_name(self, layout: Layout) -> str:
        """Return the name of the column that says which example each row belongs to."""
        if not (layout.example or self.folder or self.unit == RECORD):
            self.fail("set example to the column whose equal values make rows one example")
        return layout.example or (FILE if self.folder else RECORD)

    def member_name(self, layout: Layout) -> str | None:
        """Return the name of the column that says which member set each row belongs to, or None for plain sets."""
        if not self.member_is_list:
            return layout.member
        return MEMBER if layout.element else None

    @property
    def name(self) -> str:
        """The file's name without its folder. Notes use it, since a report's readers have no use for the path."""
        return Path(self.source).name

    def files(self) -> tuple[tuple[str, ...], np.ndarray]:
        """Return the names of a folder's files, and each row's place among them. One file needs no name."""
        return (tuple(self[FILE].values), self[FILE].codes) if self.folder else ((), np.zeros(len(self), np.int8))

    def source_notes(self) -> list[str]:
        return [f"{self.name}: {note}" for note in self.notes]

    def where(self, row: int) -> str:
        """Describe a row's position for a message, such as "row 7"."""
        if self.unit == FILE:
            return self[FILE].text(row)
        return f"{self.unit} {self.places[row]}" + (f" of {self[FILE].text(row)}" if self.folder else "")

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.source}: {problem}")

    def refuse(self, column: Column, wrong: np.ndarray, problem: str) -> None:
        """Raise an InputError for the first row, if any, that the value mask `wrong` selects."""
        if wrong.any():
            row = int(wrong[column.codes].argmax())
            place = f"{column.source}: " if column.source else f"{self.source}: {self.where(row)}, "
            raise InputError(f'{place}column "{column.name}": "{column.text(row)[:60]}" {problem}')

    def with_values(self, name: str) -> "TextTable":
        """Return the table without the rows in which this column is empty."""
        return self.without(self[name].blank, f'no value of "{name}"')

    def without(self, rows: np.ndarray, reason: str = "") -> "TextTable":
        """Return the table without the rows of a row mask. If a `reason` is given, add it to the notes."""
        if not rows.any():
            return self
        if rows.all() and reason:
            self.fail(f"every row is left out: {reason}")
        if rows.all():
            raise NoRows(f"{self.source}: it has no rows of data")
        kept, noun = np.flatnonzero(~rows), "bags" if self.find(BAG) else "rows"
        note = left_out_note(int(rows.sum()), self.where(int(rows.argmax())), reason, noun)
        columns = {name: column.take(kept) for name, column in self.columns.items()}
        notes = [*self.notes, note] if reason else self.notes
        return replace(self, columns=columns, places=self.places[kept], rows=self.rows[kept], notes=notes)


def _distinct_texts(given: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pd.Series]:
    """Return each row's code and the distinct texts. A whole number stored as a float is written as an integer."""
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
