"""From a study file to what will run: each task's data, and each pair's search space."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from search_spaces import AFFORDABLE_ELEMENTS, Range, Space
from study.spec import ModelSpec, Spec
from trainables.data import Dataset, truncation
from trainables.errors import InputError
from trainables.tasks import TASKS
from trainables.tasks.checks import check


class Pair(NamedTuple):
    task: str
    model: str

    def __str__(self) -> str:
        return f"{self.task}/{self.model}"


@dataclass(frozen=True)
class Plan:
    spec: Spec
    datasets: dict[str, Dataset]
    spaces: dict[Pair, Space]
    skipped: dict[Pair, str]  # the reasons

    def seed(self, pair: Pair, *purpose: Any) -> int:
        """A seed that depends on the study's, and on nothing that happened before."""
        return int.from_bytes(hashlib.sha256(repr((self.spec.budget.seed, *pair, *purpose)).encode()).digest()[:4])


def make(spec: Spec) -> Plan:
    datasets = {}
    for name, entry in spec.tasks.items():
        try:
            datasets[name] = entry.task.load(np.random.default_rng(spec.budget.seed))
            if entry.kind not in TASKS:
                check(datasets[name])
        except InputError as error:
            raise InputError(f"task {name}: {error}") from error
    spaces, skipped = {}, {}
    for task, data in datasets.items():
        for name, model in spec.models.items():
            if reason := model.refusal(data.sets):
                skipped[Pair(task, name)] = reason
            else:
                spaces[Pair(task, name)] = _space(model, spec.space, data)
    if not spaces:
        raise InputError("no model can take any task; " + "; ".join(f"{pair}: {why}" for pair, why in skipped.items()))
    return Plan(spec, datasets, spaces, skipped)


def _space(model: ModelSpec, replacements: Space, data: Dataset) -> Space:
    """The model's space without the choices that cannot change a result on these sets."""
    space = {key: replacements.get(key, default) for key, default in model.default_space.items()} | model.own_space
    sets, ks = data.sets, space["truncate_k"]
    if isinstance(ks, Range):
        least = int(ks.low)
        space["truncate_k"] = ["all"] if least >= sets.max_size else Range(least, min(ks.high, sets.max_size), ks.log)
    else:
        numbers = [min(truncation(k) or sets.max_size, sets.max_size) for k in ks]
        least = min(numbers)
        if "truncate_k" not in replacements | model.own_space:
            numbers = [k for k in numbers if k == least or sets.elements(k)[data.train].mean() <= AFFORDABLE_ELEMENTS]
        space["truncate_k"] = list(dict.fromkeys("all" if k == sets.max_size else k for k in numbers))
    if not model.model.is_random(sets, {"truncate_k": least}):
        space["mc_samples"] = [1]
    return space
