"""The catalogue of tasks. A task is a frozen dataclass whose fields are its options in a study file."""

from typing import Protocol

import numpy as np

from trainables.data import Dataset
from trainables.tasks import arithmetic
from trainables.tasks.adamic_adar import AdamicAdar
from trainables.tasks.table import Table


class Task(Protocol):
    def load(self, rng: np.random.Generator) -> Dataset: ...


TASKS: dict[str, type[Task]] = {
    "intersection_binary": arithmetic.IntersectionBinary,
    "intersection_sum": arithmetic.IntersectionSum,
    "union_sum": arithmetic.UnionSum,
    "unique_count": arithmetic.UniqueCount,
    "unique_sum": arithmetic.UnionSum,  # the paper has one function under two names
    "adamic_adar": AdamicAdar,
    "table": Table,
}
