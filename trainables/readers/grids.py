"""Rows as people lay them out in CSV files and worksheets: a title may come first, and remarks between."""

import csv
import io
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from trainables.data.schema import Dialect, Layout, key
from trainables.errors import InputError, unknown
from trainables.readers import quotes
from trainables.readers.text_table import Column, NoRows, TextTable, left_out, require_size

HEAD = 50  # rows among which the header is looked for
Rows = list[list[str]]


def read_delimited(path: Path, text: str, layout: Layout, dialect: Dialect) -> TextTable:
    lines = list(islice(io.StringIO(text[: 2**22], newline=""), 20 * HEAD))
    try:
        heads = {mark: list(islice(csv.reader(lines, delimiter=mark), HEAD)) for mark in "\t;,|"}
    except csv.Error as error:
        raise InputError(f"{path}: not a table; is a quotation mark left open? ({error})") from error
    separator = max(heads, key=lambda mark: _header(heads[mark], layout)[0])
    head, top = heads[separator], _header(heads[separator], layout)[1]
    start, names = top + layout.header, _names(head[top], layout)
    require_size(path, text.count("\n"), len(names))
    first = next((row for row in head[start:] if sum(map(bool, row)) > 1), names)
    if not any([*names[len(first) :], *first[len(names) :]]):  # only one of them ends with a separator
        names = [*names, *first[len(names) :]][: len(first)]
    elif layout.header and len(first) == len(names) + 1 and all(len(row) == len(first) for row in head[start:] if row):
        if [row[0] for row in head[start:] if row][:9] != [str(i + 1) for i in range(9)]:
            advice = "if the rows begin with their names, as R writes them, give that column a name"
            raise InputError(f"{path}: the header has one cell fewer than the rows; {advice}")
        names = ["", *names]  # R numbers its rows, and leaves that column out of the header
    reader = csv.reader(lines, delimiter=separator)
    list(islice(reader, start))
    body = text[sum(map(len, lines[: reader.line_num])) :].encode()
    if not body.strip():
        raise NoRows(f"{path}: it has no rows of data")
    quotes.require_closed(path, body, separator, reader.line_num)

    uneven: dict[int, str] = {}  # by row number

    def set_aside(row: Any) -> str:
        uneven[start + row.number] = row.text
        return "skip" if len(uneven) < 10_000 else "error"

    table, problem = None, ""
    coded = pa.dictionary(pa.int32(), pa.string())  # each distinct text is then kept once
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=2**24, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, coded)),
        )
    except pa.ArrowInvalid as error:
        problem = str(error)[:200]
    remarks = [number for number, line in uneven.items() if _is_remark(path, number, line, separator, len(names))]
    if table is None:
        raise InputError(f"{path}: not a table: {problem}")
    places = np.delete(np.arange(len(table) + len(uneven)), np.array(list(uneven), int) - start - 1) + start + 1
    notes = _titles(head[:top])
    if remarks:
        notes.append(left_out(len(remarks), f"row {remarks[0]}", "it is a remark"))
    columns = [Column.of(path, name, values) for name, values in zip(names, table.columns, strict=True)]
    cells = replace(TextTable.of(path, columns, places, dialect), separator=separator, notes=notes)
    if b'"' in body:
        quotes.refuse_swallowed_rows(cells, columns)
    return _tidied(cells, layout)


def read_workbook(path: Path, layout: Layout, dialect: Dialect) -> TextTable:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        names = book.sheet_names
        if dialect.sheet is not None and not (names := [name for name in names if key(name) == key(dialect.sheet)]):
            raise InputError(f"{path}: {unknown('sheet', dialect.sheet, book.sheet_names)}")
        merges = path.suffix.lower() != ".ods"  # calamine cannot tell them there
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in names}
    except CalamineError as error:
        raise InputError(f"{path}: not a workbook: {error}") from error
    heads = {name: _texts(sheet.to_python(skip_empty_area=False, nrows=HEAD)) for name, sheet in sheets.items()}
    fits = {name: _header(head, layout) for name, head in heads.items() if head}
    if not fits:
        raise NoRows(f"{path}: it has no rows of data")
    best = max(fits, key=lambda name: fits[name][0])
    if rivals := [name for name in fits if name != best and fits[name][0][:2] == fits[best][0][:2]]:
        raise InputError(f'{path}: the sheets "{best}" and "{rivals[0]}" both fit; set sheet to one')
    require_size(path, sheets[best].height, sheets[best].width)
    typed, top = sheets[best].to_python(skip_empty_area=False), fits[best][1]
    rows, start = _texts(typed), top + layout.header
    for (first, column), (last, _) in sheets[best].merged_cell_ranges if merges else ():
        for row in rows[first + 1 : last + 1] if first >= start and column < len(rows[top]) else ():
            row[column] = rows[first][column]  # a cell that is merged downwards holds for all its rows
    columns = []
    for place, name in enumerate(_names(rows[top], layout)):
        texts = Column.of(path, name, pa.array([row[place] for row in rows[start:]], pa.string()))
        columns.append(
            replace(texts, stored=any(isinstance(cell := row[place], float) and cell % 1 for row in typed[start:]))
        )
    notes = [f'read from the sheet "{best}"'] if len(fits) > 1 else []
    cells = TextTable.of(path, columns, np.arange(start, len(rows)) + 1, dialect)
    return _tidied(replace(cells, notes=notes + _titles(rows[:top])), layout)


def _texts(rows: list[list[Any]]) -> Rows:
    return [[str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row] for row in rows]


def _titles(rows: Rows) -> list[str]:
    """A note on the rows above the table, if they hold anything."""
    filled = [number for number, row in enumerate(rows, 1) if "".join(row).strip()]
    return [left_out(len(filled), f"row {filled[0]}", "it stands above the table")] if filled else []


def _header(rows: Rows, layout: Layout) -> tuple[tuple[int, int, int], int]:
    """How well the likeliest row fits, and its number: it names the examples' column, or else is the first full one."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wanted = key(layout.example) if layout.header and layout.example else None
    named = [i for i, row in enumerate(rows) if filled[i] > 1 and wanted in list(map(key, row))]
    if named:
        top = max(named, key=lambda i: filled[i] + (not rows[i][0].strip()))  # an index has no name
        return (1, 0, filled[top]), top
    widths = [len(row) for row, count in zip(rows, filled, strict=True) if count]
    usual = max(widths, key=lambda width: (widths.count(width), width), default=0)
    least = max(filled, default=0) // 2 if layout.header else min(1, usual - 1)  # a row of data may have gaps
    top = next((i for i, row in enumerate(rows) if len(row) == usual and filled[i] > least), 0)
    return (0, widths.count(usual) * (usual > 1), 0), top


def _names(row: list[str], layout: Layout) -> list[str]:
    return [name.strip() for name in row] if layout.header else [str(i + 1) for i in range(len(row))]


def _is_remark(path: Path, number: int, line: str, separator: str, width: int) -> bool:
    """Of a row of the wrong width. Unless it is a remark or blank, it is an error."""
    cells = next(csv.reader([line[:100_000].replace("\n", " ").replace("\r", " ")], delimiter=separator), [])
    if not "".join(cells).strip():
        return False
    if (len(cells) == 1 and "\n" not in line.strip()) or line.lstrip().startswith("#"):
        return True
    advice = f'put quotation marks around a value that holds "{separator}"'
    if len(cells) < width:
        advice = "is the file cut short, or a quotation mark left open?"
    raise InputError(f"{path}: row {number} has {len(cells)} cells where the others have {width}; {advice}")


def _tidied(cells: TextTable, layout: Layout) -> TextTable:
    cells = cells.without(np.logical_and.reduce([column.blank for column in cells.columns.values()]))
    headings = [(column.values == column.name).to_numpy()[column.codes] for column in cells.columns.values()]
    return cells.without(np.logical_and.reduce(headings) & layout.header, "it repeats the header")
