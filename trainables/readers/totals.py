"""Rows that are totals. A word proves nothing: such a row holds only a label, and numbers that add up."""

import numpy as np

from trainables.readers import values
from trainables.readers.text_table import Column, TextTable

WORD = r"(?i)(.* )?(sub-?)?totals?:?|sum"
ROUNDING = 0.0051  # of a sum that is written with two decimals


def without_totals(cells: TextTable, example: Column | None, across_examples: bool) -> TextTable:
    """A total within an example is proved by that example's rows. One `across_examples` has no example of its own.

    That second kind depends on other examples, so a prediction never looks for it. `example` is None if all the rows
    are one example.
    """
    example = example or Column.constant("", "all", len(cells))
    alone = (example.counts == 1)[example.codes]
    marked = np.zeros(len(cells), bool)
    for column in cells.columns.values():
        if (words := column.values.str.fullmatch(WORD).to_numpy()).any():
            marked |= words[column.codes]
    marked[-1] |= alone[-1] and across_examples  # whatever the language of its label
    marked &= ~example.blank & (across_examples | ~alone)
    if not marked.any():
        return cells

    others = [column for column in cells.columns.values() if column is not example]
    words = sum((_is_text(column)[column.codes[marked]] for column in others), np.zeros(marked.sum(), int))
    rows = np.flatnonzero(marked)[words <= np.where(alone[marked], 0, 1)]
    if not len(rows):
        return cells
    changes = np.flatnonzero(np.diff(example.codes, prepend=-1))
    first = np.where(alone[rows], 0, changes[changes.searchsorted(rows, "right") - 1])
    after_last = np.maximum(first, np.concatenate([[0], rows[:-1] + 1]))
    totals = np.zeros(len(cells), bool)
    totals[rows] = _add_up(others, rows, first, ~alone[rows]) | _add_up(others, rows, after_last, ~alone[rows])
    return cells.without(totals, "it is a total, whose numbers are the sums of the rows above it")


def _is_text(column: Column) -> np.ndarray:
    return np.isnan(list(values.readings(column).values())).all(0) & ~column.missing


def _add_up(columns: list[Column], rows: np.ndarray, starts: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Whether each row's numbers are the sums of those from its start. Within an example, some may just repeat."""
    all_fit, some_sum = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    for column in columns:
        fits = (column.missing | _is_text(column))[column.codes[rows]]
        for reading in values.readings(column).values():
            numbers = reading[column.codes]
            own, above = numbers[rows], numbers[rows - 1]
            numbers[rows] = 0
            sums, counts = (np.concatenate([[0], np.nancumsum(each)]) for each in (numbers, np.abs(numbers) > 0))
            adds = np.isclose(own, sums[rows] - sums[starts], rtol=1e-6, atol=ROUNDING)
            fits |= adds | (within & (own == above))
            some_sum |= adds & (counts[rows] - counts[starts] > 1)  # one number alone would equal its copy
        all_fit &= fits
    return all_fit & some_sum
