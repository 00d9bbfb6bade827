"""Read the targets and the groups of new data, in the terms of the study whose model is to be scored on it."""

import numpy as np
import pandas as pd

from trainables.readers import fields, target_column
from trainables.readers.new_data import NewData
from trainables.readers.options import TableOptions
from trainables.readers.target_column import Labels
from trainables.readers.target_values import TargetValues
from trainables.readers.text_table import Column, normalize_spelling
from trainables.targets import Target


def read(
    new: NewData, options: TableOptions, target: Target
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, list[str]]:
    """Return the places of the examples that have a target, their values, their groups if there are any, and notes."""
    files = [*filter(None, [new.listed]), Labels(new.table, new.names)]
    names, notes = pd.Index(new.names.values), []
    labels = files[0].of_examples(new.names.values)
    if not new.listed and not any(map(labels.table.find, options.target_names)):
        labels.table.fail(f'it has no column "{options.target_names[0]}"; if another file has, give that as --targets')
    if options.is_survival:
        known = TargetValues.read(labels, options, new.names.values).values
    else:
        parts = target.parts or [(options.target_names[0], target.classes)]
        may_lack = any(labels.table.find(name) for name, _ in parts)
        known = pd.concat([_column(labels, name, classes, may_lack) for name, classes in parts], axis=1)
    matrix = known.reindex(names).to_numpy(np.float64)
    labelled = ~np.isnan(matrix).all(1)
    if not labelled.all():
        notes.append(f"{(~labelled).sum():,} examples have no target and are not scored, such as {names[~labelled][0]}")
    groups = None
    if having := next((file for file in files if file.table.find(options.group)), None):
        groups = having.texts(having.table[options.group]).reindex(names).fillna("").to_numpy(object)[labelled]
    elif options.group is not None:
        notes.append(f'it has no column "{options.group}", so the intervals take every example as independent')
    found = matrix[labelled] if target.parts else matrix[labelled, 0]
    if len(found) and target.metric == "poisson" and (problem := target.problem(found)):
        new.table.fail(problem)
    return np.flatnonzero(labelled), found, groups, notes


def _column(labels: Labels, name: str, classes: tuple[str, ...], may_lack: bool) -> pd.Series:
    """A class may be spelled as a study's reader would accept: in another case, as another truth word, or as 1.0."""
    if may_lack and not labels.table.find(name):
        return pd.Series(index=labels.names.values, dtype=float)
    table, column = labels.table, labels.table[name]
    if not classes:
        return labels.per_example(column, fields.reals(table, column, "number")[column.codes])
    known = Column(name, np.arange(len(classes)), pd.Series(classes, dtype=str))
    codes = pd.Series(np.nan, column.values.index)
    for spelled in (lambda c: c.values, lambda c: normalize_spelling(c.values), _truths):
        spellings = pd.Series(spelled(known)).dropna().drop_duplicates(keep=False)
        codes = codes.fillna(pd.Series(spelled(column)).map(pd.Series(spellings.index, spellings)))
    problem = f"is none of the study's classes, which are {', '.join(classes[:20])}"
    table.refuse(column, codes.isna().to_numpy() & ~column.missing, problem)
    return labels.per_example(column, codes.to_numpy()[column.codes])


def _truths(column: Column) -> pd.Series:
    return normalize_spelling(column.values).map(target_column.TRUTHS)
