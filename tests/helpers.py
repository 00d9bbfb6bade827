"""Small data for tests. It needs none of Ray, Optuna and MLflow."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
import torch

from search_spaces.hyperparameters import HYPERPARAMETERS
from trainables.data import Dataset, Sets, offsets_of
from trainables.data.preprocessing import prepare
from trainables.learners import BASELINES, LEARNERS
from trainables.learners.network.loop import NetworkTraining
from trainables.learners.network.permutation import fresh_keys
from trainables.learners.protocol import Learner
from trainables.learners.training import Recipe

NETWORKS = {name: learner for name, learner in LEARNERS.items() if learner.family == "network"}
CPU = torch.device("cpu")


def sets_of(sizes, seed=0):
    """sizes[example][member]. An element has a token and two reals, and no two have the same reals."""
    flat = np.array([size for example in sizes for size in example], np.int64)
    rng, rows = np.random.default_rng(seed), flat.sum()
    return Sets(
        tokens=rng.integers(1, 5, (rows, 1)),
        reals=rng.normal(size=(rows, 2)).astype(np.float32),
        member_offsets=offsets_of(flat),
        members=np.arange(len(flat)),
        example_offsets=offsets_of([len(example) for example in sizes]),
    )


def dataset(kind="real", examples=90, seed=0):
    """Ragged at both levels. The target is the mean of the first real, as a number or as its sign."""
    rng = np.random.default_rng(seed)
    sets = sets_of([rng.integers(1, 6, rng.integers(1, 4)) for _ in range(examples)], seed)
    means = np.array([part.mean() for part in np.split(sets.reals[:, 0], sets.elements().cumsum()[:-1])], np.float64)
    targets = {"real": 100 + 10 * means, "integer": (3 * means).round(), "classes": (means > 0) * 1.0}[kind]
    classes = ("no", "yes") if kind == "classes" else ()
    return Dataset(
        sets, targets, kind, "mae" if kind == "real" else "accuracy", *np.split(np.arange(examples), 3), classes
    )


def baseline_scores(data):
    return {
        name: trained(data, Job(learner, Recipe({}, {}, 1, None, 0)), test=True).outcome.metrics[data.metric]
        for name, learner in BASELINES.items()
    }


@dataclass(frozen=True)
class Job:
    learner: Learner
    recipe: Recipe


def job(model="hats", epochs=3, patience=None, seed=0, parts=(), cuda_graph=False, **params):
    """A small training of a built-in network."""
    params = {"hidden_size": 8, "learning_rate": 0.02, "batch_size": 16, "truncate_k": "all", "mc_samples": 2} | params
    of_model = {h.name: params.pop(h.name) for h in HYPERPARAMETERS if h.stage == "model" and h.name in params}
    return Job(LEARNERS[model], Recipe(params, of_model, epochs, patience, seed, parts, cuda_graph=cuda_graph))


def start(task, job, device=None):
    if device is None:
        return job.learner.start(task, job.recipe)
    return NetworkTraining(job.learner.build, True, task, job.recipe, device)


def trained(data, job, test=False, device=None):
    training = start(prepare(data), job, device)
    while training.outcome.state == "running":
        training.advance(test)
    return training


def requests(examples, seed=0):
    return torch.from_numpy(np.stack([examples, *fresh_keys(np.random.default_rng(seed), len(examples))]))


def nested(batch):
    """A batch's first reals as lists of lists."""
    values, members = batch.reals[:, 0].tolist(), batch.members.offsets.tolist()
    ends = batch.examples.offsets.tolist()
    return [[values[members[m] : members[m + 1]] for m in range(a, b)] for a, b in pairwise(ends)]


def slow_except(cases, *quick):
    """Mark a test's other cases as slow, so that make test-slow runs them."""
    return [case if case in quick else pytest.param(case, marks=pytest.mark.slow) for case in cases]
