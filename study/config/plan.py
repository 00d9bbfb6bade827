"""From a study file to what will run: each task's data, and each pair's search space."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from search_spaces import defaults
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
    inner_folds: dict[str, int]  # by task; 1 for none, and 0 for a task that began in format 1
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
            reals=data.sets.width,
            tokens=data.sets.tokens.shape[1],
            largest_set=data.sets.max_size,
            most_members=data.sets.max_members,
            mean_elements=lambda k: float(data.sets.elements(k)[data.train].mean()),
            is_random=partial(learner.is_random, data.sets),
            own_model=not built_in_name(learner),
            given=frozenset(self.spec.given_space(pair.model)),
        )

    def combinable_models(self, task: str) -> list[str]:
        """Return the models that an ensemble on this task draws on."""
        models = (pair.model for pair in self.spaces if pair.task == task)
        return [model for model in models if not self.spec.models[model].learner.combines]

    def describe(self, task: str) -> list[str]:
        """Return lines on a task's splits, sizes and target, and then the reader's notes."""
        data = self.datasets[task]
        sets, (train, validation, test) = data.sets, map(len, (data.train, data.validation, data.test))
        splits = f"{train:,} training, {validation:,} validation and {test:,} test examples"
        if data.folds:
            splits = f"{len(data.targets):,} examples in {len(data.folds)} folds, each with about {splits}"
        if self.inner_folds[task] > 1:
            among = "training and validation" if data.may_train_on_validation else "training"
            splits += f"; every run is cross-validated over {self.inner_folds[task]} parts of the {among} examples"
        sizes = f"{_span(sets.sizes)} elements"
        if sets.max_members > 1:
            sizes = f"{_span(sets.counts)} member sets of {sizes}"
        target = f"target: {data.target.describe(data.targets)}, scored by {data.metric}"
        return [splits, f"an example has {sizes}", target, *data.notes]


def make(spec: Spec) -> Plan:
    datasets = {name: _load(spec, name) for name in spec.tasks}
    plan = Plan(spec, datasets, {name: _inner_folds(spec, data) for name, data in datasets.items()}, {}, {})
    for task, data in datasets.items():
        names = list(spec.models)
        if spec.automatic:
            names = defaults.models(plan.context(Pair(task, names[0])), small=plan.inner_folds[task] > 1)
        for name in names:
            pair, model = Pair(task, name), spec.models[name]
            try:
                reason = model.learner.refusal(data)
            except (AttributeError, TypeError) as error:  # The user's own class is asked here.
                raise InputError(f"model {name}: cannot ask it whether it takes task {task}: {error}") from error
            if reason:
                plan.skipped[pair] = reason
            else:
                plan.spaces[pair] = space_for(model.hyperparameters, spec.given_space(name), plan.context(pair))
    return without_idle_ensembles(_with_automatic_choices(plan) if spec.automatic else plan)


def without_idle_ensembles(plan: Plan) -> Plan:
    """Skip each ensemble that has nothing to combine. Refuse a plan in which nothing is left."""
    skipped = dict(plan.skipped)
    for pair in (pair for pair in plan.spaces if plan.spec.models[pair.model].learner.combines):
        if plan.inner_folds[pair.task] == 0:
            skipped[pair] = "the task began in format 1, which kept no validation predictions to combine"
        elif len(plan.combinable_models(pair.task)) < 2:
            skipped[pair] = "it needs two other models on this task"
    spaces = {pair: space for pair, space in plan.spaces.items() if pair not in skipped}
    if not spaces:
        raise InputError(f"no model can take any task; {'; '.join(f'{pair}: {why}' for pair, why in skipped.items())}")
    return replace(plan, spaces=spaces, skipped=skipped)


def _with_automatic_choices(plan: Plan) -> Plan:
    """Keep the candidates that some task has picked. On small data, lower the budget where the file gives none."""
    spec, picked = plan.spec, {pair.model for pair in plan.spaces}
    budget = spec.budget
    if all(count > 1 for count in plan.inner_folds.values()):
        budget = budget.with_defaults(defaults.SMALL_DATA_BUDGET)
    models = {name: model for name, model in spec.models.items() if name in picked}
    return replace(plan, spec=replace(spec, models=models, budget=budget))


def _inner_folds(spec: Spec, data: Dataset) -> int:
    wanted = spec.budget.inner_folds or defaults.inner_folds(len(data.train), len(data.validation))
    return min(wanted, *(len(np.unique(data.units[split.train])) for split in data.splits))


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
