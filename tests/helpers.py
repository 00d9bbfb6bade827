"""Small data for tests. Needs torch and NumPy only."""

from itertools import pairwise

import numpy as np
import torch

from trainables.data import Dataset, Sets, offsets_of
from trainables.data.preprocessing import Preprocessing, prepare
from trainables.learners.baselines import baselines
from trainables.learners.network.loop import Training
from trainables.learners.training import Recipe
from trainables.models import MODELS
from trainables.targets.metrics import score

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
        name: score(data.metric, data.kind, rows, data.targets[data.test]) for name, rows in baselines(data).items()
    }


def unscaled(target_mean=0.0, target_scale=1.0):
    return Preprocessing((), *np.zeros((4, 0)), target_mean, target_scale)


def recipe(model="hats", epochs=3, patience=None, seed=0, **params):
    defaults = {"hidden_size": 8, "learning_rate": 0.02, "batch_size": 16, "truncate_k": "all", "mc_samples": 2}
    return Recipe(MODELS[model], defaults | params, epochs, patience, seed)


def trained(data, recipe, test=False, **options):
    training = Training(prepare(data), recipe, **options)
    while training.outcome.state == "running":
        training.advance(test)
    return training


def nested(batch):
    """A batch's first reals as lists of lists."""
    values, members = batch.reals[:, 0].tolist(), batch.members.offsets.tolist()
    ends = batch.examples.offsets.tolist()
    return [[values[members[m] : members[m + 1]] for m in range(a, b)] for a, b in pairwise(ends)]
