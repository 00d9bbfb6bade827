"""Find and drop rows of totals. The word "total" is not enough: the row must hold only a label and correct sums."""

import numpy as np

from trainables.readers import values
from trainables.readers.text_table import Column, TextTable

TOTAL_LABEL = r"(?i)(.* )?(sub-?)?totals?:?|sum"
ROUNDING = 0.0051  # the tolerance for a sum that is written with two decimals


def without_totals(table: TextTable, example: Column | None, across_examples: bool) -> TextTable:
    """Return the table without its rows of totals. `example` is None if all the rows are one example.

    A total within an example is checked against that example's rows. With `across_examples`, totals that belong to no
    example are dropped too. Those depend on other examples, so a prediction never looks for them.
    """
    example = example or Column.constant("", "all", len(table))
    alone = (example.counts == 1)[example.codes]
    candidates = np.zeros(len(table), bool)
    for column in table.columns.values():
        if (words := column.values.str.fullmatch(TOTAL_LABEL).to_numpy()).any():
            candidates |= words[column.codes]
    candidates[-1] |= alone[-1] and across_examples  # the last row may be a grand total in any language
    candidates &= ~example.blank & (across_examples | ~alone)
    if not candidates.any():
        return table

    others = [column for column in table.columns.values() if column is not example]
    words = sum((_is_text(column)[column.codes[candidates]] for column in others), np.zeros(candidates.sum(), int))
    rows = np.flatnonzero(candidates)[words <= np.where(alone[candidates], 0, 1)]
    if not len(rows):
        return table
    # A total may sum from the start of its example (of the table, if it has none), or from the previous total.
    changes = np.flatnonzero(np.diff(example.codes, prepend=-1))
    first = np.where(alone[rows], 0, changes[changes.searchsorted(rows, "right") - 1])
    after_last = np.maximum(first, np.concatenate([[0], rows[:-1] + 1]))
    totals = np.zeros(len(table), bool)
    totals[rows] = _are_sums(others, rows, first, ~alone[rows]) | _are_sums(others, rows, after_last, ~alone[rows])
    return table.without(totals, "it is a total, whose numbers are the sums of the rows above it")


def _is_text(column: Column) -> np.ndarray:
    """Return a mask of the distinct values that are neither numbers nor missing."""
    return np.isnan(list(values.readings(column).values())).all(0) & ~column.missing


def _are_sums(columns: list[Column], rows: np.ndarray, starts: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Return whether the numbers in each of `rows` are the sums of the rows above it, beginning at its start.

    Where `within` is set, the total is inside an example, and some of its numbers may just repeat the row above.
    """
    all_fit, some_sum = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    for column in columns:
        fits = (column.missing | _is_text(column))[column.codes[rows]]
        for reading in values.readings(column).values():
            numbers = reading[column.codes]
            own, above = numbers[rows], numbers[rows - 1]
            numbers[rows] = 0
            sums, counts = (np.concatenate([[0], np.nancumsum(terms)]) for terms in (numbers, np.abs(numbers) > 0))
            adds = np.isclose(own, sums[rows] - sums[starts], rtol=1e-6, atol=ROUNDING)
            fits |= adds | (within & (own == above))
            some_sum |= adds & (counts[rows] - counts[starts] > 1)  # a sum of one number may be just a copy
        all_fit &= fits
    return all_fit & some_sum
