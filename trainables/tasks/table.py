"""A user's CSV of numbers in long form: a row per element."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from trainables.data import Dataset, Kind, Sets, offsets_of
from trainables.errors import InputError

if TYPE_CHECKING:
    from trainables.tasks.csv_file import CsvFile

SPLITS = np.array([0, 1, 0, 2, 0])  # of every five examples, three train, one validates and one tests
LEAST_EXAMPLES = 10
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Table:
    path: Path
    example: str | int  # rows with the same value form one example
    target: str | int
    member: str | int | None = None  # within an example, rows with the same value form one member set
    ignore: tuple[str | int, ...] = ()
    header: bool = True
    predict: Literal["class", "number"] | None = None  # by default a class, if the target has two values

    def __post_init__(self) -> None:
        roles = [str(name) for name in (self.example, self.target, self.member) if name is not None]
        if len(set(roles)) < len(roles):
            raise InputError("example, member and target must be different columns")

    def load(self, rng: np.random.Generator) -> Dataset:
        from trainables.tasks.csv_file import CsvFile  # pandas is slow to import, and only this task needs it

        file = CsvFile(self.path, self.header)
        roles = {file.name(name) for name in (self.example, self.target, self.member, *self.ignore) if name is not None}
        features = [name for name in file.cells.columns if name not in roles]
        if not features:
            file.fail("no column is left to describe the elements")
        if "" in features:
            file.fail('a column has no name; name it, or leave it out with ignore: [""]')

        example, names = file.text(file.name(self.example)).factorize(sort=True)
        if len(names) < LEAST_EXAMPLES:
            file.fail(f'"{self.example}" makes {len(names)} examples; a study needs at least {LEAST_EXAMPLES}')
        member = 0 * example if self.member is None else file.text(file.name(self.member)).factorize(sort=True)[0]
        groups, sizes = np.unique(example * len(member) + member, return_counts=True)
        order = np.lexsort((member, example))
        reals = np.column_stack([file.numbers(name, "fix it or ignore the column")[order] for name in features])
        sets = Sets(
            tokens=np.empty((len(order), 0), np.int64),
            reals=reals,
            member_offsets=offsets_of(sizes),
            members=np.arange(len(sizes)),
            example_offsets=offsets_of(np.bincount(groups // len(member))),
        )

        targets, classes = self._targets(file, example)
        kind: Kind = "classes" if classes else "integer" if (targets == targets.round()).all() else "real"
        train, validation, test = _split(targets, rng)
        return Dataset(sets, targets, kind, "accuracy" if classes else "mae", train, validation, test, classes)

    def _targets(self, file: "CsvFile", example: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
        """Each example's target, and the names of the classes if there are any."""
        name = file.name(self.target)
        text = file.text(name)
        try:
            values, labels = file.numbers(name, "fix it or, if the values are classes, set predict: class"), None
        except InputError:
            if self.predict == "number" or (self.predict is None and text.nunique() > 2):
                raise
            values, labels = text.factorize(sort=True)

        first = np.unique(example, return_index=True)[1]
        clash = values != values[first][example]
        if clash.any():
            rows = (first[example[clash.argmax()]], clash.argmax())
            both = ", ".join(f"{text.iloc[row]} in row {text.index[row]}" for row in rows)
            owner = file.text(file.name(self.example)).iloc[rows[0]]
            file.fail(f'example {owner} has two values of "{name}" ({both}); each example needs one')

        targets = values[first].astype(np.float64)
        distinct, codes = np.unique(targets, return_inverse=True)
        if len(distinct) < 2:
            file.fail(f'"{name}" is {text.iloc[0]} for every example, so there is nothing to learn')
        if self.predict == "number" or (self.predict is None and len(distinct) > 2):
            return targets, ()
        if len(distinct) > MOST_CLASSES:
            file.fail(f'"{name}" has {len(distinct):,} classes; the limit is {MOST_CLASSES:,}')
        return codes.astype(np.float64), tuple((f"{value:.15g}" for value in distinct) if labels is None else labels)


def _split(targets: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Deal the examples out in order of their targets, shuffled within blocks, so that the splits are alike."""
    order = np.lexsort((rng.random(len(targets)), targets))
    blocks = rng.permuted(np.tile(SPLITS, (-(-len(order) // len(SPLITS)), 1)), axis=1)
    return [np.sort(order[blocks.ravel()[: len(order)] == split]) for split in range(3)]
