"""Quotation marks in a CSV file that would change its cells or swallow its rows. Arrow passes over both."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from trainables.errors import InputError
from trainables.readers.text_table import Column, TextTable

ADVICE = 'put such a value in quotation marks and double its own, as in "12"" ruler"'
_LINE_END = re.compile(rb"[\r\n]")
_NUMBER = r"[+-]?[\d.,]+"

csv.field_size_limit(2**31 - 1)


def require_closed(path: Path, body: bytes, separator: str, lines_before: int) -> None:
    """By Python's strict reader. Lines without a quotation mark cannot open or close one, so it is spared them."""
    starts: list[int] = []  # of the lines of the row that is being read
    padded = re.compile(rf'" +(?=[{separator}]|$)')

    def quoted_lines() -> Iterator[str]:
        end = 0
        while (mark := body.find(b'"', end)) >= 0:
            start = max(body.rfind(b"\n", end, mark), 0)
            starts.append(max(start, body.rfind(b"\r", start or end, mark)))
            end = found.start() if (found := _LINE_END.search(body, mark)) else len(body)
            yield padded.sub('"', body[starts[-1] : end].decode().lstrip("\r\n")) + "\n"

    try:
        for _ in csv.reader(quoted_lines(), delimiter=separator, strict=True):
            starts.clear()
    except csv.Error as error:
        line = lines_before + len(body[: starts[0] + 2].splitlines())
        problem = "has a quotation mark that is left open, or that closes before the end of its cell"
        raise InputError(f"{path}: line {line} {problem}; {ADVICE}") from error


def refuse_swallowed_rows(cells: TextTable, columns: list[Column]) -> None:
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
