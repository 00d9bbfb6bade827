"""Detect stray quotation marks that would change a CSV file's cells or swallow its rows. Arrow reports neither."""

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
    """Fail if Python's strict CSV reader finds a quotation mark that is left open or closes too early.

    A line without quotation marks cannot open or close one, so the reader is not given such lines.
    """
    starts: list[int] = []  # the offset of each line of the row that is being read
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


def refuse_swallowed_rows(table: TextTable, columns: list[Column]) -> None:
    """Fail if the lines of a multi-line cell look like rows of the table.

    Two stray quotation marks in one column turn all the rows between them into one valid cell.
    """
    if len(columns) < 2:
        return
    for place, column in enumerate(columns):
        multiline = column.values[column.values.str.contains(r"[\r\n]")]
        suspects = multiline[multiline.str.count(re.escape(table.separator)) >= len(columns) - 1]
        for code, text in suspects.items():
            lines = [line.split(table.separator) for line in text.splitlines() if line]
            lines[0] = [""] * place + lines[0]
            lines[-1] = lines[-1] + [""] * (len(columns) - place - 1)
            if any(len(line) != len(columns) for line in lines):
                continue
            others = [(cell.strip(), other) for line in lines[:9] for cell, other in zip(line, columns, strict=True)]
            fitting = [_looks_like_value_of(cell, other) for cell, other in others if cell and other is not column]
            if fitting and np.mean(fitting) >= 0.5:
                problem = f"begins with a quotation mark that swallows the next {len(lines) - 1:,} rows; {ADVICE}"
                row = int((column.codes == code).argmax())
                table.fail(f'{table.where(row)}, column "{column.name}": "{lines[0][place][:60]}" {problem}')


def _looks_like_value_of(cell: str, column: Column) -> bool:
    """Return whether the column has a value that differs from `cell` only in its digits, or both are numbers."""
    shape = re.sub(r"\d+", r"\\d+", re.escape(cell).replace("\\ ", " "))
    return bool(column.values.head(1000).str.fullmatch(_NUMBER if re.fullmatch(_NUMBER, cell) else shape).any())
