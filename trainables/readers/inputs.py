"""Choose the columns that the models get as inputs, and write a note on each."""

from dataclasses import dataclass, field, replace

import numpy as np

from trainables.data import offsets_of
from trainables.data.schema import Field, key
from trainables.errors import InputError
from trainables.readers import dates, fields, leaks
from trainables.readers.encoding import Grouping
from trainables.readers.options import TableOptions
from trainables.readers.text_table import BAG, FILE, FOLDER, RECORD, Column, TextTable

MOST_SHOWN = 12


@dataclass
class Inputs:
    """Chooses a table's input columns and their types, and records what it found."""

    options: TableOptions
    table: TextTable
    grouping: Grouping
    outcomes: list[tuple[np.ndarray, bool]]  # what no input may give away, each with whether it is a class
    examined: list[np.ndarray]  # for each fold, the examples that its leak check sees: all that it does not test
    # for a column that leaks in some folds only, a flag per fold
    leaks: dict[str, list[bool]] = field(default_factory=dict)
    findings: dict[str, list[str]] = field(default_factory=dict)  # for each note, the columns that it is about

    def choose(self) -> tuple[Field, ...]:
        """Return a Field for each usable column that has no other role. Fail if there is none."""
        options, table = self.options, self.table
        roles: list[object] = [table.example_name(options.layout), table.member_name(options.layout)]
        roles += [*options.label_names, options.group, options.split, options.fold_column]
        if table.folder:
            roles += [FILE, FOLDER, *([RECORD] if table.unit == RECORD else [])]
        taken = {key(name) for name in roles if name is not None} - set(map(key, options.layout.attributes))
        for ignored in sorted({column for name in options.ignored for column in self._matching(name)} - taken):
            self._note("left out, since ignore names it", table.columns[ignored].name)
            taken.add(ignored)
        taken |= set(map(key, options.layout.coordinates)) - set(map(key, options.types))
        if is_of_bags := bool(table.find(BAG)):
            taken |= table.columns.keys() - {key(table[name].name) for name in options.layout.attributes}
        types = {column: kind for name, kind in options.types.items() for column in self._matching(name)}
        if "" in table.columns.keys() - taken:
            self._note("left out, since it has no name", "(unnamed)")
        names = sorted(table.columns.keys() - taken - {""}, key=lambda name: (len(name), name))
        chosen = [self._field(table[name], types.get(name)) for name in names]
        if not (any(chosen) or is_of_bags):
            raise InputError(f"{table.source}: no column is left to describe the elements; {'; '.join(self.notes())}")
        return tuple(filter(None, chosen))

    def notes(self) -> list[str]:
        """Return notes that name every column that is left out, and the first few used columns of each kind."""
        used, left_out = [], []
        for finding, names in self.findings.items():
            if finding.startswith("left out"):
                left_out.append(f"{finding}: {', '.join(names)}")
            else:
                more = f" and {len(names) - MOST_SHOWN:,} more" if len(names) > MOST_SHOWN else ""
                used.append(f"{finding}: {', '.join(names[:MOST_SHOWN])}{more}")
        return used + left_out

    def _matching(self, name: object) -> list[str]:
        """Return the keys of the columns that `name` refers to.

        In nested records, a field can be named without its prefix, and a list or object stands for all its fields.
        """
        if self.table.find(name):
            return [key(name)]
        parts = [column for column in self.table.columns if f".{key(name)}." in f".{column}."]
        return parts if parts and self.table.unit == RECORD else [key(self.table[name].name)]

    def _field(self, column: Column, declared: fields.FieldType | None) -> Field | None:
        """Return the column's Field, or None if it is left out. A column with a `declared` type is always kept."""
        examples, members = self.grouping.examples, self.grouping.members
        kind = declared or fields.infer_type(self.table, column)
        advice = f", or set types: {{{column.name}: category}}"
        if not declared and kind == "category":
            seldom_recurs = fields.reason_to_drop(column.categories(), None, examples, members) == fields.IDENTIFIERS
            if seldom_recurs and (other := fields.fallback_type(self.table, column)):
                kind, advice = other, f", or set ignore: [{column.name}]"
        parsed = None if kind == "category" else fields.reals(self.table, column, kind, advice)
        spellings = len(column.values)
        if parsed is None:
            column = column.categories()
        if not declared:
            reason = fields.reason_to_drop(column, parsed, examples, members)
            leaking = [] if reason else self._leaks_by_fold(column, parsed)
            if not reason and all(leaking):
                reason = "it gives the target away (to use it all the same, name it under types)"
            elif any(leaking):
                self.leaks[column.name] = leaking
                where = ", ".join(str(fold) for fold, leaks in enumerate(leaking) if leaks)
                self._note(f"left out in fold {where}, since it gives the target away there", column.name)
            if reason:
                self._note(f"left out, since {reason}", column.name)
                return None
        if kind == "number" and not declared and dates.may_be_serials(column):
            self._note("read as numbers; if they are a spreadsheet's dates, name them under types as date", column.name)
        gaps = (column.blank if parsed is None else column.missing[column.codes]).mean()
        details = [f"{len(column.values):,} values"] if parsed is None else []
        if spellings > len(column.values):
            details.append(f"{spellings - len(column.values):,} more that differ only in case")
        if gaps:
            details.append(f"{max(gaps, 0.01):.0%} missing")
        shown = column.name + (f" ({', '.join(details)})" if details else "")
        self._note(f"{kind}, of the {(level := fields.level(column, examples, members))}", shown)
        return replace(fields.make_field(self.table, column, kind, parsed), of_example=level == "example")

    def _leaks_by_fold(self, column: Column, parsed: np.ndarray | None) -> list[bool]:
        """Return whether the column leaks the target in each fold, judging by one non-missing row of each example.

        That row is drawn from the example's sorted values, so the order of the file makes no difference.
        """
        distinct = np.where(column.values == "", np.nan, np.arange(len(column.values))) if parsed is None else parsed
        ascending, ranks = np.unique(distinct, return_inverse=True)  # NaN comes last
        examples, rng = self.grouping.examples, np.random.default_rng(0)
        rows = np.sort(examples * np.int64(len(ascending)) + ranks[column.codes])  # far quicker than lexsort
        filled = np.bincount(examples, ~np.isnan(distinct)[column.codes])
        starts = offsets_of(np.bincount(examples))[:-1]
        sampled = ascending[rows[starts + (rng.random(len(filled)) * filled).astype(int)] % len(ascending)]

        def gives_away(subset: np.ndarray, targets: np.ndarray, classes: bool) -> bool:
            subset = subset[~np.isnan(targets[subset])]
            return len(subset) > 1 and leaks.gives_away(sampled[subset], parsed is None, targets[subset], classes)

        shuffled = map(rng.permutation, self.examined)
        return [any(gives_away(subset, *outcome) for outcome in self.outcomes) for subset in shuffled]

    def _note(self, finding: str, name: str) -> None:
        self.findings.setdefault(finding, []).append(name)
