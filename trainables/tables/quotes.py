"""Quotation marks in a CSV file that would change its cells or swallow its rows. Arrow passes over both."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from trainables.errors import InputError
from trainables.tables.cells import Cells, Column

ADVICE = 'put such a value in quotation marks and double its own, as in "12"" ruler"'
_NUMBER = r"[+-]?[\d.,]+"

csv.field_size_limit(2**31 - 1)


def require_closed(path: Path, body: bytes, separator: str, lines_before: int) -> None:
    """By Python's strict reader. Lines without a quotation mark cannot open or close one, so it is spared them."""
    if b'"' not in body:
        return
    numbers: list[int] = []  # of the lines of the row that is being read
    padded = re.compile(rf'" +(?=[{separator}\r\n]|$)')

    def quoted_lines() -> Iterator[str]:
        for number, line in enumerate(io.TextIOWrapper(io.BytesIO(body), "utf-8", newline=""), lines_before + 1):
            if '"' in line:
                numbers.append(number)
                yield padded.sub('"', line) if '" ' in line else line

    try:
        for _ in csv.reader(quoted_lines(), delimiter=separator, strict=True):
            numbers.clear()
    except csv.Error as error:
        problem = "has a quotation mark that is left open, or that closes before the end of its cell"
        raise InputError(f"{path}: line {numbers[0]} {problem}; {ADVICE}") from error


def refuse_swallowed_rows(cells: Cells, columns: list[Column]) -> None:
    """Two stray marks in one column make a valid cell of all the rows between them. Its lines then look like rows."""
    for place, column in enumerate(columns if len(columns) > 1 else ()):
        several_lines = column.values[column.values.str.contains(r"[\r\n]")]
        for code, text in several_lines[
            several_lines.str.count(re.escape(cells.separator)) >= len(columns) - 1
        ].items():
            lines = [line.split(cells.separator) for line in text.splitlines() if line]
            lines[0] = [""] * place + lines[0]
            lines[-1] = lines[-1] + [""] * (len(columns) - place - 1)
            if any(len(line) != len(columns) for line in lines):
                continue
            others = [(cell.strip(), other) for line in lines[:9] for cell, other in zip(line, columns, strict=True)]
            fitting = [_fits(cell, other) for cell, other in others if cell and other is not column]
            if fitting and np.mean(fitting) >= 0.5:
                problem = f"begins with a quotation mark that swallows the next {len(lines) - 1:,} rows; {ADVICE}"
                row = int((column.codes == code).argmax())
                cells.fail(f'{cells.where(row)}, column "{column.name}": "{lines[0][place][:60]}" {problem}')


def _fits(cell: str, column: Column) -> bool:
    """Whether the column has a value that differs from it in digits at most."""
    shape = re.sub(r"\d+", r"\\d+", re.escape(cell).replace("\\ ", " "))
    return bool(column.values.head(1000).str.fullmatch(_NUMBER if re.fullmatch(_NUMBER, cell) else shape).any())
