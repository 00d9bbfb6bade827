"""The catalogue of tasks. A task is a frozen dataclass whose fields are its options in a study file."""

from typing import Protocol

import numpy as np

from trainables.data import Dataset
from trainables.tasks import aggregation, arithmetic, clouds
from trainables.tasks.adamic_adar import AdamicAdar
from trainables.tasks.hyperlink import Hyperlink
from trainables.tasks.table import Table


class Task(Protocol):
    def load(self, rng: np.random.Generator) -> Dataset: ...


TASKS: dict[str, type[Task]] = {
    "intersection_binary": arithmetic.IntersectionBinary,
    "intersection_sum": arithmetic.IntersectionSum,
    "union_sum": arithmetic.UnionSum,
    "unique_count": arithmetic.UniqueCount,
    "unique_sum": arithmetic.UnionSum,  # the paper has one function under two names
    "max": aggregation.Max,
    "max_abs": aggregation.MaxAbs,
    "norm": aggregation.Norm,
    "mean_norm": aggregation.MeanNorm,
    "sum_max2": aggregation.SumMax2,
    "sum_max2_abs": aggregation.SumMax2Abs,
    "sum": aggregation.Sum,
    "min_dist": aggregation.MinDist,
    "adamic_adar": AdamicAdar,
    "hyperlink": Hyperlink,
    "cloud_anomaly": clouds.CloudAnomaly,
    "cloud_label_count": clouds.CloudLabelCount,
    "table": Table,
}

# For each task, the option of the `symmetric` model whose features contain the answer. A score that was obtained with
# that option is marked.
ANSWER_FEATURES = {
    **dict.fromkeys(["min_dist", "sum_max2"], "pairs"),
    **{name: "repeats" for name, task in TASKS.items() if issubclass(task, arithmetic.Arithmetic | AdamicAdar)},
}
