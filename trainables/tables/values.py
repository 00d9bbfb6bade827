"""Numbers and truth values as people write them. Each function gives a float per distinct value, or NaN."""

import numpy as np
import pandas as pd

from trainables.tables.cells import Cells, Column
from trainables.tables.schema import UNKNOWN, Notation

TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_NUMBER = r"(?i)[+-]?(((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)(e[+-]?\d+)?|inf|infinity)"
_SPELLED = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}  # by the decimal mark
_UNIT = r"[$€£¥%]|\s[^\d\s.,()+-]{1,5}$"


def truths(column: Column) -> np.ndarray:
    return column.values.str.lower().map(TRUTH).to_numpy(np.float64)


def numbers(cells: Cells, column: Column, known: Notation = UNKNOWN) -> np.ndarray:
    return _readings(column)[0][decimal_mark(cells, column, known) or "."]


def unit(column: Column) -> str | None:
    return _readings(column)[1]


def decimal_mark(cells: Cells, column: Column, known: Notation = UNKNOWN) -> str | None:
    """Where 1.234 or 1,234 could be either, the option decides, or else the other columns and the study's file."""
    readings = _readings(column)[0]
    if len(readings) == 1:
        return next(iter(readings))
    differing = np.abs(readings["."] - readings[","]) > 0
    if not differing.any():
        return None
    marks = {cells.dialect.decimal} if cells.dialect.decimal else {_mark_elsewhere(cells), known.decimal} - {None}
    if not marks and cells.separator != ";" and not column.values[differing].str.contains(",").any():
        return "."
    if len(marks) != 1:
        cells.refuse(column, differing, 'may have a decimal mark or a thousands separator; set decimal to "." or ","')
    return marks.pop()


def _readings(column: Column) -> tuple[dict[str, np.ndarray], str | None]:
    """The values under each decimal mark that reads the most of them, and their unit."""
    if "numbers" not in column.parsed:
        column.parsed["numbers"] = _parse_numbers(column)
    return column.parsed["numbers"]


def _parse_numbers(column: Column) -> tuple[dict[str, np.ndarray], str | None]:
    text = column.values.mask(column.missing)
    if (text.head(100).str.contains(r"\.(?:\d{1,2}|\d{4,})$|^-?0\.", na=False)).any():  # no thousands separator
        try:
            return {".": _floats(text)}, None
        except ValueError:
            pass
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    scale, marked = 1.0, text[text.str.contains(_UNIT, na=False) & text.str.contains(r"^\W*\d", na=False)]
    units = marked.head(1000).str.extract(f"({_UNIT})")[0].value_counts(normalize=True)
    usual = str(units.index[0]) if len(units) and units.iloc[0] >= 0.9 else None
    if usual:
        scale = np.where(text.str.contains("%", na=False), 0.01, 1)  # type: ignore[assignment]
        text = text.str.replace(usual, "").str.strip()
    text = text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # as accountants write negatives
    valid = {mark: text.str.fullmatch(pattern, na=False) for mark, pattern in _SPELLED.items()}
    most = max(mask.sum() for mask in valid.values())
    return {
        mark: scale * _floats(text.where(mask).str.replace(f"[ '+{other}]", "", regex=True).str.replace(",", "."))
        for (mark, mask), other in zip(valid.items(), ",.", strict=True)
        if mask.sum() == most
    }, usual and usual.strip()


def _floats(text: pd.Series) -> np.ndarray:
    return text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


def _mark_elsewhere(cells: Cells) -> str | None:
    for column in cells.columns.values():
        readings = _readings(column)[0]
        if len(readings) == 1 and (np.isnan(*readings.values()) == column.missing).all():
            return next(iter(readings))
    return None
