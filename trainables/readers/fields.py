"""What each column holds: a number, a truth value, a date, a category, or nothing that a model can use."""

import re

import numpy as np

from trainables.data.schema import Field, FieldType, Notation
from trainables.readers import dates, values
from trainables.readers.text_table import Column, TextTable

LARGEST = 1e30
CODE_DIGITS = 5  # values that all have the same number of digits, and so many, are codes
QUANTITIES = 0.25  # a larger share of numbers or dates among a column's values shows that it holds no identifiers
IDENTIFIERS = "most of its values occur in one example only, as identifiers and free text do"
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|code|key|zip|sku|index))$|[a-z](ID|Id|No|Code)$")


def infer_type(cells: TextTable, column: Column) -> FieldType:
    """What most rows hold. A stray text among numbers is then refused, and does not make them categories."""
    truths, words = values.truths(column), values.truth_words(column)
    if column.share(np.isnan(truths)) <= 0.05 and words.nunique() == len(np.unique(truths[~np.isnan(truths)])) == 2:
        return "boolean"
    if column.share(dates.look_like_dates(column)) > 0.5:
        return "date"
    numbers = values.numbers(cells, column)
    read = ~np.isnan(numbers)
    if column.share(read) <= 0.5:
        return "category"
    strays = column.values[~read & ~column.missing]
    coded = len(strays) > 2 and strays.str.contains(r"\d").mean() > 0.5  # such as 85123A among 85123 and 85124
    whole = (numbers[read] == numbers[read].round()).all()
    return "category" if whole and (coded or _is_padded(column) or _CODE_NAME.search(column.name)) else "number"


def other_type(cells: TextTable, column: Column) -> FieldType | None:
    """Of a category whose values seldom recur: what it holds instead, unless its values are identifiers or text.

    So no column is left out for its name, or because some of its values could not be read.
    """
    lengths = column.values[~column.missing].str.count(r"\d")
    if _is_padded(column) or (
        lengths.min() == lengths.max() >= CODE_DIGITS and column.values.str.isalnum().mean() > 0.5
    ):
        return None
    if column.share(dates.look_like_dates(column) | column.values.str.match(r"\d{1,2}:\d\d").to_numpy()) > QUANTITIES:
        return "date"
    decimals = column.values.str.fullmatch(r"\D{0,6}\d+([.,]\d{3})*[.,]\d+\D{0,6}").to_numpy()
    return "number" if column.share(decimals | ~np.isnan(values.numbers(cells, column))) > QUANTITIES else None


def _is_padded(column: Column) -> bool:
    return bool(column.values.str.fullmatch(r"0\d+").any())


def reals(
    cells: TextTable, column: Column, kind: FieldType, advice: str = "", known: Notation | None = None
) -> np.ndarray:
    """A float for each distinct value; NaN where it is missing."""
    if kind == "date":
        found = dates.days(cells, column, known)
    else:
        found = values.numbers(cells, column, known)
        if kind == "boolean":
            found = np.where((found == 0) | (found == 1), found, values.truths(column))
    noun = "true or false" if kind == "boolean" else f"a {kind}"
    cells.refuse(column, np.isnan(found) & ~column.missing, f"is not {noun}; fix it or leave it empty{advice}")
    cells.refuse(column, np.abs(found) > LARGEST, f"is infinite or beyond {LARGEST:g}; fix it or leave it empty")
    return found + 0.0  # minus zero is zero


def field_of(cells: TextTable, column: Column, kind: FieldType, found: np.ndarray | None) -> Field:
    if found is None:
        return Field(column.name, kind, tuple(column.categories().values), gaps=bool(column.blank.any()))
    notation, gaps = Notation(), np.isnan(found)
    if kind == "date":
        notation = dates.notation(cells, column)
    elif kind == "number" and not gaps.all():
        notation = Notation(values.decimal_mark(cells, column), values.unit(column))
    span = () if kind == "boolean" or gaps.all() else (float(np.nanmin(found)), float(np.nanmax(found)))
    return Field(column.name, kind, (), notation, span, bool(gaps.any()))


def compare(cells: TextTable, column: Column, field: Field, found: np.ndarray) -> list[str]:
    """Refuse a new file's column if it is in other units than the study's. Gives what else sets it apart."""
    low, high = field.span or (-np.inf, np.inf)
    far, units = (
        (found < low - (high - low)) | (found > high + (high - low)),
        {field.notation.unit, values.unit(column)},
    )
    if field.type == "number" and len(units) > 1:
        theirs = f'"{field.notation.unit}"' if field.notation.unit else "none"
        cells.refuse(column, far if None in units else ~np.isnan(found), f"has another unit than the study's, {theirs}")
    ends = [np.datetime64(round(end), "D") if field.type == "date" else f"{end:.4g}" for end in field.span]
    findings = {
        f'a value of "{field.name}" far outside the study\'s, {" to ".join(map(str, ends))}': far,
        f'no value of "{field.name}", which the study always had; they get its mean': np.isnan(found)
        & (not field.gaps),
    }
    return [f"{column.rows_have(rows)} {finding}" for finding, rows in findings.items() if rows.any()]


def uselessness(column: Column, found: np.ndarray | None, examples: np.ndarray, members: np.ndarray) -> str | None:
    """Why no model should see a column. `found` holds its reals, if it is no category; the others are per row."""
    if len(column.values) == 1 or column.missing.all():
        return "it is empty" if column.missing.all() else "it is the same in every row"
    if found is None:
        holder = np.empty(len(column.values), np.int64)
        holder[column.codes] = examples
        shared = np.bincount(column.codes, holder[column.codes] != examples, len(holder)) > 0
        filled = column.counts * (column.values != "").to_numpy()
        if 2 * filled[shared].sum() < filled.sum():
            return IDENTIFIERS
        return None
    units = {"example": examples.max() + 1, "member set": members.max() + 1, "element": len(examples)}
    distinct = len(found) >= 10 and len(found) == units[level(column, examples, members)]
    if distinct and (found == found.round()).all() and np.ptp(found) < 1.5 * len(found):
        return "it is a running number, which would give away the order of the file"
    return None


def level(column: Column, examples: np.ndarray, members: np.ndarray) -> str:
    """The outermost level within which a column never changes."""
    for name, groups in (("example", examples), ("member set", members)):
        held = np.empty(groups.max() + 1, column.codes.dtype)
        held[groups] = column.codes
        if (held[groups] == column.codes).all():
            return name
    return "element"
