"""Write CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from trainables.storage import building


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file atomically, escaping any text that looks like a formula."""
    write_rows(path, columns, (map(as_text, row) for row in rows))


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write rows that the caller has already escaped with `as_text`. That is faster if many rows share their texts."""
    with building(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, columns))
        writer.writerows(rows)


def as_text(value: object) -> object:
    """Put an apostrophe before text that starts like a formula, so that a spreadsheet does not run it."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*(?![+-][\d.]*$)[=+@-]", value) else value
