"""Read CSV files and worksheets as people lay them out, perhaps with a title on top and remarks between rows."""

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
from trainables.readers.text_table import Column, NoRows, TextTable, left_out_note, require_size

HEAD_ROWS = 50  # the header is looked for in this many rows
Rows = list[list[str]]


def read_delimited(path: Path, text: str, layout: Layout, dialect: Dialect) -> TextTable:
    """Parse the text of a CSV file, detecting its separator and its header row."""
    lines = list(islice(io.StringIO(text[: 2**22], newline=""), 20 * HEAD_ROWS))
    try:
        heads = {mark: list(islice(csv.reader(lines, delimiter=mark), HEAD_ROWS)) for mark in "\t;,|"}
    except csv.Error as error:
        raise InputError(f"{path}: not a table; is a quotation mark left open? ({error})") from error
    separator = max(heads, key=lambda mark: _find_header(heads[mark], layout)[0])
    head, header_row = heads[separator], _find_header(heads[separator], layout)[1]
    start, names = header_row + layout.header, _column_names(head[header_row], layout)
    require_size(path, text.count("\n"), len(names))
    first_row = next((row for row in head[start:] if sum(map(bool, row)) > 1), names)
    if not any([*names[len(first_row) :], *first_row[len(names) :]]):  # they differ at most by trailing separators
        names = [*names, *first_row[len(names) :]][: len(first_row)]
    elif (
        layout.header
        and len(first_row) == len(names) + 1
        and all(len(row) == len(first_row) for row in head[start:] if row)
    ):
        if [row[0] for row in head[start:] if row][:9] != [str(i + 1) for i in range(9)]:
            advice = "if the rows begin with their names, as R writes them, give that column a name"
            raise InputError(f"{path}: the header has one cell fewer than the rows; {advice}")
        names = ["", *names]  # R numbers its rows, and leaves that column out of the header
    reader = csv.reader(lines, delimiter=separator)
    list(islice(reader, start))  # skip to the data, so that reader.line_num counts the lines above it
    body = text[sum(map(len, lines[: reader.line_num])) :].encode()
    if not body.strip():
        raise NoRows(f"{path}: it has no rows of data")
    quotes.require_closed(path, body, separator, reader.line_num)

    uneven: dict[int, str] = {}  # the text of each row with the wrong number of cells, by row number

    def set_aside(row: Any) -> str:
        uneven[start + row.number] = row.text
        return "skip" if len(uneven) < 10_000 else "error"

    arrow_table, problem = None, ""
    dictionary_type = pa.dictionary(pa.int32(), pa.string())  # each distinct text is then kept once
    try:
        arrow_table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=2**24, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, dictionary_type)),
        )
    except pa.ArrowInvalid as error:
        problem = str(error)[:200]
    remarks = [number for number, line in uneven.items() if _is_remark(path, number, line, separator, len(names))]
    if arrow_table is None:
        raise InputError(f"{path}: not a table: {problem}")
    places = np.delete(np.arange(len(arrow_table) + len(uneven)), np.array(list(uneven), int) - start - 1) + start + 1
    notes = _title_notes(head[:header_row])
    if remarks:
        notes.append(left_out_note(len(remarks), f"row {remarks[0]}", "it is a remark"))
    columns = [Column.of(path, name, values) for name, values in zip(names, arrow_table.columns, strict=True)]
    table = replace(TextTable.of(path, columns, places, dialect), separator=separator, notes=notes)
    if b'"' in body:
        quotes.refuse_swallowed_rows(table, columns)
    return _drop_blank_and_header_rows(table, layout)


def read_workbook(path: Path, layout: Layout, dialect: Dialect) -> TextTable:
    """Read the sheet that the options name, or else the one that fits the layout best."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        names = book.sheet_names
        if dialect.sheet is not None and not (names := [name for name in names if key(name) == key(dialect.sheet)]):
            raise InputError(f"{path}: {unknown('sheet', dialect.sheet, book.sheet_names)}")
        has_merge_info = path.suffix.lower() != ".ods"  # calamine cannot find merged cells in .ods files
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=has_merge_info) for name in names}
    except CalamineError as error:
        raise InputError(f"{path}: not a workbook: {error}") from error
    heads = {name: _texts(sheet.to_python(skip_empty_area=False, nrows=HEAD_ROWS)) for name, sheet in sheets.items()}
    fits = {name: _find_header(head, layout) for name, head in heads.items() if head}
    if not fits:
        raise NoRows(f"{path}: it has no rows of data")
    best = max(fits, key=lambda name: fits[name][0])
    if ties := [name for name in fits if name != best and fits[name][0][:2] == fits[best][0][:2]]:
        raise InputError(f'{path}: the sheets "{best}" and "{ties[0]}" both fit; set sheet to one')
    require_size(path, sheets[best].height, sheets[best].width)
    typed, header_row = sheets[best].to_python(skip_empty_area=False), fits[best][1]
    rows, start = _texts(typed), header_row + layout.header
    if has_merge_info:  # copy a vertically merged cell into all its rows
        for (first, column), (last, _) in sheets[best].merged_cell_ranges:
            if first >= start and column < len(rows[header_row]):
                for row in rows[first + 1 : last + 1]:
                    row[column] = rows[first][column]
    columns = []
    for place, name in enumerate(_column_names(rows[header_row], layout)):
        texts = Column.of(path, name, pa.array([row[place] for row in rows[start:]], pa.string()))
        columns.append(
            replace(texts, stored=any(isinstance(cell := row[place], float) and cell % 1 for row in typed[start:]))
        )
    notes = [f'read from the sheet "{best}"'] if len(fits) > 1 else []
    table = TextTable.of(path, columns, np.arange(start, len(rows)) + 1, dialect)
    return _drop_blank_and_header_rows(replace(table, notes=notes + _title_notes(rows[:header_row])), layout)


def _texts(rows: list[list[Any]]) -> Rows:
    return [[str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row] for row in rows]


def _title_notes(rows: Rows) -> list[str]:
    """Return a note that these rows above the table were left out, unless they are all blank."""
    filled = [number for number, row in enumerate(rows, 1) if "".join(row).strip()]
    return [left_out_note(len(filled), f"row {filled[0]}", "it stands above the table")] if filled else []


def _find_header(rows: Rows, layout: Layout) -> tuple[tuple[int, int, int], int]:
    """Return a score for the likeliest header row (higher is better), and that row's index.

    The header is the row that names the example column, or else the first full row of the usual width.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wanted = key(layout.example) if layout.header and layout.example else None
    named = [i for i, row in enumerate(rows) if filled[i] > 1 and wanted in list(map(key, row))]
    if named:
        header_row = max(named, key=lambda i: filled[i] + (not rows[i][0].strip()))  # an index column has no name
        return (1, 0, filled[header_row]), header_row
    widths = [len(row) for row, count in zip(rows, filled, strict=True) if count]
    usual_width = max(widths, key=lambda width: (widths.count(width), width), default=0)
    least = max(filled, default=0) // 2 if layout.header else min(1, usual_width - 1)  # a row of data may have gaps
    header_row = next((i for i, row in enumerate(rows) if len(row) == usual_width and filled[i] > least), 0)
    return (0, widths.count(usual_width) * (usual_width > 1), 0), header_row


def _column_names(row: list[str], layout: Layout) -> list[str]:
    return [name.strip() for name in row] if layout.header else [str(i + 1) for i in range(len(row))]


def _is_remark(path: Path, number: int, line: str, separator: str, width: int) -> bool:
    """Return True if a row of the wrong width is a remark, and False if it is blank. Fail if it is neither."""
    cells = next(csv.reader([line[:100_000].replace("\n", " ").replace("\r", " ")], delimiter=separator), [])
    if not "".join(cells).strip():
        return False
    if (len(cells) == 1 and "\n" not in line.strip()) or line.lstrip().startswith("#"):
        return True
    advice = f'put quotation marks around a value that holds "{separator}"'
    if len(cells) < width:
        advice = "is the file cut short, or a quotation mark left open?"
    raise InputError(f"{path}: row {number} has {len(cells)} cells where the others have {width}; {advice}")


def _drop_blank_and_header_rows(table: TextTable, layout: Layout) -> TextTable:
    table = table.without(np.logical_and.reduce([column.blank for column in table.columns.values()]))
    table = replace(table, rows=np.arange(len(table)))
    equals_name = [(column.values == column.name).to_numpy()[column.codes] for column in table.columns.values()]
    return table.without(np.logical_and.reduce(equals_name) & layout.header, "it repeats the header")
