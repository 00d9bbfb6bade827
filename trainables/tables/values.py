"""Numbers, truth values and dates as people write them. Each function gives a float per distinct value, or NaN."""

import warnings

import numpy as np
import pandas as pd

from trainables.tables.cells import Cells, Column

TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_NUMBER = r"(?i)[+-]?(((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)(e[+-]?\d+)?|inf|infinity)"
_SPELLED = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}  # by the decimal mark
_UNIT = r"[$€£¥%]|\s[^\d\s.,()+-]{1,5}$"
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"
_YEAR_FIRST = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NAMED_MONTH = rf"(?i)^([a-z]{{3,9}},? )?(\d{{1,2}}\w{{0,2}}\W)?({_MONTHS})[a-z]*\W+(\d{{1,2}}\w{{0,2}}\W+)?\d{{2,4}}\b"


def truths(column: Column) -> np.ndarray:
    return column.values.str.lower().map(TRUTH).to_numpy(np.float64)


def numbers(cells: Cells, column: Column) -> np.ndarray:
    """Where 1.234 or 1,234 could be either, the option decides, or else the file's other columns."""
    readings = _readings(column)
    if len(readings) == 1:
        return next(iter(readings.values()))
    differing = np.abs(readings["."] - readings[","]) > 0
    if not differing.any():
        return readings["."]
    dotted = not column.values[differing].str.contains(",").any()
    mark = "." if dotted and not cells.separator else cells.dialect.decimal or _decimal_mark(cells)
    if mark is None and not (dotted and cells.separator != ";"):
        cells.refuse(column, differing, 'may have a decimal mark or a thousands separator; set decimal to "." or ","')
    return readings[mark or "."]


def _readings(column: Column) -> dict[str, np.ndarray]:
    """The values under each decimal mark that reads the most of them."""
    text = column.values.mask(column.missing)
    if (text.head(100).str.contains(r"\.(?:\d{1,2}|\d{4,})$|^-?0\.", na=False)).any():  # no thousands separator
        try:
            return {".": _floats(text)}
        except ValueError:
            pass
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    scale, marked = 1.0, text[text.str.contains(_UNIT, na=False) & text.str.contains(r"^\W*\d", na=False)]
    units = marked.head(1000).str.extract(f"({_UNIT})")[0].unique()
    if len(units) == 1:
        scale = np.where(text.str.contains("%", na=False), 0.01, 1)  # type: ignore[assignment]
        text = text.str.replace(units[0], "").str.strip()
    text = text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # as accountants write negatives
    valid = {mark: text.str.fullmatch(pattern, na=False) for mark, pattern in _SPELLED.items()}
    most = max(mask.sum() for mask in valid.values())
    return {
        mark: scale * _floats(text.where(mask).str.replace(f"[ '+{other}]", "", regex=True).str.replace(",", "."))
        for (mark, mask), other in zip(valid.items(), ",.", strict=True)
        if mask.sum() == most
    }


def _floats(text: pd.Series) -> np.ndarray:
    return text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


def _decimal_mark(cells: Cells) -> str | None:
    for column in cells.columns.values():
        readings = _readings(column)
        if len(readings) == 1 and (np.isnan(*readings.values()) == column.missing).all():
            return next(iter(readings))
    return None


def days(cells: Cells, column: Column) -> np.ndarray:
    """Since 1970. Times with an offset are taken to UTC."""
    text = column.values
    dated = text.str.match(rf"{_YEAR_FIRST}|{_DAY_AND_MONTH}|^\d{{4}}-\d\d$") | text.str.match(_NAMED_MONTH)
    result = np.full(len(text), np.nan)
    if 2 * column.counts[dated].sum() < column.counts[~column.missing].sum():
        return result
    text = text[dated].str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
    if text.str.match(_DAY_AND_MONTH).any():
        text = text.str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if _day_first(cells, column) else r"\3-\1-\2", regex=True)
        text = text.str.replace(r"^([0-6]\d-\d)", r"20\1", regex=True).str.replace(r"^(\d\d-\d)", r"19\1", regex=True)
    for form in ("ISO8601", "mixed"):  # the second is slow
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(text, format=form, utc=True, errors="coerce")
        result[text.index] = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / 86400
        text = text[moments.isna()]
    return result


def _day_first(cells: Cells, column: Column) -> bool:
    def evidence(texts: pd.Series) -> bool | None:
        parts = texts[texts.str.match(_DAY_AND_MONTH)].str.replace(_DAY_AND_MONTH + ".*", r"\1 \2", regex=True).unique()
        first, second = np.array([part.split() for part in parts], int).reshape(-1, 2).max(0, initial=0)
        return bool(first > 12) if max(first, second) > 12 else None

    others = (evidence(other.values) for other in cells.columns.values())
    found = next((known for known in (evidence(column.values), cells.dialect.dayfirst) if known is not None), None)
    found = found if found is not None else next((known for known in others if known is not None), None)
    if found is None:  # only the day-first countries write dates with points
        doubtful = column.values.str.match(r"\d{1,2}[-/]\d{1,2}[-/]").to_numpy()
        cells.refuse(column, doubtful, "may have the day or the month first; set dayfirst to true or false")
    return found is not False
