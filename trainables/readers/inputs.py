"""Choosing the columns that models get, with a note on each."""

from dataclasses import dataclass, field

import numpy as np

from trainables.data import offsets_of
from trainables.data.schema import Field, key
from trainables.errors import InputError
from trainables.readers import dates, fields, leaks
from trainables.readers.encoding import Grouping
from trainables.readers.options import TableOptions
from trainables.readers.text_table import FILE, FOLDER, RECORD, Column, TextTable

SHOWN = 12


@dataclass
class Inputs:
    options: TableOptions
    cells: TextTable
    grouping: Grouping
    targets: np.ndarray
    classes: bool
    examined: list[
        np.ndarray
    ]  # for each fold, the examples whose targets its leak check sees: all that it does not test
    leaks: dict[str, list[bool]] = field(default_factory=dict)  # columns that leak in some folds only, and in which
    findings: dict[str, list[str]] = field(default_factory=dict)  # the columns of which each thing is said

    def choose(self) -> tuple[Field, ...]:
        options, cells = self.options, self.cells
        roles: list[object] = [cells.example_name(options.layout), cells.member_name(options.layout)]
        roles += [options.target, options.group, options.split, options.fold_column]
        if cells.folder:
            roles += [FILE, FOLDER, *([RECORD] if cells.unit == RECORD else [])]
        taken = {key(name) for name in roles if name is not None} - set(map(key, options.layout.attributes))
        for ignored in sorted({column for name in options.ignored for column in self._matching(name)} - taken):
            self._say("left out, since ignore names it", cells.columns[ignored].name)
            taken.add(ignored)
        types = {column: kind for name, kind in options.types.items() for column in self._matching(name)}
        if "" in cells.columns.keys() - taken:
            self._say("left out, since it has no name", "(unnamed)")
        names = sorted(cells.columns.keys() - taken - {""}, key=lambda name: (len(name), name))
        chosen = [self._field(cells[name], types.get(name)) for name in names]
        if not any(chosen):
            raise InputError(f"{cells.source}: no column is left to describe the elements; {'; '.join(self.notes())}")
        return tuple(filter(None, chosen))

    def notes(self) -> list[str]:
        """Every column that is left out is named, and the first few of each kind that is used."""
        used, left_out = [], []
        for finding, names in self.findings.items():
            if finding.startswith("left out"):
                left_out.append(f"{finding}: {', '.join(names)}")
            else:
                more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
                used.append(f"{finding}: {', '.join(names[:SHOWN])}{more}")
        return used + left_out

    def _matching(self, name: object) -> list[str]:
        """A field of nested records may go by its own name, and a list or object stands for all that it holds."""
        if self.cells.find(name):
            return [key(name)]
        parts = [column for column in self.cells.columns if f".{key(name)}." in f".{column}."]
        return parts if parts and self.cells.unit == RECORD else [key(self.cells[name].name)]

    def _field(self, column: Column, declared: fields.FieldType | None) -> Field | None:
        examples, members = self.grouping.examples, self.grouping.members
        kind = declared or fields.infer_type(self.cells, column)
        advice = f", or set types: {{{column.name}: category}}"
        if not declared and kind == "category":
            seldom_recurs = fields.uselessness(column.categories(), None, examples, members) == fields.IDENTIFIERS
            if seldom_recurs and (other := fields.other_type(self.cells, column)):
                kind, advice = other, f", or set ignore: [{column.name}]"
        found = None if kind == "category" else fields.reals(self.cells, column, kind, advice)
        spellings, column = len(column.values), column.categories() if found is None else column
        if not declared:
            reason = fields.uselessness(column, found, examples, members)
            leaking = [] if reason else self._gives_away(column, found)
            if not reason and all(leaking):
                reason = "it gives the target away (to use it all the same, name it under types)"
            elif any(leaking):
                self.leaks[column.name] = leaking
                where = ", ".join(str(fold) for fold, leaks in enumerate(leaking) if leaks)
                self._say(f"left out in fold {where}, since it gives the target away there", column.name)
            if reason:
                self._say(f"left out, since {reason}", column.name)
                return None
        if kind == "number" and not declared and dates.may_be_serials(column):
            self._say("read as numbers; if they are a spreadsheet's dates, name them under types as date", column.name)
        gaps = (column.blank if found is None else column.missing[column.codes]).mean()
        details = [f"{len(column.values):,} values"] if found is None else []
        if spellings > len(column.values):
            details.append(f"{spellings - len(column.values):,} more that differ only in case")
        if gaps:
            details.append(f"{max(gaps, 0.01):.0%} missing")
        shown = column.name + (f" ({', '.join(details)})" if details else "")
        self._say(f"{kind}, of the {fields.level(column, examples, members)}", shown)
        return fields.field_of(self.cells, column, kind, found)

    def _gives_away(self, column: Column, found: np.ndarray | None) -> list[bool]:
        """In each fold, by one filled row of each example, drawn among sorted values whatever the file's order."""
        distinct = np.where(column.values == "", np.nan, np.arange(len(column.values))) if found is None else found
        ascending, ranks = np.unique(distinct, return_inverse=True)  # NaN comes last
        examples, rng = self.grouping.examples, np.random.default_rng(0)
        rows = np.sort(examples * np.int64(len(ascending)) + ranks[column.codes])  # far quicker than lexsort
        filled, starts = (
            np.bincount(examples, ~np.isnan(distinct)[column.codes]),
            offsets_of(np.bincount(examples))[:-1],
        )
        taken = ascending[rows[starts + (rng.random(len(filled)) * filled).astype(int)] % len(ascending)]
        shuffled = map(rng.permutation, self.examined)
        return [leaks.gives_away(taken[asked], found is None, self.targets[asked], self.classes) for asked in shuffled]

    def _say(self, finding: str, name: str) -> None:
        self.findings.setdefault(finding, []).append(name)
