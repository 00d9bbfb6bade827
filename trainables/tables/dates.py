"""Dates as people write them."""

import warnings

import numpy as np
import pandas as pd

from trainables.tables.cells import Cells, Column
from trainables.tables.schema import UNKNOWN, Notation

_DAY_AND_MONTH = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"
_YEAR_FIRST = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DAY, _MONTH = r"\d{1,2}\w{0,2}\W+", rf"({_MONTHS})[a-z]*\W+"
_NAMED_MONTH = rf"(?i)^([a-z]{{3,9}},? )?(({_DAY}{_MONTH}|{_MONTH}{_DAY})\d{{2,4}}|{_MONTH}\d{{4}})\b"
_SHORT_YEAR = r"(?i)^((?:\d{1,2}\W(?:\d{1,2}|[a-z]{3,9})|[a-z]{3,9} \d{1,2},?)\W)(DECADE\d)($|\s)"
_A_DAY = np.timedelta64(1, "D")


def days(cells: Cells, column: Column, known: Notation = UNKNOWN) -> np.ndarray:
    """Since 1970 for each distinct value, or NaN. Times with an offset are taken to UTC."""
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
