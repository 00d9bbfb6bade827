"""From a study file to what will run: each task's data, and each pair's search space."""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from search_spaces import SPACES, Range, Space
from study.spec import Spec
from trainables.data import Dataset, Sets
from trainables.errors import InputError
from trainables.models import MODELS
from trainables.results import truncation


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

    def seed(self, pair: Pair, *purpose: Any) -> int:
        """A seed that depends on the study's, and on nothing that happened before."""
        return int.from_bytes(hashlib.sha256(repr((self.spec.budget.seed, *pair, *purpose)).encode()).digest()[:4])


def make(spec: Spec) -> Plan:
    datasets = {}
    for name, entry in spec.tasks.items():
        try:
            datasets[name] = entry.task.load(np.random.default_rng(spec.budget.seed))
        except InputError as error:
            raise InputError(f"task {name}: {error}") from error
    spaces = {Pair(t, model): _space(model, spec.space, datasets[t].sets) for t in spec.tasks for model in spec.models}
    return Plan(spec, datasets, spaces)


def _space(model: str, replacements: Space, sets: Sets) -> Space:
    """The model's space without the choices that cannot change a result on these sets."""
    space = {key: replacements.get(key, default) for key, default in SPACES[model].items()}
    ks = space["truncate_k"]
    if isinstance(ks, Range):
        least = int(ks.low)
        space["truncate_k"] = ["all"] if least >= sets.max_size else Range(least, min(ks.high, sets.max_size), ks.log)
    else:
        numbers = [min(truncation(k) or sets.max_size, sets.max_size) for k in ks]
        space["truncate_k"] = list(dict.fromkeys("all" if k == sets.max_size else k for k in numbers))
        least = min(numbers)
    if not MODELS[model].is_random(sets, least):
        space["mc_samples"] = [1]
    return space
