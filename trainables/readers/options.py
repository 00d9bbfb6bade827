"""The options of a `table` task."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from trainables.data.schema import Dialect, FieldType, Layout, key
from trainables.errors import InputError, unknown
from trainables.targets.classes import Classes
from trainables.targets.metrics import METRICS

MOST_FOLDS, MOST_TARGETS = 20, 200
Name = str | int  # a column's name or, in a file without a header, its number


@dataclass(frozen=True, kw_only=True)
class TableOptions(Dialect):
    path: Path
    target: Name | tuple[Name, ...]
    example: Name | None = None
    member: Name | None = None
    element: str | None = None
    header: bool = True
    targets: Path | None = None  # a second file that holds the target, joined on the example
    file: Name | None = None  # the column of `targets` that names a folder's files
    attributes: tuple[Name, ...] | Name | None = None  # columns of `targets` that are inputs too
    ignore: tuple[Name, ...] | Name = ()
    types: dict[Name, FieldType] = field(default_factory=dict)
    predict: Literal["class", "number"] | None = None
    metric: str | None = None
    split: Name | None = None
    group: Name | None = None
    folds: int | str | None = None  # the number of folds, or the column that names each example's test fold
    censored: Name | None = None  # With either of these two columns, the target is a time to an event.
    event: Name | None = None
    features: str | None = None
    coordinates: tuple[Name, ...] | str | None = None

    def __post_init__(self) -> None:
        roles = [key(name) for name in (self.example, self.member, *self.label_names) if name is not None]
        if len(set(roles)) < len(roles):
            raise InputError("example, member and target must be different columns")
        if not 1 <= len(self.target_names) <= MOST_TARGETS:
            raise InputError(f"target must name 1 to {MOST_TARGETS} columns")
        if self.is_survival and (len(self.label_names) > 2 or self.predict or self.metric not in (None, "c_index")):
            raise InputError("survival takes one target, either censored or event, the metric c_index and no predict")
        if self.metric == "c_index" and not self.is_survival:
            raise InputError("c_index scores a time to an event; name its column of censored or event too")
        if self.metric is not None and self.metric not in METRICS:
            raise InputError(unknown("metric", self.metric, METRICS))
        if isinstance(self.folds, str) and self.folds.strip().isdecimal() and self.header:
            object.__setattr__(self, "folds", int(self.folds))
        if isinstance(self.folds, int) and not 1 <= self.folds <= MOST_FOLDS:
            raise InputError(f"folds must be between 1 (a single split) and {MOST_FOLDS}, not {self.folds}")
        if self.split is not None and self.folds not in (None, 1):
            raise InputError("give split or folds, not both")
        if self.targets is None and (self.file is not None or (self.attributes and self.path.suffix != ".h5ad")):
            raise InputError("file and attributes name columns of the targets file; give targets too")
        if set(map(key, self.label_names)) & set(map(key, _as_tuple(self.attributes))):
            raise InputError("the target cannot be one of the attributes")

    @property
    def layout(self) -> Layout:
        example, member, file = (None if name is None else str(name) for name in (self.example, self.member, self.file))
        attributes = tuple(map(str, _as_tuple(self.attributes)))
        layout = Layout(example, member, self.element, self.header, file, attributes, in_folder=self.path.is_dir())
        return replace(layout, features=self.features, coordinates=tuple(map(str, _as_tuple(self.coordinates))))

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(map(str, _as_tuple(self.target)))

    @property
    def label_names(self) -> tuple[str, ...]:
        """All columns that hold something to predict."""
        return (*self.target_names, *(str(name) for name in (self.censored, self.event) if name is not None))

    @property
    def is_survival(self) -> bool:
        return self.censored is not None or self.event is not None

    @property
    def ignored(self) -> tuple[Name, ...]:
        return _as_tuple(self.ignore)

    @property
    def fold_column(self) -> str | None:
        return self.folds if isinstance(self.folds, str) else None

    @property
    def predicted(self) -> str | None:
        """The kind of target that the options ask for: "class", "number", or None to infer it from the data.

        Without `predict`, a classification metric implies a class and an error metric implies a number.
        """
        if self.predict or self.metric in (None, "correlation"):
            return self.predict
        return "class" if self.metric in Classes(str(self.metric)).metrics else "number"


def _as_tuple(names: tuple[Name, ...] | Name | None) -> tuple[Name, ...]:
    return (names,) if isinstance(names, str | int) else names or ()
