"""JSON, JSON Lines and DataFrames as Arrow tables."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from trainables.errors import InputError

EXACT = 2**53  # a larger whole number loses digits as a float


def from_json(path: Path, text: str) -> tuple[pa.Table, set[str]]:
    """The records, and the texts among their values that stand for numbers.

    Arrow reads records whose fields keep one type. In any others, every value becomes text, as in a CSV file.
    """
    listed = text.lstrip(" \t\r\n")[:1] == "["
    content = pa.py_buffer(b"".join([b'{"records":', text.encode(), b"}"]) if listed else text.encode())
    # Arrow cuts its input at line ends, and an array or an indented record spans many.
    by_lines = not listed and text[: text.find("\n")].rstrip().endswith("}")
    reading = pyarrow.json.ReadOptions(block_size=2**22 if by_lines else min(len(content) + 1, 2**31 - 1))
    try:
        table = pyarrow.json.read_json(content, reading)
        as_written = _without_dates(pa.struct(table.schema))
        if as_written != pa.struct(table.schema):
            del table
            table = pyarrow.json.read_json(content, reading, pyarrow.json.ParseOptions(pa.schema(as_written)))
        table = pa.Table.from_struct_array(pc.list_flatten(table["records"])) if listed else table
        if all(map(_is_exact, table.columns)):
            return table, set()
    except (pa.ArrowException, TypeError):
        pass
    return _as_texts(path, text)


def from_frame(frame: pd.DataFrame) -> pa.Table:
    """A named index counts as columns, and a column of mixed values as text."""
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    arrays = [_array("the DataFrame", name, column) for name, column in frame.items()]
    return pa.table(arrays, names=list(map(str, frame.columns)))


def _as_texts(path: Path, text: str) -> tuple[pa.Table, set[str]]:
    numbers: set[str] = set()

    def number(written: str) -> str:
        numbers.add(shortest := _texts(float(written)))
        return shortest

    decoder, records, place = json.JSONDecoder(parse_float=number, parse_int=str), [], 0
    try:
        while (place := json.decoder.WHITESPACE.match(text, place).end()) < len(text):  # type: ignore[attr-defined]
            value, place = decoder.raw_decode(text, place)
            records += _texts(value if isinstance(value, list) else [value])
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    for place, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{path}: record {place} is not an object with named fields")
    names = dict.fromkeys(name for record in records for name in record)
    return pa.table({name: _array(path, name, [record.get(name) for record in records]) for name in names}), numbers


def _array(source: object, name: object, values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        try:
            return pa.array(list(map(_texts, values)))
        except pa.ArrowException as error:
            mixture = "lists or objects in some records, and other values in others"
            raise InputError(f'{source}: "{name}" holds {mixture}') from error


def _texts(value: Any) -> Any:
    """With every plain value written as Arrow writes it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict):
        return {name: _texts(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return list(map(_texts, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if pd.isna(value) else str(value).removesuffix(".0")


def _without_dates(kind: pa.DataType) -> pa.DataType:
    """Arrow takes text such as 2021-03-04 for a time, and would write an identifier of that form otherwise."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_dates(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_dates(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _is_exact(values: pa.ChunkedArray) -> bool:
    if pa.types.is_struct(values.type):
        return all(map(_is_exact, values.flatten()))
    if pa.types.is_list(values.type):
        return _is_exact(pc.list_flatten(values))
    return not pa.types.is_floating(values.type) or (pc.max(pc.abs(values)).as_py() or 0) < EXACT
