"""What each column holds: a number, a truth value, a date, a category, or nothing that a model can use."""

import re

import numpy as np

from trainables.tables import values
from trainables.tables.cells import Cells, Column
from trainables.tables.schema import Field, FieldType

LARGEST = 1e30
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|code|key|zip|sku|index))$|[a-z](ID|Id|No|Code)$")


def infer_type(cells: Cells, column: Column) -> FieldType:
    """What most rows hold. A stray text among numbers is then refused, and does not make them categories."""
    present = column.counts * ~column.missing
    truths = values.truths(column)
    if present[np.isnan(truths)].sum() <= 0.05 * present.sum() and len(np.unique(truths[~np.isnan(truths)])) == 2:
        return "boolean"
    if 2 * present[~np.isnan(values.days(cells, column))].sum() > present.sum():
        return "date"
    numbers = values.numbers(cells, column)
    read = ~np.isnan(numbers)
    if 2 * present[read].sum() <= present.sum():
        return "category"
    strays = column.values[~read & ~column.missing]
    coded = len(strays) > 2 and strays.str.contains(r"\d").mean() > 0.5  # such as 85123A among 85123 and 85124
    padded = column.values.str.fullmatch(r"0\d+").any()
    whole = (numbers[read] == numbers[read].round()).all()
    return "category" if whole and (coded or padded or _CODE_NAME.search(column.name)) else "number"


def reals(cells: Cells, column: Column, kind: FieldType, advice: str = "") -> np.ndarray:
    """A float for each distinct value; NaN where it is missing."""
    if kind == "date":
        found = values.days(cells, column)
    else:
        found = values.numbers(cells, column)
        if kind == "boolean":
            found = np.where((found == 0) | (found == 1), found, values.truths(column))
    noun = "true or false" if kind == "boolean" else f"a {kind}"
    cells.refuse(column, np.isnan(found) & ~column.missing, f"is not {noun}; fix it or leave it empty{advice}")
    cells.refuse(column, np.abs(found) > LARGEST, f"is infinite or beyond {LARGEST:g}; fix it or leave it empty")
    return found + 0.0  # minus zero is zero


def field_of(column: Column, kind: FieldType) -> Field:
    return Field(column.name, kind, tuple(column.categories().values) if kind == "category" else ())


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
            return "most of its values occur in one example only, as identifiers and free text do"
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
