"""From a study file to what will run: each task's data, and each pair's search space."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from search_spaces.declaration import Context, Space
from search_spaces.hyperparameters import space_for
from study.config.spec import Spec
from trainables.data import Dataset
from trainables.data.checks import check
from trainables.errors import InputError
from trainables.learners import built_in_name
from trainables.tasks import TASKS


class Pair(NamedTuple):
    """A model on a task.

    Under cross-validation each fold has a search of its own. A variable called `search` holds the Pair that names
    one: it has a fold, unless the task has a single split. A variable called `pair` has no fold.
    """

    task: str
    model: str
    fold: int | None = None

    def __str__(self) -> str:
        return f"{self.task}/{self.model}" + ("" if self.fold is None else f"/fold {self.fold}")

    @property
    def without_fold(self) -> "Pair":
        return Pair(self.task, self.model)


@dataclass(frozen=True)
class Plan:
    spec: Spec
    datasets: dict[str, Dataset]  # by task
    spaces: dict[Pair, Space]  # of the pairs that will run
    skipped: dict[Pair, str]  # the other pairs, each with the model's reason
    renamed: dict[str, str] = field(default_factory=dict)  # the folder's names for those that the study file changed

    def seed(self, search: Pair, *purpose: Any) -> int:
        """Return a seed that depends on the study's seed, and on nothing that was trained before."""
        parts = (self.spec.budget.seed, *(part for part in search if part is not None), *purpose)
        return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])

    def context(self, pair: Pair) -> Context:
        """Return what the rules of the hyperparameters may know of a pair."""
        data, learner = self.datasets[pair.task], self.spec.models[pair.model].learner
        return Context(
            examples=len(data.train),
            reals=data.sets.reals.shape[1],
            tokens=data.sets.tokens.shape[1],
            largest_set=data.sets.max_size,
            most_members=data.sets.max_members,
            mean_elements=lambda k: float(data.sets.elements(k)[data.train].mean()),
            is_random=partial(learner.is_random, data.sets),
            own_model=not built_in_name(learner),
            given=frozenset(self.spec.given_space(pair.model)),
        )

    def describe(self, task: str) -> list[str]:
        """Return lines on a task's splits, sizes and target, and then the reader's notes."""
        data = self.datasets[task]
        sets, (train, validation, test) = data.sets, map(len, (data.train, data.validation, data.test))
        splits = f"{train:,} training, {validation:,} validation and {test:,} test examples"
        if data.folds:
            splits = f"{len(data.targets):,} examples in {len(data.folds)} folds, each with about {splits}"
        sizes = f"{_span(sets.sizes)} elements"
        if sets.max_members > 1:
            sizes = f"{_span(sets.counts)} member sets of {sizes}"
        target = f"target: {data.target.describe(data.targets)}, scored by {data.metric}"
        return [splits, f"an example has {sizes}", target, *data.notes]


def make(spec: Spec) -> Plan:
    plan = Plan(spec, {name: _load(spec, name) for name in spec.tasks}, {}, {})
    for task, data in plan.datasets.items():
        for name, model in spec.models.items():
            pair = Pair(task, name)
            try:
                reason = model.learner.refusal(data)
            except (AttributeError, TypeError) as error:  # The user's own class is asked here.
                raise InputError(f"model {name}: cannot ask it whether it takes task {task}: {error}") from error
            if reason:
                plan.skipped[pair] = reason
            else:
                plan.spaces[pair] = space_for(model.hyperparameters, spec.given_space(name), plan.context(pair))
    if not plan.spaces:
        reasons = "; ".join(f"{pair}: {reason}" for pair, reason in plan.skipped.items())
        raise InputError(f"no model can take any task; {reasons}")
    return plan


def _load(spec: Spec, name: str) -> Dataset:
    entry = spec.tasks[name]
    try:
        data = entry.task.load(np.random.default_rng(spec.budget.seed))
        if entry.kind not in TASKS:
            check(data)
    except InputError as error:
        raise InputError(f"task {name}: {error}") from error
    return data


def _span(sizes: np.ndarray) -> str:
    low, high = sizes.min(), sizes.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,} (median {np.median(sizes):,.0f})"
