"""Parse dates as people write them. Each is rewritten with its year first, so that pandas need not guess the order."""

import re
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
_NAMED_OFFSET = r" ?(?:GMT|UTC) ?([+-]\d[\d:]*)(?: \(.*\))?$"  # dateutil would reverse this offset's sign
_ZONE_NAME = r".*\d:\d\d\S*(?: ?[AaPp][Mm])? +\(?[A-Za-z][A-Za-z/_ ]{2,}\)?(?: \d{4})?$"
_SERIAL, _SERIAL_OF_1970 = r"[2-5]\d{4}([.,]\d+)?", 25569  # spreadsheet day numbers, from 1954 to 2064
_A_DAY = np.timedelta64(1, "D")


def look_like_dates(column: Column) -> np.ndarray:
    """Return a mask of the distinct values that are written like dates."""
    text = column.values
    return (text.str.match(rf"{_YEAR_FIRST}|{_THREE_NUMBERS}|^\d{{4}}-\d\d$") | text.str.match(_NAMED_MONTH)).to_numpy()


def may_be_serials(column: Column) -> bool:
    """Return whether these numbers may be dates that a spreadsheet wrote as plain day numbers."""
    present = column.values[~column.missing]
    return all(re.fullmatch(_SERIAL, text) for text in present)


def days(table: TextTable, column: Column, known: Notation | None = None) -> np.ndarray:
    """Return each distinct value as days since 1970, or NaN. Only times with an offset are converted to UTC."""
    is_date = look_like_dates(column)
    text = column.values.str.replace(_NAMED_OFFSET, r" \1", regex=True).str.replace(
        r" (GMT|UTC)\b", " +0000", regex=True
    )
    names_zone = is_date & text.str.match(_ZONE_NAME).to_numpy()
    table.refuse(
        column, names_zone, "names a time zone, which may mean several; write its offset, or ignore the column"
    )
    text, order = text[is_date].str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True), notation(table, column, known)
    if order.yearfirst:  # move the year to the end, where the code below expands two-digit years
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
    for form in ("ISO8601", "mixed"):  # "mixed" is slow, so it gets only what ISO 8601 cannot parse
        with warnings.catch_warnings(action="ignore"):
            timestamps = pd.to_datetime(text, format=form, utc=True, errors="coerce")
        utc = timestamps.dt.tz_localize(None).to_numpy("datetime64[us]")
        result[text.index] = (utc - np.datetime64(0, "us")) / _A_DAY
        text = text[timestamps.isna()]
    return result


def notation(table: TextTable, column: Column, known: Notation | None = None) -> Notation:
    """Return the order of day, month and year in dates such as 03/04/21. Fail if it is ambiguous.

    The options decide, or else the study's file does. `known` is the notation of the study's file, and is None in a
    study. In a prediction, other rows may only settle an order that nothing else does.
    """
    parts, dialect = _date_parts(column), table.dialect
    if not len(parts):
        return Notation()
    short_year = parts[:, 2].max() < 100
    if short_year and (dialect.yearfirst or (known and known.yearfirst and dialect.dayfirst is None)):
        return Notation(dayfirst=True, yearfirst=True)
    if dialect.dayfirst is not None:
        return Notation(dayfirst=dialect.dayfirst, yearfirst=False if short_year else None)
    if short_year and parts[:, 1].max() <= 12 and parts[:, 2].max() <= 31 and not (known and known.yearfirst is False):
        # Only programs put a two-digit year first, and they use dashes. Otherwise the year is the part that varies
        # least.
        dashed = column.values.str.match(r"\d\d-\d\d?-\d\d\b").to_numpy()
        doubtful = ~column.missing if len(set(parts[:, 2])) > max(3, len(set(parts[:, 0]))) else dashed
        table.refuse(column, doubtful, "may have the year first or last; set yearfirst to true, or set dayfirst")

    evident = _shows_day_first(parts)
    dotted = not column.values.str.match(r"\d{1,2}[-/]\d{1,2}[-/]").any()  # only day-first countries write points
    assumed = True if dotted else None
    if known and known.dayfirst is not None:
        assumed = known.dayfirst
    if evident is not None and known is None:
        assumed = None
    hints = {evident, assumed} - {None}
    if not hints:
        hints = {_shows_day_first(_date_parts(other)) for other in table.columns.values()} - {None}
    ambiguous = (parts[:, :2] <= 12).all(1) & (parts[:, 0] != parts[:, 1])
    if len(hints) != 1 and ambiguous.any():
        doubtful = column.values.str.match(r"(0?\d|1[0-2])[-/.](0?\d|1[0-2])[-/.]").to_numpy()
        table.refuse(column, doubtful, "may have the day or the month first; set dayfirst to true or false")
    return Notation(dayfirst=hints != {False} if evident is None else evident, yearfirst=False if short_year else None)


def _date_parts(column: Column) -> np.ndarray:
    """Return the numbers of the dates such as 03/04/21, in the order written, with shape [distinct dates, 3]."""
    dates = column.values[column.values.str.match(_THREE_NUMBERS)]
    parts = dates.str.replace(_THREE_NUMBERS + ".*", r"\1 \2 \3", regex=True).unique()
    return np.array([part.split()[:3] for part in parts], int).reshape(-1, 3)


def _shows_day_first(parts: np.ndarray) -> bool | None:
    """Return whether the day comes first, or None if no number above 12 shows it."""
    first, second, _ = parts.max(0, initial=0)
    return bool(first > 12) if max(first, second) > 12 else None
