"""Write CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trainables.errors import InputError
from trainables.storage import building

if TYPE_CHECKING:
    import pandas as pd

ROWS_AT_ONCE = 2**16


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, escaping any text that looks like a formula."""
    write_rows(path, columns, (map(as_text, row) for row in rows))


def write_frame(path: Path, frame: "pd.DataFrame") -> None:
    """Write a command's result. Each distinct text is escaped once, and a missing value is left empty."""

    def cells(column: "pd.Series") -> list[object]:
        codes, distinct = column.factorize()
        return np.array([*map(as_text, distinct.tolist()), None], object)[codes].tolist()

    def rows() -> Iterator[tuple[object, ...]]:
        for start in range(0, len(frame), ROWS_AT_ONCE):
            yield from zip(*(cells(column) for _, column in frame[start : start + ROWS_AT_ONCE].items()), strict=True)

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_rows(path, list(frame.columns), rows())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write rows that the caller has already escaped with `as_text`. That is faster if many rows share their texts."""
    with building(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows(rows)


def as_text(value: object) -> object:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet does not run it."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*(?![+-][\d.]*$)[=+@-]", value) else value
