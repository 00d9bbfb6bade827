"""Refusing a Dataset from a user's own task if it would give wrong results, or read outside an array."""

import numpy as np

from trainables.data import Dataset
from trainables.errors import InputError
from trainables.targets import TARGETS
from trainables.targets.metrics import METRICS


def check(data: Dataset) -> None:
    if not isinstance(data, Dataset):
        raise InputError(f"load must return a Dataset, not {type(data).__name__}")
    sets, splits = data.sets, [(data.train, data.validation, data.test), *data.folds]
    elements, used = len(sets.reals if sets.rows is None else sets.rows), [np.concatenate(split) for split in splits]
    rules = {
        "tokens and reals must be matrices with as many rows": lambda: (
            sets.tokens.ndim == sets.reals.ndim == 2 and len(sets.tokens) == len(sets.reals)
        ),
        "the sizes of the member sets must add up to the elements": lambda: _divides(sets.member_offsets, elements),
        "the examples' counts must add up to the member sets": lambda: _divides(
            sets.example_offsets, len(sets.members)
        ),
        "members must be numbers of member sets": lambda: _indexes(sets.members, len(sets.member_offsets) - 1),
        "rows must be numbers of rows": lambda: sets.rows is None or _indexes(sets.rows, len(sets.reals)),
        "each example needs one finite target": lambda: (
            data.targets.shape == sets.counts.shape and np.isfinite(data.targets).all()
        ),
        "reals must be finite, or NaN where missing": lambda: not np.isinf(sets.reals).any(),
        "ordered sets need a real to be ordered by": lambda: sets.reals.shape[1] or not sets.ordered,
        "the splits must be numbers of examples, and none empty": lambda: (
            all(len(part) for split in splits for part in split) and _indexes(np.concatenate(used), len(data.targets))
        ),
        "no example may be in two splits": lambda: all(len(np.unique(each)) == len(each) for each in used),
        "groups and names need one entry for each example": lambda: all(
            np.shape(labels) == data.targets.shape for labels in (data.groups, data.names) if labels is not None
        ),
        "no group may be in two splits": lambda: all(
            sum(len(np.unique(data.units[part])) for part in split) == len(np.unique(data.units[each]))
            for split, each in zip(splits, used, strict=True)
        ),
        f"kind and metric must fit each other; metrics are {', '.join(METRICS)}": lambda: (
            data.kind in TARGETS and data.metric in data.target.metrics
        ),
    }
    for rule, holds in rules.items():
        if not holds():
            raise InputError(rule)
    if problem := data.target.problem(data.targets):
        raise InputError(problem)


def _divides(offsets: np.ndarray, total: int) -> bool:
    return bool(
        offsets.dtype == np.int64 and offsets[0] == 0 and offsets[-1] == total and (np.diff(offsets) >= 0).all()
    )


def _indexes(values: np.ndarray, count: int) -> bool:
    return bool(values.dtype == np.int64 and ((values >= 0) & (values < count)).all())
