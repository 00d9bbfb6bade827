"""Parse numbers and booleans as people write them. A parser returns one float per distinct value, or NaN."""

import numpy as np
import pandas as pd

from trainables.data.schema import Notation
from trainables.readers.text_table import LIKE_THOUSANDS, Column, TextTable

TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}
_NUMBER = r"(?i)[+-]?(((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)(e[+-]?\d+)?|inf|infinity)"
_NUMBER = _NUMBER.replace(r"\d", "[0-9]")  # Other scripts' digits match \d too, but cannot be converted.
_NUMBER_PATTERNS = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}  # keyed by the decimal mark
_CURRENCIES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN"
_UNIT = rf"[A-Z]{{0,2}}[$£¥₠-⃀]|%|^(?:{_CURRENCIES})\b|\s[^\d\s.,()+-]{{1,5}}$"


def truth_words(column: Column) -> pd.Series:
    """Return each boolean word's first letter in lower case, and NaN for other values.

    So Y, yes and YES all become y, while T, F and N stay three different values.
    """
    lower = column.values.str.lower()
    return lower.str[:1].where(lower.isin(TRUTH))


def truths(column: Column) -> np.ndarray:
    """Return 1 for each value that means true, 0 for false, and NaN for any other."""
    return column.values.str.lower().map(TRUTH).to_numpy(np.float64)


def numbers(table: TextTable, column: Column, known: Notation | None = None) -> np.ndarray:
    """Return each value as a number, or NaN. `known` is the notation of the study's file, in a prediction."""
    return readings(column)[decimal_mark(table, column, known) or "."]


def readings(column: Column) -> dict[str, np.ndarray]:
    """Return the parsed values, keyed by decimal mark. Only the mark that parses the most is kept, or both in a tie."""
    return _cached_numbers(column)[0]


def unit(column: Column) -> str | None:
    """Return the unit that the values are written with, such as "$" or "kg", or None."""
    return _cached_numbers(column)[1]


def decimal_mark(table: TextTable, column: Column, known: Notation | None = None) -> str | None:
    """Return the column's decimal mark, or None if it makes no difference. Fail if it is ambiguous.

    For values such as 1.234 or 1,234 the `decimal` option decides, or else the other values and the study's file do.
    `known` is the notation of the study's file, and is None in a study. In a prediction, other rows may only settle a
    mark that nothing else does.
    """
    by_mark, option = readings(column), table.dialect.decimal
    evident = next(iter(by_mark)) if len(by_mark) == 1 else None
    if evident and known is None and option in (None, evident):
        return evident
    if len(by_mark) == 2 and plain_readings(column):  # These are whole numbers.
        return None
    ambiguous = _cached_without_unit(column)[0].str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", na=False).to_numpy()
    if not ambiguous.any():
        return evident
    commas, semicolons = column.values[ambiguous].str.contains(",").any(), table.separator == ";"
    default = None if commas or semicolons else "."
    assumed = option or ((known.decimal or default) if known else None)
    observed = evident
    if not observed and not option:
        observed = _mark_of_any_column(table)
    marks = {assumed, observed} - {None}
    if not marks and default:
        marks = {default}
    if known and not option and marks == {"."} and commas and semicolons:  # such files mostly have decimal commas
        marks.add(",")
    if len(marks) != 1:
        table.refuse(column, ambiguous, 'may have a decimal mark or a thousands separator; set decimal to "." or ","')
    return marks.pop()


def _cached_numbers(column: Column) -> tuple[dict[str, np.ndarray], str | None]:
    if "numbers" not in column.parsed:
        column.parsed["numbers"] = _parse_numbers(column)
    return column.parsed["numbers"]


def _cached_without_unit(column: Column) -> tuple[pd.Series, str | None]:
    if "plain" not in column.parsed:
        column.parsed["plain"] = _without_unit(column)
    return column.parsed["plain"]


def _without_unit(column: Column) -> tuple[pd.Series, str | None]:
    """Return the values without their unit, and that unit."""
    text = column.values.mask(column.missing)
    if column.stored:  # pad 1.234 to 1.2340, so that its point cannot be taken for a thousands separator
        text = text.mask(text.str.fullmatch(LIKE_THOUSANDS, na=False), text + "0")
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("\u2212", "-").str.replace("\u2019", "'")
    with_unit = text[text.str.contains(_UNIT, na=False) & text.str.contains(rf"^\W*(?:{_UNIT})?\W*\d", na=False)]
    units = with_unit.head(1000).str.extract(f"({_UNIT})")[0].value_counts(normalize=True)
    main_unit = str(units.index[0]) if len(units) and units.iloc[0] >= 0.9 else None
    if main_unit:
        text = text.str.replace(main_unit, "").str.strip()
    # Accountants write -5 as (5) or 5-.
    return text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True), main_unit


def plain_readings(column: Column) -> dict[str, np.ndarray] | None:
    """Return `readings` if every value is a number as programs write it, and otherwise None.

    This is the fast path. Each other test of a column compiles a pattern, which adds up over hundreds of columns.
    """
    if "plain numbers" not in column.parsed:
        text, marks = column.values.mask(column.missing), ""
        if column.values.head(100).str.contains(r"\.(?:\d{1,2}|\d{4,})$|^-?0\.").any():
            marks = "."  # A value such as 1.5 or 0.123 shows that the point is not a thousands separator.
        elif text.str.fullmatch("-?[0-9]+", na=True).all():
            marks = ".,"
        try:
            column.parsed["plain numbers"] = dict.fromkeys(marks, _floats(text)) if marks else None
        except ValueError:
            column.parsed["plain numbers"] = None
    return column.parsed["plain numbers"]


def _parse_numbers(column: Column) -> tuple[dict[str, np.ndarray], str | None]:
    """Return what `readings` and `unit` return."""
    if plain := plain_readings(column):
        return plain, None
    text, main_unit = _cached_without_unit(column)
    scale = np.where(column.values.str.contains("[%\uff05]"), 0.01, 1) if main_unit else 1.0
    valid = {mark: text.str.fullmatch(pattern, na=False) for mark, pattern in _NUMBER_PATTERNS.items()}
    most = max(mask.sum() for mask in valid.values())
    return {
        mark: scale * _floats(text.where(mask).str.replace(f"[ '+{thousands}]", "", regex=True).str.replace(",", "."))
        for (mark, mask), thousands in zip(valid.items(), ",.", strict=True)
        if mask.sum() == most
    }, main_unit and main_unit.strip()


def _floats(text: pd.Series) -> np.ndarray:
    return text.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)


def _mark_of_any_column(table: TextTable) -> str | None:
    """Return the decimal mark of the first column whose texts are all numbers under one mark only, or None."""
    for column in table.columns.values():
        found = readings(column)
        if len(found) == 1 and not column.stored and (np.isnan(*found.values()) == column.missing).all():
            return next(iter(found))
    return None
