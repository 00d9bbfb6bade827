"""A summary of the inputs that were read from a user's files, with which other such data can be compared."""

import numpy as np

from trainables.data.canonical import row_digests
from trainables.data.schema import Schema
from trainables.data.sets import Sets

COMPARED_CATEGORIES = 10  # of each column


def digests(sets: Sets) -> tuple[np.ndarray, np.ndarray]:
    """Return digests, and the example of each. There is one for each stored bag, or else for each example."""
    if sets.stored:
        return sets.stored.digests, _starts(sets).searchsorted(sets.stored.offsets[:-1], "right") - 1
    return np.add.reduceat(row_digests(sets), _starts(sets)), np.arange(len(sets.counts))


def commonest_tokens(sets: Sets) -> np.ndarray:
    """Return [tokens, 2]: the column and the code of each."""
    found = []
    for column, tokens in enumerate(sets.tokens.T):
        codes, counts = np.unique(tokens, return_counts=True)
        found += [(column, code) for code in codes[(-counts).argsort(kind="stable")[:COMPARED_CATEGORIES]]]
    return np.array(found, np.int64).reshape(-1, 2)


def example_means(sets: Sets, schema: Schema, tokens: np.ndarray) -> dict[str, np.ndarray]:
    """Return each example's mean of each input, by a name for the user. It is NaN where an example has no value."""
    starts, sizes = _starts(sets), sets.elements()
    means = {"the logarithm of the set size": np.log(sizes)}
    for name, column in schema.real_columns().items():
        values = sets.reals[:, column]
        counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
        means[f'"{name}"'] = np.add.reduceat(np.nan_to_num(values), starts) / np.where(counts, counts, np.nan)
    fields = [field for field in schema.fields if field.is_token]
    for column, code in tokens:
        name = f'the share of "{fields[column].categories[code]}" in "{fields[column].name}"'
        means[name] = np.add.reduceat(sets.tokens[:, column] == code, starts, dtype=np.int64) / sizes
    if stored := sets.stored:
        sums = stored.moments[:, 0] * np.diff(stored.offsets)[:, None]
        of_examples = np.add.reduceat(sums, stored.offsets.searchsorted(starts)) / sizes[:, None]
        names = schema.feature_names if len(set(schema.feature_names)) == stored.width else range(stored.width)
        means |= {f"feature {name}": column for name, column in zip(names, of_examples.T, strict=True)}
    return means


def moments(means: dict[str, np.ndarray]) -> np.ndarray:
    """Return [3, inputs]: over the examples that have a value, their number, their mean and their variance."""
    values = np.ma.masked_invalid(np.array(list(means.values())))
    return np.stack([values.count(1), values.mean(1).filled(0), values.var(1).filled(0)])


def _starts(sets: Sets) -> np.ndarray:
    """Sets that were read from files lie one after another, and none is empty."""
    return sets.member_offsets[sets.example_offsets[:-1]]
