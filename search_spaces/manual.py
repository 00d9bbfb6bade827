"""Write the table of hyperparameters into the manual: python -m search_spaces.manual docs/study-file.md."""

import re
import sys
from pathlib import Path

from search_spaces.declaration import Dimension, Hyperparameter, Range
from search_spaces.hyperparameters import HYPERPARAMETERS, NETWORKS

_TABLE = re.compile(r"(?m)^\| Hyperparameter \|.*\n(?:\|.*\n)*")


def with_table(page: str) -> str:
    """Return the page with its table of hyperparameters brought up to date."""
    rows = ["| Hyperparameter | Meaning | Models | Default |", "|---|---|---|---|", *map(_row, HYPERPARAMETERS)]
    return _TABLE.sub(lambda _: "\n".join(rows) + "\n", page)


def _row(declared: Hyperparameter) -> str:
    others: dict[str, list[str]] = {}
    for learner, values in declared.default_for.items():
        others.setdefault(_values(values), []).append(learner)
    defaults = [_values(declared.default), *(f"{values} for {_names(names)}" for values, names in others.items())]
    learners = "all networks" if declared.learners == NETWORKS else _names(list(declared.learners))
    return f"| `{declared.name}` | {declared.meaning} | {learners} | {'; '.join(defaults)} |"


def _names(learners: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in learners)


def _values(values: Dimension) -> str:
    if isinstance(values, Range):
        return f"{values.low:g} to {values.high:g}"
    return ", ".join(f"`{value}`" if isinstance(value, str) else str(value).lower() for value in values)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_table(path.read_text("utf-8")), "utf-8")
