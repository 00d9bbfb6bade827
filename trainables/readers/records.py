"""Read JSON, JSON Lines and DataFrames as Arrow tables."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from trainables.errors import InputError

EXACT_FLOAT_LIMIT = 2**53  # a larger whole number loses digits as a float


def from_json(path: Path, text: str) -> tuple[pa.Table, set[str]]:
    """Return the records, and the set of texts among their values that were numbers in the file.

    Arrow reads the file if each field keeps one type. Otherwise every value becomes text, as in a CSV file.
    """
    is_array = text.lstrip(" \t\r\n")[:1] == "["
    content = pa.py_buffer(b"".join([b'{"records":', text.encode(), b"}"]) if is_array else text.encode())
    # Arrow splits its input into blocks at line ends. An array or an indented record spans lines, so needs one block.
    by_lines = not is_array and text[: text.find("\n")].rstrip().endswith("}")
    read_options = pyarrow.json.ReadOptions(block_size=2**22 if by_lines else min(len(content) + 1, 2**31 - 1))
    try:
        table = pyarrow.json.read_json(content, read_options)
        as_written = _without_dates(pa.struct(table.schema))
        if as_written != pa.struct(table.schema):
            del table
            table = pyarrow.json.read_json(content, read_options, pyarrow.json.ParseOptions(pa.schema(as_written)))
        if is_array:
            table = pa.Table.from_struct_array(pc.list_flatten(table["records"]))
        if all(map(_is_exact, table.columns)):
            return table, set()
    except (pa.ArrowException, TypeError):
        pass
    return _read_json_as_text(path, text)


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """Convert a DataFrame to Arrow. A named index becomes columns, and a column of mixed types becomes text."""
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    arrays = [_to_array("the DataFrame", name, column) for name, column in frame.items()]
    return pa.table(arrays, names=list(map(str, frame.columns)))


def _read_json_as_text(path: Path, text: str) -> tuple[pa.Table, set[str]]:
    """Parse with Python's JSON decoder, turning every scalar into text. Return what `from_json` returns."""
    numbers: set[str] = set()

    def number(written: str) -> str:
        numbers.add(shortest := _to_text(float(written)))
        return shortest

    decoder, records, place = json.JSONDecoder(parse_float=number, parse_int=str), [], 0
    try:
        while (place := json.decoder.WHITESPACE.match(text, place).end()) < len(text):  # type: ignore[attr-defined]
            value, place = decoder.raw_decode(text, place)
            records += _to_text(value if isinstance(value, list) else [value])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    for place, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}: record {place} is not an object with named fields")
    names = dict.fromkeys(name for record in records for name in record)
    return pa.table({name: _to_array(path, name, [record.get(name) for record in records]) for name in names}), numbers


def _to_array(source: object, name: object, values: Any) -> pa.Array:
    """Convert values to an Arrow array, as text if they have no common type."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        try:
            return pa.array(list(map(_to_text, values)))
        except pa.ArrowException as error:
            mixture = "lists or objects in some records, and other values in others"
            raise InputError(f'{source}: "{name}" holds {mixture}') from error


def _to_text(value: Any) -> Any:
    """Return `value` with every scalar in it turned into the text that Arrow would write."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {name: _to_text(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_to_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if pd.isna(value) else str(value).removesuffix(".0")


def _without_dates(kind: pa.DataType) -> pa.DataType:
    """Return the type with strings in place of timestamps.

    Arrow reads text such as 2021-03-04 as a timestamp, which would change the spelling of such an identifier.
    """
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_dates(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_dates(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _is_exact(values: pa.ChunkedArray) -> bool:
    """Return whether every float is small enough to hold a whole number exactly."""
    if pa.types.is_struct(values.type):
        return all(map(_is_exact, values.flatten()))
    if pa.types.is_list(values.type):
        return _is_exact(pc.list_flatten(values))
    return not pa.types.is_floating(values.type) or (pc.max(pc.abs(values)).as_py() or 0) < EXACT_FLOAT_LIMIT
