"""From a study file to what will run: each task's data, and each pair's search space."""

import bisect
import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from search_spaces import AFFORDABLE_ELEMENTS, EPOCH_ELEMENTS, FEW_EXAMPLES, LEAST_STEPS, MANY_REALS, Range, Space
from study.config.spec import ModelSpec, Spec
from trainables.data import Dataset, truncation
from trainables.data.checks import check
from trainables.errors import InputError
from trainables.tasks import TASKS


class Pair(NamedTuple):
    """A model on a task. Under cross-validation each fold has a search of its own, named by a Pair with a fold."""

    task: str
    model: str
    fold: int | None = None

    def __str__(self) -> str:
        return f"{self.task}/{self.model}" + ("" if self.fold is None else f"/fold {self.fold}")

    @property
    def whole(self) -> "Pair":
        return Pair(self.task, self.model)


@dataclass(frozen=True)
class Plan:
    spec: Spec
    datasets: dict[str, Dataset]
    spaces: dict[Pair, Space]
    skipped: dict[Pair, str]  # the reasons

    def seed(self, pair: Pair, *purpose: Any) -> int:
        """A seed that depends on the study's, and on nothing that happened before."""
        parts = (self.spec.budget.seed, *(part for part in pair if part is not None), *purpose)
        return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:4])

    def describe(self, task: str) -> list[str]:
        data = self.datasets[task]
        sets, (train, validation, test) = data.sets, map(len, (data.train, data.validation, data.test))
        parts = f"{train:,} training, {validation:,} validation and {test:,} test examples"
        if data.folds:
            parts = f"{len(data.targets):,} examples in {len(data.folds)} folds, each with about {parts}"
        sizes = f"{_span(sets.sizes)} elements"
        if sets.max_members > 1:
            sizes = f"{_span(sets.counts)} member sets of {sizes}"
        target = f"a number from {data.targets.min():.4g} to {data.targets.max():.4g}"
        if data.classes:
            shares = np.bincount(data.targets.astype(int), minlength=len(data.classes)) / len(data.targets)
            listed = [f"{data.classes[i]} {shares[i]:.1%}" for i in (-shares).argsort(kind="stable")[:8]]
            target = f"{len(shares)} classes ({', '.join(listed)}{', ...' * (len(shares) > 8)})"
        return [parts, f"an example has {sizes}", f"target: {target}, scored by {data.metric}", *data.notes]


def _span(sizes: np.ndarray) -> str:
    low, high = sizes.min(), sizes.max()
    return f"{low:,}" if low == high else f"{low:,} to {high:,} (median {np.median(sizes):,.0f})"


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
    sets, ks, given = data.sets, space["truncate_k"], replacements | model.own_space
    if isinstance(ks, Range):
        least = int(ks.low)
        space["truncate_k"] = ["all"] if least >= sets.max_size else Range(least, min(ks.high, sets.max_size), ks.log)
    else:
        numbers = [sets.kept(truncation(k)) for k in ks]
        least = min(numbers)
        if "truncate_k" not in given:
            numbers = [k for k in numbers if k in (least, sets.max_size) or _elements(data, k) <= AFFORDABLE_ELEMENTS]
        space["truncate_k"] = list(dict.fromkeys("all" if k == sets.max_size else k for k in numbers))
    if "train_k" not in given:
        # A user's own model may add its elements up, and would then not know that it sees a sample of them.
        sampled = None if model.imported or "truncate_k" in given else _affordable_sample(data)
        if sampled:
            space["train_k"] = [sampled]
        else:
            space.pop("train_k", None)
    if "batch_size" not in given and isinstance(sizes := space["batch_size"], list):
        space["batch_size"] = [size for size in sizes if int(size) * LEAST_STEPS <= len(data.train)][-2:] or sizes[:1]
    wide = len(data.train) < FEW_EXAMPLES and sets.reals.shape[1] >= MANY_REALS
    if not (wide or ("input_dropout" in given and sets.reals.shape[1])):
        space.pop("input_dropout", None)
    if not (model.imported or sets.tokens.shape[1]):
        space.pop("repeats", None)
    if not model.imported and sets.max_members == 1 and isinstance(ways := space.get("deviation"), list):
        space["deviation"] = list(dict.fromkeys("none" if way == "members" else way for way in ways))
    if not model.model.is_random(sets, {"truncate_k": least}):
        space["mc_samples"] = [1]
    return space


def _elements(data: Dataset, k: int) -> float:
    """In the mean training example, if each member set keeps at most k."""
    return float(data.sets.elements(k)[data.train].mean())


def _affordable_sample(data: Dataset) -> int | None:
    """The most elements of a member set that training can afford; None if it can afford them all."""
    most, largest = max(AFFORDABLE_ELEMENTS, EPOCH_ELEMENTS / len(data.train)), data.sets.max_size
    if _elements(data, largest) <= most:
        return None
    return max(1, bisect.bisect_right(range(1, largest), most, key=lambda k: _elements(data, k)))
