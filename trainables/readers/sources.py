"""Read any file, folder of files or DataFrame as a TextTable."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trainables.data.schema import Dialect, Layout
from trainables.errors import InputError
from trainables.readers import folders, grids, joins, nested, records, totals
from trainables.readers.target_column import Labels
from trainables.readers.text_table import BAG, FILE, RECORD, Column, NoRows, TextTable, require_size

MOST_BYTES = 2**31  # the limit on a file, and on its text once unpacked
ARCHIVES = (".zip", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst")
WORKBOOKS, PARQUET, JSON = (".xlsx", ".xlsm", ".xls", ".ods"), (".parquet", ".pq"), (".json", ".jsonl", ".ndjson")
Source = Path | pd.DataFrame


def read_examples(
    source: Source | TextTable, listing: Source | None, layout: Layout, dialect: Dialect, target: str | None = None
) -> tuple[TextTable, Labels | None]:
    """Return the rows that belong to an example, and the labels of the `targets` file if there is one.

    `listing` is the `targets` file, which is joined to the rows. `target` is None in a prediction. In that case a table
    with nothing to divide it into examples is one example, or is divided by its column "file" if it has one.
    """
    data, labels = source if isinstance(source, TextTable) else read(source, layout, dialect), None
    joins_by_file = layout.in_folder and listing is not None and not data.find(layout.example)
    if target is None and not data.folder and (joins_by_file or not (layout.example or data.unit == RECORD)):
        file_column = Column.constant(FILE, folders.label(data.name), len(data))
        data = replace(data, columns={FILE: file_column} | data.columns, folder=True)
    if not data.find(BAG) and (example := data.find(layout.example)):
        data = totals.without_totals(data, example, across_examples=target is not None)
    if listing is not None:
        # The header row and the sheet are found by looking for the target column, or else the join key.
        listing_layout = Layout(target or layout.file or layout.example or FILE, header=layout.header)
        data, labels = joins.join(data, read(listing, listing_layout, replace(dialect, sheet=None)), layout)
    elif missing := [name for name in layout.joined if not data.find(name)]:
        data.fail(
            f'the study took "{missing[0]}" from its targets file; add that column, or give such a file as targets'
        )
    return data.with_values(data.example_name(layout)), labels


def read(source: Source, layout: Layout, dialect: Dialect) -> TextTable:
    try:
        if isinstance(source, pd.DataFrame):
            return _from_arrow("the DataFrame", records.from_frame(source), layout, dialect)
        if source.is_dir():
            return folders.read(source, partial(_read_folder_file, layout=layout, dialect=dialect))
        return _read_file(source, layout, dialect)
    except (OSError, UnicodeEncodeError, pa.ArrowException) as error:
        name = source if isinstance(source, Path) else "the DataFrame"
        raise InputError(f"{name}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


def _read_folder_file(path: Path, layout: Layout, dialect: Dialect) -> TextTable:
    """Read one file of a folder. Without an example column it is a single example, and its totals are dropped here."""
    table = _read_file(path, replace(layout, example=None), dialect)
    return table if table.find(layout.example) else totals.without_totals(table, None, across_examples=False)


def _read_file(path: Path, layout: Layout, dialect: Dialect) -> TextTable:
    """Read a file in the format that its extension names. Any other extension is read as CSV."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in ARCHIVES:
        raise InputError(f"{path}: unpack it first; of packed files, only .gz is read")
    if suffix in PARQUET:
        from pyarrow import parquet

        # In nanoseconds, the default, Spark's 9999-12-31 would wrap round to 1816.
        with parquet.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
            require_size(path, file.metadata.num_rows, file.metadata.num_columns)
            return _from_arrow(path, file.read(), layout, dialect)
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path}: too large; the limit is {MOST_BYTES // 2**30} GB")
    if suffix in WORKBOOKS:
        return grids.read_workbook(path, layout, dialect)
    if suffix in JSON:
        arrow_table, numbers = records.from_json(path, _read_text(path, dialect.encoding))
        return nested.flatten(path, arrow_table, layout, dialect, numbers)
    return grids.read_delimited(path, _read_text(path, dialect.encoding), layout, dialect)


def _read_text(path: Path, encoding: str | None) -> str:
    """Return a file's decoded text, unpacking it first if it is gzipped."""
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
        raise NoRows(f"{path}: the file is empty")
    return text


def _from_arrow(source: object, arrow_table: pa.Table, layout: Layout, dialect: Dialect) -> TextTable:
    # An unnamed pandas index stays unnamed, as in a CSV file that pandas writes.
    names = ["" if name.startswith("__index_level_") else name for name in arrow_table.column_names]
    if not layout.header and names == list(map(str, range(len(names)))):  # pandas numbers columns from 0
        names = [str(i + 1) for i in range(len(names))]
    if any(pa.types.is_nested(column.type) for column in arrow_table.columns):
        unnamed = [place for place, name in enumerate(names) if not name]
        named = arrow_table.rename_columns(names).select([place for place in range(len(names)) if place not in unnamed])
        return nested.flatten(source, named, layout, dialect, set())
    require_size(source, arrow_table.num_rows, arrow_table.num_columns)
    columns = [Column.of(source, name, values) for name, values in zip(names, arrow_table.columns, strict=True)]
    return TextTable.of(source, columns, np.arange(len(arrow_table)) + 1, dialect)
