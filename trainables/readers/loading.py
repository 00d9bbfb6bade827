"""Load a `table` task as a Dataset, with notes on how its files were understood."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trainables.data import Dataset
from trainables.data.schema import PLAIN_NUMBER, Layout, Schema, key
from trainables.readers import encoding, objectives, sources
from trainables.readers.arrays import bags
from trainables.readers.division import Division, patients_column
from trainables.readers.encoding import Grouping
from trainables.readers.inputs import Inputs
from trainables.readers.options import TableOptions
from trainables.readers.target_column import Labels
from trainables.readers.target_values import TargetValues
from trainables.readers.text_table import RECORD, TextTable

LEAST_EXAMPLES = 10
MOST_UNUSED = 20  # A file of clinical data can have thousands of columns.


def load(options: TableOptions, rng: np.random.Generator) -> Dataset:
    """Read the files, find the targets, split the examples, choose the metric and the inputs, and encode the sets."""
    layout, target = options.layout, ", ".join(options.target_names)
    arrays = bags.listing(options.path, layout, options) if bags.holds_arrays(options.path) else None
    source = arrays.table if arrays else options.path
    table, listed = sources.read_examples(source, options.targets, layout, options, options.target_names[0])
    _check_layout(table, layout, arrays is not None)
    grouping = Grouping.of(table, layout)
    known = TargetValues.read(listed or Labels(table, grouping.names), options, grouping.names.values)
    unlabelled = known.values.index.get_indexer(pd.Index(grouping.names.values)) < 0
    first_few, needed = ", ".join(grouping.names.values[unlabelled][:3].str[:60]), '" or "'.join(options.label_names)
    needed = needed if options.is_survival else target
    reason = f'"{needed}" is empty or marked as missing for their example ({unlabelled.sum():,} such, as {first_few})'
    labelled = table.without(unlabelled[grouping.examples], reason)
    stored = bags.Bags.read(arrays, labelled) if arrays else None
    labelled = stored.table if stored else labelled
    if len(labelled) < len(table):
        grouping = Grouping.of(labelled, layout)
    examples = pd.Index(grouping.names.values)
    if len(examples) < LEAST_EXAMPLES:
        found = "; ".join([f"it has {len(examples)} examples with a target", *labelled.notes])
        table.fail(f"{found}; a study needs at least {LEAST_EXAMPLES}")

    encoded = known.encode(examples)
    values, kind = encoded.values, encoded.kind
    files = [*filter(None, [listed]), Labels(labelled, grouping.names)]
    group = patients_column(options, files, examples)
    if chosen := bool(group and arrays and options.split is None and options.fold_column is None):
        options = replace(options, group=group)
    division = Division(options, files, examples)
    divided = division.splits(encoded.target("").strata(values), rng)
    metric = options.metric or objectives.default(encoded, divided, division.groups)
    if reason := objectives.refusal(metric, target, encoded, divided):
        table.fail(reason)
    untested = [np.concatenate(split[:2]) for split in divided]
    inputs = Inputs(options, labelled, grouping, encoded.outcomes(), untested)
    layout = replace(layout, joined=tuple(column.name for column in table.columns.values() if column.source))
    numbered = bool(examples.str.fullmatch(PLAIN_NUMBER).all())
    schema = Schema(layout, inputs.choose(), numbered, stored.width if stored else 0)
    schema = replace(schema, feature_names=arrays.feature_names if arrays else (), group=group if chosen else None)

    notes = [
        *labelled.notes,
        *known.notes,
        *division.notes,
        *inputs.notes(),
        *_unused_column_notes(options, labelled, listed),
    ]
    if group:
        taken = (
            "so it is taken as the group"
            if chosen
            else "so one may be tested on another; to prevent that, name it as the group"
        )
        notes.append(f'some examples have the same "{group}", {taken}')
    if stored:
        notes += [f"{len(labelled):,} arrays of {stored.width:,} features", *stored.notes_on_copies(grouping.examples)]
    if pair := grouping.names.alike():
        notes.append(f"the examples {pair} differ only in spelling, and are kept apart")
    if kind == "integer" and len(np.unique(values)) <= 20:
        notes.append(f'"{target}" is predicted as a number; if its values are classes, set predict: class')
    sets, origins, _ = encoding.encode(labelled, grouping, schema, new=False, bags=stored)
    folds = divided if len(divided) > 1 else ()
    return Dataset(
        *(sets, values, kind, metric, *divided[0], encoded.classes),
        parts=encoded.parts,
        origins=origins,
        folds=folds,
        schema=schema,
        notes=tuple(notes),
        groups=None if options.group is None else division.group_names.fillna("").to_numpy(object),
        drawn_validation=not division.names_validation(),
        names=examples.to_numpy(object),
        leaks=tuple(tuple(name for name, where in inputs.leaks.items() if where[i]) for i in range(len(folds))),
    )


def _check_layout(table: TextTable, layout: Layout, of_arrays: bool) -> None:
    if layout.element and table.unit != RECORD:
        table.fail(f'element names a list in nested records, and it has no list "{layout.element}"')
    if layout.features and not of_arrays:
        table.fail("features names an array, and this is a table; to leave out columns, use ignore")
    if len(layout.coordinates) not in (0, 1 if of_arrays else 2):
        table.fail(f"coordinates must name {'one array' if of_arrays else 'two columns, such as [x, y]'}")
    for name in () if of_arrays else layout.coordinates:
        table[name]  # This fails if there is no such column.


def _unused_column_notes(options: TableOptions, data: TextTable, listed: Labels | None) -> list[str]:
    """Return a note that names the unused columns of the `targets` file, if there are any."""
    if listed is None:
        return []
    parts = [listed.key, *options.label_names, options.group, options.split, options.fold_column]
    taken = {key(name) for name in parts if name is not None} | {name for name, c in data.columns.items() if c.source}
    names = [column.name or "(unnamed)" for name, column in listed.table.columns.items() if name not in taken]
    shown = ", ".join(names[:MOST_UNUSED]) + (f" and {len(names) - MOST_UNUSED:,} more" if names[MOST_UNUSED:] else "")
    return [f"left out of {listed.table.name}, since attributes does not name it: {shown}"] if names else []
