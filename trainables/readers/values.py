"""Numbers and truth values as people write them. Each function gives a float per distinct value, or NaN."""

import numpy as np
import pandas as pd

from trainables.data.schema import Notation
from trainables.readers.text_table import LIKE_THOUSANDS, Column, TextTable

TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_NUMBER = r"(?i)[+-]?(((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)(e[+-]?\d+)?|inf|infinity)"
_SPELLED = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}  # by the decimal mark
_CURRENCIES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN"
_UNIT = rf"[A-Z]{{0,2}}[$£¥₠-⃀]|%|^(?:{_CURRENCIES})\b|\s[^\d\s.,()+-]{{1,5}}$"


def truth_words(column: Column) -> pd.Series:
    """One text for all spellings of a truth word: y for Y, yes and YES. T, F and N stay three. NaN for other values."""
    lower = column.values.str.lower()
    return lower.str[:1].where(lower.isin(TRUTH))


def truths(column: Column) -> np.ndarray:
    return column.values.str.lower().map(TRUTH).to_numpy(np.float64)


def numbers(cells: TextTable, column: Column, known: Notation | None = None) -> np.ndarray:
    return readings(column)[decimal_mark(cells, column, known) or "."]


def readings(column: Column) -> dict[str, np.ndarray]:
    """The values under each decimal mark that reads the most of them."""
    return _parsed(column)[0]


def unit(column: Column) -> str | None:
    return _parsed(column)[1]


def decimal_mark(cells: TextTable, column: Column, known: Notation | None = None) -> str | None:
    """Where 1.234 or 1,234 could be either, the option decides, or else the other values and the study's file.

    `known` is None in a study. In a prediction, other rows may only settle a mark that nothing else does.
    """
    found, option = readings(column), cells.dialect.decimal
    shown = next(iter(found)) if len(found) == 1 else None
    if shown and known is None and option in (None, shown):
        return shown
    two_ways = _plain(column)[0].str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", na=False).to_numpy()
    if not two_ways.any():
        return shown
    commas, semicolons = column.values[two_ways].str.contains(",").any(), cells.separator == ";"
    usual = None if commas or semicolons else "."
    assumed = option or ((known.decimal or usual) if known else None)
    marks = {assumed, shown or (None if option else _mark_elsewhere(cells))} - {None} or {usual} - {None}
    if known and not option and marks == {"."} and commas and semicolons:  # such files mostly have decimal commas
        marks.add(",")
    if len(marks) != 1:
        cells.refuse(column, two_ways, 'may have a decimal mark or a thousands separator; set decimal to "." or ","')
    return marks.pop()


def _parsed(column: Column) -> tuple[dict[str, np.ndarray], str | None]:
    if "numbers" not in column.parsed:
        column.parsed["numbers"] = _parse_numbers(column)
    return column.parsed["numbers"]


def _plain(column: Column) -> tuple[pd.Series, str | None]:
    """The values without their unit, and that unit."""
    if "plain" not in column.parsed:
        column.parsed["plain"] = _without_unit(column)
    return column.parsed["plain"]


def _without_unit(column: Column) -> tuple[pd.Series, str | None]:
    text = column.values.mask(column.missing)
    if column.stored:  # 1.2340 shows no reader a thousands separator
        text = text.mask(text.str.fullmatch(LIKE_THOUSANDS, na=False), text + "0")
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    marked = text[text.str.contains(_UNIT, na=False) & text.str.contains(rf"^\W*(?:{_UNIT})?\W*\d", na=False)]
    units = marked.head(1000).str.extract(f"({_UNIT})")[0].value_counts(normalize=True)
    usual = str(units.index[0]) if len(units) and units.iloc[0] >= 0.9 else None
    if usual:
        text = text.str.replace(usual, "").str.strip()
    return text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True), usual  # as accountants write negatives


def _parse_numbers(column: Column) -> tuple[dict[str, np.ndarray], str | None]:
    if (column.values.head(100).str.contains(r"\.(?:\d{1,2}|\d{4,})$|^-?0\.")).any():  # no thousands separator
        try:
            return {".": _floats(column.values.mask(column.missing))}, None
        except ValueError:
            pass
    text, usual = _plain(column)
    scale = np.where(column.values.str.contains("[%\uff05]"), 0.01, 1) if usual else 1.0
    valid = {mark: text.str.fullmatch(pattern, na=False) for mark, pattern in _SPELLED.items()}
    most = max(mask.sum() for mask in valid.values())
    return {
        mark: scale * _floats(text.where(mask).str.replace(f"[ '+{other}]", "", regex=True).str.replace(",", "."))
        for (mark, mask), other in zip(valid.items(), ",.", strict=True)
        if mask.sum() == most
    }, usual and usual.strip()


def _floats(text: pd.Series) -> np.ndarray:
    return text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


def _mark_elsewhere(cells: TextTable) -> str | None:
    for column in cells.columns.values():
        found = readings(column)
        if len(found) == 1 and not column.stored and (np.isnan(*found.values()) == column.missing).all():
            return next(iter(found))
    return None
