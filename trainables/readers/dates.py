"""Dates as people write them. Each is rewritten with its year first, so that pandas has no order to guess."""

import warnings

import numpy as np
import pandas as pd

from trainables.data.schema import Notation
from trainables.readers.text_table import Column, TextTable

_THREE_NUMBERS = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b"
_YEAR_FIRST = r"^(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DAY, _MONTH = r"\d{1,2}\w{0,2}\W+", rf"({_MONTHS})[a-z]*\W+"
_NAMED_MONTH = rf"(?i)^([a-z]{{3,9}},? )?(({_DAY}{_MONTH}|{_MONTH}{_DAY})\d{{2,4}}|{_MONTH}\d{{4}})\b"
_SHORT_YEAR = r"(?i)^((?:\d{1,2}\W(?:\d{1,2}|[a-z]{3,9})|[a-z]{3,9} \d{1,2},?)\W)(DECADE\d)($|\s)"
_NAMED_OFFSET = r" ?(?:GMT|UTC) ?([+-]\d[\d:]*)(?: \(.*\))?$"  # dateutil would turn its sign round
_ZONE_NAME = r".*\d:\d\d\S*(?: ?[AaPp][Mm])? +\(?[A-Za-z][A-Za-z/_ ]{2,}\)?(?: \d{4})?$"
_SERIAL, _SERIAL_OF_1970 = r"[2-5]\d{4}([.,]\d+)?", 25569  # a spreadsheet's count of days, from 1954 to 2064
_A_DAY = np.timedelta64(1, "D")


def look_like_dates(column: Column) -> np.ndarray:
    text = column.values
    return (text.str.match(rf"{_YEAR_FIRST}|{_THREE_NUMBERS}|^\d{{4}}-\d\d$") | text.str.match(_NAMED_MONTH)).to_numpy()


def may_be_serials(column: Column) -> bool:
    """Whether these numbers may be dates that a spreadsheet wrote without their format."""
    return bool(column.values[~column.missing].str.fullmatch(_SERIAL).all())


def days(cells: TextTable, column: Column, known: Notation | None = None) -> np.ndarray:
    """Since 1970 for each distinct value, or NaN. Times with an offset are taken to UTC, and others as they stand."""
    dated = look_like_dates(column)
    text = column.values.str.replace(_NAMED_OFFSET, r" \1", regex=True).str.replace(
        r" (GMT|UTC)\b", " +0000", regex=True
    )
    zoned = dated & text.str.match(_ZONE_NAME).to_numpy()
    cells.refuse(column, zoned, "names a time zone, which may mean several; write its offset, or ignore the column")
    text, order = text[dated].str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True), notation(cells, column, known)
    if order.yearfirst:  # its year goes last, to be read as other short years are
        text = text.str.replace(r"^(\d\d)[-/.](\d{1,2})[-/.](\d{1,2})\b", r"\3/\2/\1", regex=True)
    for decade, century in (("[0-4]", "20"), ("[5-9]", "19")):
        short = _SHORT_YEAR.replace("DECADE", decade)
        if text.str.match(short).any():
            text = text.str.replace(short, rf"\g<1>{century}\2\3", regex=True)
    if order.dayfirst is not None:
        text = text.str.replace(_THREE_NUMBERS, r"\3-\2-\1" if order.dayfirst else r"\3-\1-\2", regex=True)
    text = text[~text.str.match(r"\d{4}-(1[3-9]|[2-9]\d)")]  # dateutil would take such a month for the day
    serials = column.values.where(column.values.str.fullmatch(_SERIAL)).str.replace(",", ".")
    result = serials.astype(float).to_numpy() - _SERIAL_OF_1970
    for form in ("ISO8601", "mixed"):  # the second is slow
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(text, format=form, utc=True, errors="coerce")
        result[text.index] = (moments.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64(0, "us")) / _A_DAY
        text = text[moments.isna()]
    return result


def notation(cells: TextTable, column: Column, known: Notation | None = None) -> Notation:
    """The order of the parts of dates that are three numbers: the options decide, or else the study's file does.

    `known` is None in a study. In a prediction, other rows may only settle an order that nothing else does.
    """
    parts, dialect = _parts(column), cells.dialect
    if not len(parts):
        return Notation()
    short = parts[:, 2].max() < 100
    if short and (dialect.yearfirst or (known and known.yearfirst and dialect.dayfirst is None)):
        return Notation(dayfirst=True, yearfirst=True)
    if dialect.dayfirst is not None:
        return Notation(dayfirst=dialect.dayfirst, yearfirst=False if short else None)
    if short and parts[:, 1].max() <= 12 and parts[:, 2].max() <= 31 and not (known and known.yearfirst is False):
        # Only programs write a short year first, with dashes. Elsewhere the year is what varies least.
        dashed = column.values.str.match(r"\d\d-\d\d?-\d\d\b").to_numpy()
        doubtful = ~column.missing if len(set(parts[:, 2])) > max(3, len(set(parts[:, 0]))) else dashed
        cells.refuse(column, doubtful, "may have the year first or last; set yearfirst to true, or set dayfirst")

    shown = _shows_day_first(parts)
    dotted = not column.values.str.match(r"\d{1,2}[-/]\d{1,2}[-/]").any()  # only day-first countries write points
    assumed = known.dayfirst if known and known.dayfirst is not None else True if dotted else None
    if shown is not None and known is None:
        assumed = None
    hints = {shown, assumed} - {None} or {_shows_day_first(_parts(other)) for other in cells.columns.values()} - {None}
    two_ways = (parts[:, :2] <= 12).all(1) & (parts[:, 0] != parts[:, 1])
    if len(hints) != 1 and two_ways.any():
        doubtful = column.values.str.match(r"(0?\d|1[0-2])[-/.](0?\d|1[0-2])[-/.]").to_numpy()
        cells.refuse(column, doubtful, "may have the day or the month first; set dayfirst to true or false")
    return Notation(dayfirst=hints != {False} if shown is None else shown, yearfirst=False if short else None)


def _parts(column: Column) -> np.ndarray:
    """[distinct dates, 3]"""
    dates = column.values[column.values.str.match(_THREE_NUMBERS)]
    parts = dates.str.replace(_THREE_NUMBERS + ".*", r"\1 \2 \3", regex=True).unique()
    return np.array([part.split()[:3] for part in parts], int).reshape(-1, 3)


def _shows_day_first(parts: np.ndarray) -> bool | None:
    first, second, _ = parts.max(0, initial=0)
    return bool(first > 12) if max(first, second) > 12 else None
