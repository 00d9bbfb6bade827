"""Load a `table` task as a Dataset, with notes on how its files were understood."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trainables.data import Dataset
from trainables.data.schema import PLAIN_NUMBER, Schema, key
from trainables.readers import encoding, objectives, sources, target_column
from trainables.readers.division import Division
from trainables.readers.encoding import Grouping
from trainables.readers.inputs import Inputs
from trainables.readers.options import TableOptions
from trainables.readers.target_column import Labels
from trainables.readers.text_table import RECORD, TextTable

LEAST_EXAMPLES = 10


def load(options: TableOptions, rng: np.random.Generator) -> Dataset:
    """Read the files, find the targets, split the examples, choose the metric and the inputs, and encode the sets."""
    layout, target = options.layout, str(options.target)
    table, listed = sources.read_examples(options.path, options.targets, layout, options, target)
    if layout.element and table.unit != RECORD:
        table.fail(f'element names a list in nested records, and it has no list "{layout.element}"')
    grouping = Grouping.of(table, layout)
    labels = listed or Labels(table, grouping.names)
    known, names, target_notes = target_column.read(labels, target, options.predicted, options.predict == "class")
    unlabelled = known.index.get_indexer(pd.Index(grouping.names.values)) < 0
    first_few = ", ".join(grouping.names.values[unlabelled][:3].str[:60])
    reason = f'"{target}" is empty or marked as missing for their example ({unlabelled.sum():,} such, as {first_few})'
    labelled = table.without(unlabelled[grouping.examples], reason)
    if unlabelled.any():
        grouping = Grouping.of(labelled, layout)
    examples = pd.Index(grouping.names.values)
    if len(examples) < LEAST_EXAMPLES:
        found = "; ".join([f"it has {len(examples)} examples with a target", *labelled.notes])
        table.fail(f"{found}; a study needs at least {LEAST_EXAMPLES}")

    values, kind, classes = target_column.encode(labels, target, known[examples].to_numpy(), names)
    division = Division(options, [*filter(None, [listed]), Labels(labelled, grouping.names)], examples)
    divided = division.splits(values, rng)
    metric = options.metric or objectives.default(values, len(classes), divided, division.groups)
    if reason := objectives.refusal(metric, target, values, kind, len(classes), divided):
        table.fail(reason)
    untested = [np.concatenate(split[:2]) for split in divided]
    inputs = Inputs(options, labelled, grouping, values, bool(classes), untested)
    layout = replace(layout, joined=tuple(column.name for column in table.columns.values() if column.source))
    schema = Schema(layout, inputs.choose(), numbered=bool(examples.str.fullmatch(PLAIN_NUMBER).all()))

    notes = [
        *labelled.notes,
        *target_notes,
        *division.notes,
        *inputs.notes(),
        *_unused_column_notes(options, labelled, listed),
    ]
    if pair := grouping.names.alike():
        notes.append(f"the examples {pair} differ only in spelling, and are kept apart")
    if kind == "integer" and len(np.unique(values)) <= 20:
        notes.append(f'"{target}" is predicted as a number; if its values are classes, set predict: class')
    sets, _ = encoding.encode(labelled, grouping, schema, new=False)
    folds = divided if len(divided) > 1 else ()
    return Dataset(
        *(sets, values, kind, metric, *divided[0], classes),
        folds=folds,
        schema=schema,
        notes=tuple(notes),
        groups=None if options.group is None else division.group_names.fillna("").to_numpy(object),
        drawn_validation=not division.names_validation(),
        names=examples.to_numpy(object),
        leaks=tuple(tuple(name for name, where in inputs.leaks.items() if where[i]) for i in range(len(folds))),
    )


def _unused_column_notes(options: TableOptions, data: TextTable, listed: Labels | None) -> list[str]:
    """Return a note that names the unused columns of the `targets` file, if there are any."""
    if listed is None:
        return []
    parts = [listed.key, options.target, options.group, options.split, options.fold_column]
    taken = {key(name) for name in parts if name is not None} | {name for name, c in data.columns.items() if c.source}
    names = [column.name or "(unnamed)" for name, column in listed.table.columns.items() if name not in taken]
    return [f"left out of {listed.table.name}, since attributes does not name it: {', '.join(names)}"] if names else []
