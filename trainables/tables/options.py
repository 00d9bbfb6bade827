"""The options of a `table` task."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from trainables.errors import InputError, unknown
from trainables.metrics import METRICS
from trainables.tables.schema import Dialect, FieldType, Layout, key

MOST_FOLDS = 20
Name = str | int  # without a header, columns go by number


@dataclass(frozen=True, kw_only=True)
class TableOptions(Dialect):
    path: Path
    target: Name
    example: Name | None = None
    member: Name | None = None
    element: str | None = None
    header: bool = True
    targets: Path | None = None  # a second file that holds the target, joined on the example
    ignore: tuple[Name, ...] | Name = ()
    types: dict[Name, FieldType] = field(default_factory=dict)
    predict: Literal["class", "number"] | None = None
    metric: str | None = None
    split: Name | None = None
    group: Name | None = None
    folds: int | None = None

    def __post_init__(self) -> None:
        roles = [key(name) for name in (self.example, self.target, self.member) if name is not None]
        if len(set(roles)) < len(roles):
            raise InputError("example, member and target must be different columns")
        if self.metric is not None and self.metric not in METRICS:
            raise InputError(unknown("metric", self.metric, METRICS))
        if self.folds is not None and not 1 <= self.folds <= MOST_FOLDS:
            raise InputError(f"folds must be between 1 (a single split) and {MOST_FOLDS}, not {self.folds}")
        if self.split is not None and (self.folds or 1) > 1:
            raise InputError("give split or folds, not both")

    @property
    def layout(self) -> Layout:
        example, member = (None if name is None else str(name) for name in (self.example, self.member))
        return Layout(example, member, self.element, self.header)

    @property
    def ignored(self) -> tuple[Name, ...]:
        return (self.ignore,) if isinstance(self.ignore, str | int) else self.ignore

    @property
    def for_targets(self) -> Dialect:
        return replace(self, sheet=None)

    @property
    def predicted(self) -> str | None:
        """A metric of classes says that the target is a class, and a metric of errors that it is a number."""
        if self.predict or self.metric in (None, "correlation"):
            return self.predict
        return "class" if "classes" in METRICS[str(self.metric)].kinds else "number"
