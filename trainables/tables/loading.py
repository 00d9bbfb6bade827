"""A `table` task from its options to a Dataset, with an account of what was understood."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trainables.data import Dataset, Split, offsets_of
from trainables.errors import InputError
from trainables.metrics import METRICS
from trainables.tables import encoding, fields, leaks, sources, splits, targets
from trainables.tables.cells import FILE, FOLDER, Cells, Column
from trainables.tables.encoding import Grouping
from trainables.tables.options import TableOptions
from trainables.tables.schema import Field, Layout, Schema, key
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
    rest = cells.without(unlabelled[grouping.examples], f'their example has no value of "{options.target}"')
    grouping = Grouping.of(rest, layout) if unlabelled.any() else grouping
    examples = pd.Index(grouping.names.values)
    if len(examples) < LEAST_EXAMPLES:
        cells.fail(f"it has {len(examples)} examples with a target; a study needs at least {LEAST_EXAMPLES}")

    values, kind, classes = targets.coded(labels, str(options.target), known[examples].to_numpy(), names)
    metric = options.metric or ("accuracy" if classes else "mae")
    if kind not in METRICS[metric].kinds:
        cells.fail(f'{metric} cannot score "{options.target}", which holds {"classes" if classes else "fractions"}')
    own = Labels(rest, grouping.names)
    divided = _divide(options, [labels, own] if options.targets else [own], examples, values, rng)
    if metric in ("auroc", "balanced_accuracy") and not all(np.ptp(values[p]) for split in divided for p in split):
        cells.fail(f"{metric} needs two classes in every split, and one is too rare; use fewer folds, or more examples")
    inputs = _Inputs(options, rest, grouping, values, bool(classes), np.concatenate(divided[0][:2]))
    schema = Schema(layout, inputs.choose())

    notes = [*rest.notes, *(labels.cells.notes if options.targets else []), *inputs.notes()]
    if len(known) > len(examples):
        notes.append(f"{len(known) - len(examples):,} targets left out: their example has no rows")
    if kind == "integer" and len(np.unique(values)) <= 20:
        notes.append(f'"{options.target}" is predicted as a number; if its values are classes, set predict: class')
    sets, folds = encoding.encode(rest, grouping, schema)[0], divided if len(divided) > 1 else ()
    return Dataset(sets, values, kind, metric, *divided[0], classes, folds=folds, schema=schema, notes=tuple(notes))


def _divide(
    options: TableOptions, holders: list[Labels], examples: pd.Index, values: np.ndarray, rng: np.random.Generator
) -> tuple[Split, ...]:
    def holder(name: object) -> Labels:
        return next((labels for labels in holders if labels.cells.find(name)), holders[0])

    groups = np.arange(len(examples))
    if options.group is not None:
        labels = holder(options.group)
        codes = labels.texts(labels.cells[options.group].identifiers()).reindex(examples).factorize(sort=True)[0]
        groups = np.where(codes < 0, -1 - groups, codes)  # an example without a group is its own
    if options.split is None:
        count = options.folds or (DEFAULT_FOLDS if len(examples) < SMALL_DATA else 1)
        return splits.folds(values, groups, count, rng) if count > 1 else (splits.one_split(values, groups, rng),)

    labels = holder(options.split)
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


@dataclass
class _Inputs:
    """The columns that models get."""

    options: TableOptions
    cells: Cells
    grouping: Grouping
    targets: np.ndarray
    classes: bool
    untested: np.ndarray  # the examples whose targets may be looked at
    findings: dict[str, list[str]] = field(default_factory=dict)  # the columns of which each thing is said

    def choose(self) -> tuple[Field, ...]:
        options, cells = self.options, self.cells
        roles: list[object] = [sources.example_name(cells, options.layout), sources.member_name(cells, options.layout)]
        roles += [options.target, options.group, options.split, *([FILE, FOLDER] if cells.folder else [])]
        taken = {key(name) for name in roles if name is not None}
        taken |= {column for name in options.ignored for column in self._matching(name)}
        types = {column: kind for name, kind in options.types.items() for column in self._matching(name)}
        if "" in cells.columns.keys() - taken:
            self._say("left out, since it has no name", "(unnamed)")
        names = sorted(cells.columns.keys() - taken - {""}, key=lambda name: (len(name), name))
        chosen = [self._field(cells[name], types.get(name)) for name in names]
        if not any(chosen):
            raise InputError(f"{cells.source}: no column is left to describe the elements; {'; '.join(self.notes())}")
        return tuple(filter(None, chosen))

    def notes(self) -> list[str]:
        return [
            f"{finding}: {', '.join(names[:12])}{f' and {len(names) - 12:,} more' * (len(names) > 12)}"
            for finding, names in sorted(self.findings.items(), key=lambda item: item[0].startswith("left out"))
        ]

    def _matching(self, name: object) -> list[str]:
        """A field of nested records may go by its own name, and a list or object stands for all that it holds."""
        if self.cells.find(name):
            return [key(name)]
        parts = [column for column in self.cells.columns if f".{key(name)}." in f".{column}."]
        return parts if parts and self.cells.unit == "record" else [key(self.cells[name].name)]

    def _field(self, column: Column, declared: fields.FieldType | None) -> Field | None:
        examples, members = self.grouping.examples, self.grouping.members
        kind = declared or fields.infer_type(self.cells, column)
        advice = f", or set types: {{{column.name}: category}}"
        found = None if kind == "category" else fields.reals(self.cells, column, kind, advice)
        column = column.categories() if found is None else column
        if not declared:
            reason = fields.uselessness(column, found, examples, members)
            if not reason and self._gives_away(column, found):
                reason = "it gives the target away (to use it all the same, name it under types)"
            if reason:
                self._say(f"left out, since {reason}", column.name)
                return None
        gaps = (column.blank if found is None else column.missing[column.codes]).mean()
        details = [f"{len(column.values):,} values"] * (found is None) + [f"{max(gaps, 0.01):.0%} missing"] * bool(gaps)
        shown = column.name + (f" ({', '.join(details)})" if details else "")
        self._say(f"{kind}, of the {fields.level(column, examples, members)}", shown)
        return fields.field_of(self.cells, column, kind, found)

    def _gives_away(self, column: Column, found: np.ndarray | None) -> bool:
        """By one filled row of each example, taken at random among its sorted values, whatever the file's order."""
        distinct = np.where(column.values == "", np.nan, np.arange(len(column.values))) if found is None else found
        ascending, ranks = np.unique(distinct, return_inverse=True)  # NaN comes last
        examples, rng = self.grouping.examples, np.random.default_rng(0)
        rows = np.sort(examples * np.int64(len(ascending)) + ranks[column.codes])  # far quicker than lexsort
        filled, starts = (
            np.bincount(examples, ~np.isnan(distinct)[column.codes]),
            offsets_of(np.bincount(examples))[:-1],
        )
        taken = ascending[rows[starts + (rng.random(len(filled)) * filled).astype(int)] % len(ascending)]
        taken, asked = np.nan_to_num(taken, nan=-1) if found is None else taken, rng.permutation(self.untested)
        return leaks.gives_away(taken[asked], found is None, self.targets[asked], self.classes)

    def _say(self, finding: str, name: str) -> None:
        self.findings.setdefault(finding, []).append(name)
