"""Numbers, truth values and dates as people write them. Each function gives a float per distinct value, or NaN."""

import warnings

import numpy as np
import pandas as pd

from trainables.tables.cells import Cells, Column
from trainables.tables.schema import Notation

TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_NUMBER = r"(?i)[+-]?(((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)(e[+-]?\d+)?|inf|infinity)"
_SPELLED = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}  # by the decimal mark
_UNIT = r"[$€£¥%]|\s[^\d\s.,()+-]{1,5}$"
_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"
_YEAR_FIRST = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DAY, _MONTH = r"\d{1,2}\w{0,2}\W+", rf"({_MONTHS})[a-z]*\W+"
_NAMED_MONTH = rf"(?i)^([a-z]{{3,9}},? )?(({_DAY}{_MONTH}|{_MONTH}{_DAY})\d{{2,4}}|{_MONTH}\d{{4}})\b"
_SHORT_YEAR = r"(?i)^((?:\d{1,2}\W(?:\d{1,2}|[a-z]{3,9})|[a-z]{3,9} \d{1,2},?)\W)(DECADE\d)($|\s)"
_A_DAY = np.timedelta64(1, "D")
UNKNOWN = Notation()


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


def days(cells: Cells, column: Column, known: Notation = UNKNOWN) -> np.ndarray:
    """Since 1970. Times with an offset are taken to UTC."""
    text = column.values
    dated = text.str.match(rf"{_YEAR_FIRST}|{_DAY_AND_MONTH}|^\d{{4}}-\d\d$") | text.str.match(_NAMED_MONTH)
    result = np.full(len(text), np.nan)
    if 2 * column.counts[dated].sum() < column.counts[~column.missing].sum():
        return result
    text = text[dated].str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
    for decade, century in (("[0-4]", "20"), ("[5-9]", "19")):
        short = _SHORT_YEAR.replace("DECADE", decade)
        if text.str.match(short).any():
            text = text.str.replace(short, rf"\g<1>{century}\2\3", regex=True)
    if (first := day_first(cells, column, known)) is not None:
        text = text.str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if first else r"\3-\1-\2", regex=True)
    for form in ("ISO8601", "mixed"):  # the second is slow
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(text, format=form, utc=True, errors="coerce")
        result[text.index] = (moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / _A_DAY
        text = text[moments.isna()]
    return result


def day_first(cells: Cells, column: Column, known: Notation = UNKNOWN) -> bool | None:
    """None where no date has a day and a month as numbers before its year."""
    parts = _date_parts(column)
    if not len(parts):
        return None
    if parts.max() <= 31 and len(set(parts[:, 2])) > max(9, 2 * len(set(parts[:, 0]))):
        cells.refuse(column, ~column.missing, "seems to have the year first; write years with four digits")
    if (found := _shows_day_first(parts)) is not None:
        return found
    if cells.dialect.dayfirst is not None:
        return cells.dialect.dayfirst
    hints = {known.dayfirst, *(_shows_day_first(_date_parts(other)) for other in cells.columns.values())} - {None}
    if len(hints) != 1:  # only the day-first countries write dates with points
        doubtful = column.values.str.match(r"\d{1,2}[-/]\d{1,2}[-/]").to_numpy()
        cells.refuse(column, doubtful, "may have the day or the month first; set dayfirst to true or false")
    return hints != {False}


def _date_parts(column: Column) -> np.ndarray:
    """[distinct dates, 3]"""
    dates = column.values[column.values.str.match(_DAY_AND_MONTH)]
    parts = dates.str.replace(_DAY_AND_MONTH + ".*", r"\1 \2 \3", regex=True).unique()
    return np.array([part.split()[:3] for part in parts], int).reshape(-1, 3)


def _shows_day_first(parts: np.ndarray) -> bool | None:
    first, second, _ = parts.max(0, initial=0)
    return bool(first > 12) if max(first, second) > 12 else None
