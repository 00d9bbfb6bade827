"""A `table` task from its options to a Dataset, with an account of what was understood."""

import numpy as np
import pandas as pd

from trainables.data import Dataset, Split
from trainables.tables import encoding, objectives, sources, splits, targets
from trainables.tables.encoding import Grouping
from trainables.tables.inputs import Inputs
from trainables.tables.options import TableOptions
from trainables.tables.schema import Layout, Schema
from trainables.tables.targets import Labels

LEAST_EXAMPLES = 10
SMALL_DATA, DEFAULT_FOLDS = 1000, 5  # fewer examples than the first are cross-validated


def load(options: TableOptions, rng: np.random.Generator) -> Dataset:
    layout = options.layout
    cells = sources.with_examples(sources.read(options.path, layout, options), layout)
    grouping = Grouping.of(cells, layout)
    labels = Labels(cells, grouping.names)
    if options.targets:
        outline = Layout(sources.example_name(cells, layout), header=options.header)
        by_target = Layout(str(options.target), header=options.header)  # that column tells its header, and its sheet
        second = sources.with_examples(sources.read(options.targets, by_target, options.for_targets), outline)
        labels = Labels(second, second[outline.example].identifiers())
    known, names = targets.read(labels, str(options.target), options.predicted)
    unlabelled = known.index.get_indexer(pd.Index(grouping.names.values)) < 0
    reason = f'"{options.target}" is empty or marked as missing for their example ({unlabelled.sum():,} such)'
    rest = cells.without(unlabelled[grouping.examples], reason)
    grouping = Grouping.of(rest, layout) if unlabelled.any() else grouping
    examples = pd.Index(grouping.names.values)
    if len(examples) < LEAST_EXAMPLES:
        cells.fail(f"it has {len(examples)} examples with a target; a study needs at least {LEAST_EXAMPLES}")

    values, kind, classes = targets.coded(labels, str(options.target), known[examples].to_numpy(), names)
    own = Labels(rest, grouping.names)
    holders = [labels, own] if options.targets else [own]
    named = _groups(options, holders, examples)
    groups = np.arange(len(examples))
    if options.group is not None:
        codes = named.factorize(sort=True)[0]
        groups = np.where(codes < 0, -1 - groups, codes)  # an example without a group is its own
    divided = _divide(options, holders, examples, values, groups, rng)
    metric = options.metric or objectives.default(values, len(classes), divided, groups)
    if reason := objectives.refusal(metric, str(options.target), values, kind, len(classes), divided):
        cells.fail(reason)
    inputs = Inputs(options, rest, grouping, values, bool(classes), [np.concatenate(split[:2]) for split in divided])
    schema = Schema(layout, inputs.choose())

    notes = [*rest.notes, *(labels.cells.notes if options.targets else []), *inputs.notes()]
    if len(known) > len(examples):
        notes.append(f"{len(known) - len(examples):,} targets left out: their example has no rows")
    if kind == "integer" and len(np.unique(values)) <= 20:
        notes.append(f'"{options.target}" is predicted as a number; if its values are classes, set predict: class')
    sets, folds = encoding.encode(rest, grouping, schema)[0], divided if len(divided) > 1 else ()
    return Dataset(
        *(sets, values, kind, metric, *divided[0], classes),
        folds=folds,
        schema=schema,
        notes=tuple(notes),
        groups=None if options.group is None else named.fillna("").to_numpy(object),
        names=examples.to_numpy(object),
        leaks=tuple(tuple(name for name, where in inputs.leaks.items() if where[i]) for i in range(len(folds))),
    )


def _holder(holders: list[Labels], name: object) -> Labels:
    """The file that has this column."""
    return next((labels for labels in holders if labels.cells.find(name)), holders[0])


def _groups(options: TableOptions, holders: list[Labels], examples: pd.Index) -> pd.Series:
    """Each example's group, which is missing where it has none."""
    if options.group is None:
        return pd.Series(index=examples, dtype=str)
    labels = _holder(holders, options.group)
    return labels.texts(labels.cells[options.group].identifiers()).reindex(examples)


def _divide(
    options: TableOptions,
    holders: list[Labels],
    examples: pd.Index,
    values: np.ndarray,
    groups: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Split, ...]:
    if options.split is None:
        count = options.folds or (DEFAULT_FOLDS if len(examples) < SMALL_DATA else 1)
        return splits.folds(values, groups, count, rng) if count > 1 else (splits.one_split(values, groups, rng),)

    labels = _holder(holders, options.split)
    column = labels.cells[options.split]
    meanings = column.values.str.lower().map(splits.NAMES).to_numpy(np.float64)
    wrong = np.isnan(meanings) & (column.values != "").to_numpy()
    labels.cells.refuse(column, wrong, "is not train, validation or test")
    roles = labels.per_example(column, meanings[column.codes]).reindex(examples)
    if roles.isna().any():
        labels.cells.fail(f'example {roles.isna().idxmax()} has no value of "{column.name}"')
    if not {splits.TRAIN, splits.TEST} <= set(roles):
        labels.cells.fail(f'"{column.name}" must mark some examples train and some test')
    torn = roles.groupby(groups).transform("nunique") > 1
    if torn.any():
        labels.cells.fail(f'the "{options.group}" of example {torn.idxmax()} is on both sides of "{column.name}"')
    return (splits.given(roles.to_numpy(), values, groups, rng),)
