"""Read a folder of files as one table."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trainables.data.schema import key
from trainables.errors import InputError
from trainables.readers.text_table import FILE, FOLDER, MEMBER, Column, NoRows, TextTable, require_size

MOST_NOTES = 5  # the most notes about individual files that are kept


def label(name: str | Path) -> str:
    """Return a file's path without its extension, as the column "file" holds it."""
    return Path(re.sub(r"(?i)\.gz$", "", str(name))).with_suffix("").as_posix()


def names(folder: Path) -> list[Path]:
    """Return the files in a folder and its subfolders, apart from hidden ones and markers such as _SUCCESS."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = (name for name in found if not any(part.startswith((".", "~$")) for part in name.parts))
    return [name for name in visible if name.suffix or not name.name.startswith("_")]


def first_few(texts: list[str]) -> str:
    return ", ".join(texts[:MOST_NOTES]) + (f" and {len(texts) - MOST_NOTES:,} more" if texts[MOST_NOTES:] else "")


def read(folder: Path, read_file: Callable[[Path], TextTable]) -> TextTable:
    """Return the rows of all the files as one table.

    The added column "file" holds each file's path without the extension, and "folder" holds its subfolder. A subfolder
    named COLUMN=VALUE, as Spark and pyarrow write them, gives its rows that column too.
    """
    parts: dict[str, TextTable] = {}
    empty, rows = [], 0
    for name in names(folder):
        try:
            table = read_file(folder / name)
        except NoRows:
            empty.append(str(name))
            continue
        if table.find(FILE) or table.find(FOLDER):
            table.fail("no column of a folder's files may be called file or folder; rename it")
        added = {FILE: label(name), FOLDER: name.parent.as_posix(), **_partition_columns(name)}
        constants = {key(column): Column.constant(column, text, len(table)) for column, text in added.items()}
        table = replace(table, columns=constants | table.columns)
        first = next(iter(parts.values()), table)
        if mismatched := table.columns.keys() ^ first.columns.keys():
            table.fail(f'the column "{min(mismatched)}" must be in all files or none, and {first.source} differs')
        if parts.setdefault(label(name), table) is not table:
            table.fail(f"{parts[label(name)].source} has the same name; keep one")
        rows += len(table)
        require_size(folder, rows, len(table.columns))
    if not parts:
        raise InputError(f"{folder}: the folder has no files with rows of data")

    notes = [note for part in parts.values() for note in part.source_notes()]
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"and {len(notes) - MOST_NOTES:,} more such notes on its files"]
    if empty:
        notes.append(f"files left out, since they have no rows of data: {', '.join(empty)}")
    columns = {name: _concatenate([part.columns[name] for part in parts.values()]) for name in first.columns}
    places = np.concatenate([part.places for part in parts.values()])
    first = replace(first, rows=np.concatenate([part.rows for part in parts.values()]))
    return replace(first, source=str(folder), columns=columns, places=places, folder=True, notes=notes)


def _partition_columns(name: Path) -> dict[str, str]:
    """Return the COLUMN=VALUE parts of a path. The values are read as text, or pyarrow would turn 007 into 7."""
    fields = [(part.partition("=")[0], pa.string()) for part in name.parent.parts if "=" in part[1:]]
    if not fields:
        return {}
    from pyarrow import dataset

    found = dataset.get_partition_keys(dataset.HivePartitioning(pa.schema(fields)).parse(name.as_posix()))
    return {column: found.get(column) or "" for column, _ in fields}


def _concatenate(columns: list[Column]) -> Column:
    starts = np.cumsum([0, *(len(column.values) for column in columns)])
    codes = np.concatenate([column.codes + start for column, start in zip(columns, starts, strict=False)])
    texts = pd.concat([column.values for column in columns], ignore_index=True)
    if columns[0].name == MEMBER:  # each file numbers its member sets from 0, so make the numbers unique
        texts = pd.Series(np.arange(len(texts))).astype(str)
    return Column(columns[0].name, codes, texts, any(column.stored for column in columns)).renamed(texts)
