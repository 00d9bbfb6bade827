"""Reading any file, folder of files or DataFrame as Cells."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from trainables.errors import InputError
from trainables.tables import grids, nested
from trainables.tables.cells import FILE, FOLDER, MEMBER, RECORD, Cells, Column, number_as_text, require_size
from trainables.tables.schema import Dialect, Layout, key

MOST_BYTES = 2**31  # of a file, and of its text once unpacked
MOST_NOTES = 5  # on the files of a folder
ARCHIVES = (".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst")
WORKBOOKS, PARQUET, JSON = (".xlsx", ".xlsm", ".xls", ".ods"), (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")


def read(source: Path | pd.DataFrame, layout: Layout, dialect: Dialect, lone: bool = False) -> Cells:
    """If `lone`, a table that nothing divides into examples is one example, unless it has a column "file"."""
    if isinstance(source, pd.DataFrame):
        cells = _from_arrow("the DataFrame", to_arrow(source), layout, dialect)
    else:
        try:
            cells = (_read_folder if source.is_dir() else _read_file)(source, layout, dialect)
        except (OSError, UnicodeEncodeError, pa.ArrowException) as error:
            raise InputError(f"{source}: cannot be read: {getattr(error, 'strerror', None) or error}") from error
    if not lone or layout.example or cells.folder or cells.unit == RECORD:
        return cells
    whole = Column.constant(FILE, _label(Path(cells.source).name), len(cells))
    return replace(cells, columns={FILE: whole} | cells.columns, folder=True)


def with_examples(cells: Cells, layout: Layout) -> Cells:
    """Without the rows that belong to no example."""
    name = example_name(cells, layout)
    return cells.without(cells[name].blank, f'no value of "{name}"')


def example_name(cells: Cells, layout: Layout) -> str:
    if not (layout.example or cells.folder or cells.unit == RECORD):
        cells.fail("set example to the column whose equal values make rows one example")
    return layout.example or (FILE if cells.folder else RECORD)


def member_name(cells: Cells, layout: Layout) -> str | None:
    """None for plain sets."""
    if cells.find(MEMBER):
        return MEMBER
    listed = cells.unit == RECORD and not cells.find(layout.member)
    return None if listed else layout.member


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """A named index counts as columns, and a column of mixed values as text."""
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    arrays = []
    for _, column in frame.items():
        try:
            arrays.append(pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError):
            if column.map(lambda value: isinstance(value, list | dict)).any():
                raise InputError(f'the DataFrame: "{column.name}" holds lists of mixed kinds of values') from None
            arrays.append(pa.array(column.astype(str), from_pandas=True))
    return pa.table(arrays, names=list(map(str, frame.columns)))


def _read_file(path: Path, layout: Layout, dialect: Dialect) -> Cells:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in ARCHIVES:
        raise InputError(f"{path}: unpack it first; of packed files, only .gz is read")
    if suffix in PARQUET:
        from pyarrow import parquet

        with parquet.ParquetFile(path) as file:
            require_size(path, file.metadata.num_rows, file.metadata.num_columns)
            return _from_arrow(path, file.read(), layout, dialect)
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: too large; the limit is {MOST_BYTES // 2**30} GB")
    if suffix in WORKBOOKS:
        return grids.read_workbook(path, layout, dialect)
    text = _text(path, dialect.encoding)
    if suffix in JSON:
        return nested.flatten(path, _records(path, text), layout, dialect)
    return grids.read_delimited(path, text, layout, dialect)


def _text(path: Path, encoding: str | None) -> str:
    raw = bytearray()
    with pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as stream:
        while block := stream.read(2**20):
            raw += block
            if len(raw) > MOST_BYTES:
                raise InputError(f"{path}: too large once unpacked; the limit is {MOST_BYTES // 2**30} GB")
    try:
        text = raw.decode(encoding or json.detect_encoding(raw)).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f'{path}: unknown encoding "{encoding}"') from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        advice = "save it as UTF-8, or set encoding (cp1252 for Excel on Western Windows)"
        raise InputError(f"{path}: line {line} is not {error.encoding} text; {advice}") from error
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


def _records(path: Path, text: str) -> list[Any]:
    """From a JSON array, or from one value after another."""
    decoder, values, place = json.JSONDecoder(parse_float=number_as_text, parse_int=str), [], 0
    try:
        while (place := json.decoder.WHITESPACE.match(text, place).end()) < len(text):  # type: ignore[attr-defined]
            value, place = decoder.raw_decode(text, place)
            values += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    return values


def _from_arrow(source: object, table: pa.Table, layout: Layout, dialect: Dialect) -> Cells:
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    if not layout.header and table.column_names == list(map(str, range(table.num_columns))):  # as pandas numbers them
        table = table.rename_columns([str(i + 1) for i in range(table.num_columns)])
    if any(pa.types.is_nested(column.type) for column in table.columns):
        return nested.flatten(source, table.to_pylist(), layout, dialect)
    return Cells.of(source, table, np.arange(len(table)) + 1, dialect)


def _label(name: str | Path) -> str:
    return Path(str(name).removesuffix(".gz")).with_suffix("").as_posix()


def _read_folder(folder: Path, layout: Layout, dialect: Dialect) -> Cells:
    """Each file's rows, with its path (without the extension) in "file" and that of its subfolder in "folder"."""
    names = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = [name for name in names if not any(part.startswith((".", "~$")) for part in name.parts)]
    if not names:
        raise InputError(f"{folder}: the folder has no files")
    parts: list[Cells] = []
    labels: dict[str, Path] = {}
    tables, rows = [], 0
    for name in names:
        cells = _read_file(folder / name, replace(layout, example=None), dialect)
        parts.append(cells)
        if odd := (cells.columns.keys() ^ parts[0].columns.keys()) | (cells.columns.keys() & {FILE, FOLDER}):
            cells.fail(f'the column "{min(odd)}" must be in all files or none, and not be called file or folder')
        label = _label(name)
        if labels.setdefault(label, name) != name:
            cells.fail(f"{labels[label]} has the same name; keep one")
        require_size(folder, rows := rows + len(cells), len(cells.columns))
        added = {FILE: label, FOLDER: name.parent.as_posix()}
        columns = {c.name: pa.array(cells[c.name].values).take(cells[c.name].codes) for c in parts[0].columns.values()}
        tables.append(pa.table(columns | {key(name): pa.repeat(text, len(cells)) for name, text in added.items()}))
    places = np.concatenate([part.places for part in parts])
    whole = Cells.of(folder, pa.concat_tables(tables), places, dialect, parts[0].unit)
    notes = [f"{part.source}: {note}" for part in parts for note in part.notes]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"and {len(notes) - MOST_NOTES:,} more such notes on its files"]
    return replace(whole, separator=parts[0].separator, folder=True, notes=notes)
