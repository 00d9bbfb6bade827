"""What a task's results are compared with: its tested examples, fold after fold, and the baselines' predictions.

The record keeps this, so that the analysis needs no data. Format 1 kept only `targets`, `sizes` and the two baselines'
scores. A launch adds the rest.
"""

from dataclasses import replace

import numpy as np

from trainables.data import Dataset, profile
from trainables.data.preprocessing import prepare
from trainables.learners import BASELINES
from trainables.learners.training import Recipe, Training
from trainables.storage import Arrays, as_array, prefixed

CONSTANT, SIZE = BASELINES


def make(data: Dataset) -> Arrays:
    sizes_only = replace(
        data, sets=data.sets.sizes_only(), schema=None, leaks=(), origins=None
    )  # A baseline sees no element.
    folds = [sizes_only.fold(number) for number in range(len(data.folds))] or [sizes_only]
    test, trained = np.concatenate([fold.test for fold in folds]), list(map(_trained_baselines, folds))
    reference = {
        "targets": data.targets[test],
        "sizes": data.sets.elements()[test],
        "folds": np.arange(len(folds)).repeat([len(fold.test) for fold in folds]),
        "units": np.unique(data.units[test], return_inverse=True)[1],
        "names": as_array(list(map(str, test if data.names is None else np.asarray(data.names)[test]))),
        "groups": as_array([] if data.groups is None else list(map(str, np.asarray(data.groups)[test]))),
        "constant_on_validation": np.array([fold[CONSTANT].outcome.kept_score for fold in trained]),
        "constant_loss": np.array([fold[CONSTANT].outcome.curve[0]["val_loss"] for fold in trained]),
    }
    for name in BASELINES:
        reference[f"predictions/{name}"] = np.concatenate([fold[name].arrays()["predictions"] for fold in trained])
    return reference | (prefixed("profile", _profile(data)) if data.schema and data.origins else {})


def has_baseline_predictions(reference: Arrays) -> bool:
    return "folds" in reference


def _profile(data: Dataset) -> Arrays:
    """Return what study.evaluate compares new data with. It covers all examples, and not only the tested ones."""
    assert data.schema and data.names is not None
    tokens = profile.commonest_tokens(data.sets)
    return {
        "names": as_array(list(data.names)),
        "groups": as_array([] if data.groups is None else sorted(set(data.groups))),
        "digests": profile.digests(data.sets)[0],
        "tokens": tokens,
        "moments": profile.moments(profile.example_means(data.sets, data.schema, tokens)),
    }


def _trained_baselines(data: Dataset) -> dict[str, Training]:
    task = prepare(data)
    trainings = {name: learner.start(task, Recipe({}, {}, 1, None, 0)) for name, learner in BASELINES.items()}
    for training in trainings.values():
        training.advance(test=True)
    return trainings
