"""Work out what each column holds: a number, a boolean, a date, a category, or nothing that a model can use."""

import re

import numpy as np

from trainables.data.schema import Field, FieldType, Notation
from trainables.readers import dates, values
from trainables.readers.text_table import Column, TextTable

LARGEST = 1e30
CODE_DIGITS = 5  # values that all have the same number of digits, and at least this many, are codes
MIN_QUANTITY_SHARE = 0.25  # a column with a larger share of numbers or dates does not hold identifiers
IDENTIFIERS = "most of its values occur in one example only, as identifiers and free text do"
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|code|key|zip|sku))$|[a-z](ID|Id|No|Code)$")


def infer_type(table: TextTable, column: Column) -> FieldType:
    """Return the type of most rows. So a stray text among numbers is refused later, and does not make a category."""
    if not values.plain_readings(column):
        truths, words = values.truths(column), values.truth_words(column)
        if column.share(np.isnan(truths)) <= 0.05 and words.nunique() == len(np.unique(truths[~np.isnan(truths)])) == 2:
            return "boolean"
        if column.share(dates.look_like_dates(column)) > 0.5:
            return "date"
    numbers = values.numbers(table, column)
    is_number = ~np.isnan(numbers)
    if column.share(is_number) <= 0.5:
        return "category"
    non_numbers = column.values[~is_number & ~column.missing]
    # Codes such as 85123A may stand among 85123 and 85124.
    has_codes = len(non_numbers) > 2 and non_numbers.str.contains(r"\d").mean() > 0.5
    whole = (numbers[is_number] == numbers[is_number].round()).all()
    return "category" if whole and (has_codes or _is_padded(column) or _CODE_NAME.search(column.name)) else "number"


def fallback_type(table: TextTable, column: Column) -> FieldType | None:
    """Return another type for a category column whose values seldom repeat, or None for identifiers or free text.

    This way no column is left out because of its name, or because some of its values could not be parsed.
    """
    lengths = column.values[~column.missing].str.count(r"\d")
    if _is_padded(column) or (
        lengths.min() == lengths.max() >= CODE_DIGITS and column.values.str.isalnum().mean() > 0.5
    ):
        return None
    dates_or_times = dates.look_like_dates(column) | column.values.str.match(r"\d{1,2}:\d\d").to_numpy()
    if column.share(dates_or_times) > MIN_QUANTITY_SHARE:
        return "date"
    decimals = column.values.str.fullmatch(r"\D{0,6}\d+([.,]\d{3})*[.,]\d+\D{0,6}").to_numpy()
    return "number" if column.share(decimals | ~np.isnan(values.numbers(table, column))) > MIN_QUANTITY_SHARE else None


def _is_padded(column: Column) -> bool:
    """Return whether any value has leading zeros, as 007 has."""
    return bool(column.values.str.fullmatch(r"0\d+").any())


def reals(
    table: TextTable, column: Column, kind: FieldType, advice: str = "", known: Notation | None = None
) -> np.ndarray:
    """Return a float for each distinct value, or NaN if it is missing. Fail on a value that is not of this `kind`."""
    if kind == "date":
        parsed = dates.days(table, column, known)
    else:
        parsed = values.numbers(table, column, known)
        if kind == "boolean":
            parsed = np.where((parsed == 0) | (parsed == 1), parsed, values.truths(column))
    noun = "true or false" if kind == "boolean" else f"a {kind}"
    table.refuse(column, np.isnan(parsed) & ~column.missing, f"is not {noun}; fix it or leave it empty{advice}")
    table.refuse(column, np.abs(parsed) > LARGEST, f"is infinite or beyond {LARGEST:g}; fix it or leave it empty")
    return parsed + 0.0  # turns -0.0 into 0.0


def make_field(table: TextTable, column: Column, kind: FieldType, parsed: np.ndarray | None) -> Field:
    """Return the schema's Field for a column. `parsed` is the result of `reals`, or None for a category."""
    if parsed is None:
        return Field(column.name, kind, tuple(column.categories().values), gaps=bool(column.blank.any()))
    notation, gaps = Notation(), np.isnan(parsed)
    if kind == "date":
        notation = dates.notation(table, column)
    elif kind == "number" and not gaps.all():
        notation = Notation(values.decimal_mark(table, column), values.unit(column))
    span = () if kind == "boolean" or gaps.all() else (float(np.nanmin(parsed)), float(np.nanmax(parsed)))
    return Field(column.name, kind, (), notation, span, bool(gaps.any()))


def compare(table: TextTable, column: Column, field: Field, parsed: np.ndarray) -> list[str]:
    """Return notes on how a new file's column differs from the study's. Fail if it is in another unit."""
    low, high = field.span or (-np.inf, np.inf)
    far = (parsed < low - (high - low)) | (parsed > high + (high - low))
    units = {field.notation.unit, values.unit(column)}
    if field.type == "number" and len(units) > 1:
        theirs = f'"{field.notation.unit}"' if field.notation.unit else "none"
        table.refuse(
            column, far if None in units else ~np.isnan(parsed), f"has another unit than the study's, {theirs}"
        )
    ends = [np.datetime64(round(end), "D") if field.type == "date" else f"{end:.4g}" for end in field.span]
    new_gaps = np.isnan(parsed) & (not field.gaps)
    findings = {
        f'a value of "{field.name}" far outside the study\'s, {" to ".join(map(str, ends))}': far,
        f'no value of "{field.name}", which the study always had; they get its mean': new_gaps,
    }
    return [f"{column.rows_have(rows)} {finding}" for finding, rows in findings.items() if rows.any()]


def reason_to_drop(column: Column, parsed: np.ndarray | None, examples: np.ndarray, members: np.ndarray) -> str | None:
    """Return why no model should see this column, or None if it is usable.

    `parsed` is the result of `reals`, or None for a category. `examples` and `members` have one entry per row.
    """
    if len(column.values) == 1 or column.missing.all():
        return "it is empty" if column.missing.all() else "it is the same in every row"
    if parsed is None:
        an_example = np.empty(len(column.values), np.int64)
        an_example[column.codes] = examples
        # A value is shared if it occurs in more than one example.
        shared = np.bincount(column.codes, an_example[column.codes] != examples, len(an_example)) > 0
        filled = column.counts * (column.values != "").to_numpy()
        if 2 * filled[shared].sum() < filled.sum():
            return IDENTIFIERS
        return None
    counts = {"example": examples.max() + 1, "member set": members.max() + 1, "element": len(examples)}
    all_distinct = len(parsed) >= 10 and len(parsed) == counts[level(column, examples, members)]
    if all_distinct and (parsed == parsed.round()).all() and np.ptp(parsed) < 1.5 * len(parsed):
        return "it is a running number, which would give away the order of the file"
    return None


def level(column: Column, examples: np.ndarray, members: np.ndarray) -> str:
    """Return the outermost level within which the column is constant: "example", "member set" or "element"."""
    for name, groups in (("example", examples), ("member set", members)):
        group_code = np.empty(groups.max() + 1, column.codes.dtype)
        group_code[groups] = column.codes
        if (group_code[groups] == column.codes).all():
            return name
    return "element"
