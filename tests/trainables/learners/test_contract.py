"""What must hold of every learner: the built-in ones, and the kinds that examples/own_code.yaml brings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from search_spaces.initial_trials import initial_trials
from study.config import model_entries, spec
from tests.helpers import Job, baseline_scores, dataset, sets_of, start, trained
from trainables import learners
from trainables.data.preprocessing import Preprocessing, prepare
from trainables.learners import LEARNERS
from trainables.learners.training import Recipe
from trainables.storage import as_array, from_array, load_arrays, save_arrays, under

EXAMPLES = Path(__file__).parents[3] / "examples"
OWN = spec.read(str(EXAMPLES / "own_code.yaml")).models
MODELS = {
    **{name: model_entries.parse(EXAMPLES, name, {}) for name in LEARNERS},
    "padded": OWN["attention"],
    "regressor": OWN["trees"],
    "classifier": model_entries.parse(EXAMPLES, "sklearn.svm:SVC", {}),  # It has no probabilities of its own.
}
TARGETS = {
    "two classes": replace(dataset("classes"), metric="auroc"),
    "three classes": replace(
        dataset("classes"), targets=np.arange(90) % 3.0, classes=("a", "b", "c"), metric="balanced_accuracy"
    ),
    "number": dataset("real"),
    "whole number": dataset("integer"),
    "count": replace(dataset("integer"), targets=np.abs(dataset("integer").targets), metric="poisson"),
}
every_learner = pytest.mark.parametrize("name", MODELS)


def job(name, epochs=2, seed=0, **recipe):
    model = MODELS[name]
    first = next(iter(initial_trials(name, model.learner.family, 0)), {})
    settings = first | {"hidden_size": 8, "batch_size": 16, "learning_rate": 0.02, "input_dropout": 0, "mc_samples": 2}
    params = {key: value for key, value in settings.items() if key in model.hyperparameters}
    return Job(model.learner, Recipe(*model.split(params), epochs, None, seed, **recipe))


def data_for(name, examples=90):
    """A task that the learner takes."""
    return next(d for kind in ("real", "classes") if not MODELS[name].learner.refusal(d := dataset(kind, examples)))


def exported(training, wanted, folder):
    """The training's model, after the learner has been through JSON and the arrays through a file without pickle."""
    save_arrays(folder / "model.npz", training.arrays())
    arrays = under("network", load_arrays(folder / "model.npz"))
    learner = learners.from_json(from_array(as_array(learners.to_json(wanted.learner))))
    assert learner == wanted.learner
    preprocessing = Preprocessing.from_arrays(under("preprocessing", arrays))
    model = learner.load(
        arrays, wanted.recipe.params | wanted.recipe.model_params, training.target, preprocessing.scale
    )
    return lambda sets: model.predict(preprocessing.apply(sets))


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, key) for name in MODELS for key, data in TARGETS.items() if not MODELS[name].learner.refusal(data)],
)
def test_it_reports_what_the_search_needs_and_predicts_the_target(name, target):
    data = TARGETS[target]
    training = trained(data, job(name))
    outcome, predictions = training.outcome, training.predictions
    assert outcome.state == "complete" and outcome.metrics["cost"] > 0 and "permutation_variance" in outcome.metrics
    assert all({"val_loss", f"val_{data.metric}"} <= row.keys() for row in outcome.curve)
    assert outcome.val_score == data.target.score(predictions, data.targets[data.validation])
    assert predictions.shape == (len(data.validation), data.target.outputs)
    if data.classes:
        assert predictions.min() >= 0 and np.allclose(predictions.sum(1), 1)
    if data.metric == "poisson":
        assert predictions.min() > 0


@every_learner
def test_its_seed_decides_every_number_and_test_data_none(name):
    data = data_for(name)
    first_test_row = data.sets.elements()[: data.test[0]].sum()
    reals, tokens, targets = data.sets.reals.copy(), data.sets.tokens.copy(), data.targets.copy()
    reals[first_test_row:], tokens[first_test_row:], targets[data.test] = 1e6, 99, 0
    changed = replace(data, sets=replace(data.sets, reals=reals, tokens=tokens), targets=targets)
    before, after = (trained(given, job(name, seed=1)).outcome for given in (data, changed))
    assert (before.curve, before.metrics, before.val_score) == (after.curve, after.metrics, after.val_score)


@every_learner
def test_a_check_never_sees_the_targets_that_it_is_scored_on(name):
    data, wanted = data_for(name), job(name, refit=True, held_out=tuple(range(10)))
    task = prepare(data)
    blind = replace(task, data=replace(task.data, targets=np.where(np.arange(90) < 10, 0, data.targets)))
    trainings = [start(given, wanted) for given in (task, blind)]
    for training in trainings:
        while training.outcome.state == "running":
            training.advance()
    np.testing.assert_array_equal(*(training.predictions for training in trainings))
    assert trainings[0].outcome.selection_score == data.target.score(trainings[0].predictions, data.targets[:10])


@every_learner
def test_it_resumes_from_any_checkpoint_to_the_same_result(name, tmp_path):
    data, wanted = data_for(name), job(name, epochs=3)
    whole, resumed = trained(data, wanted, test=True), start(prepare(data), wanted)
    while resumed.outcome.state == "running":
        if checkpoint := resumed.checkpoint():
            save_arrays(tmp_path / "checkpoint.npz", checkpoint)
            resumed = start(prepare(data), wanted)
            resumed.restore(load_arrays(tmp_path / "checkpoint.npz"))
        resumed.advance(test=True)
    assert (resumed.outcome.curve, resumed.outcome.metrics) == (whole.outcome.curve, whole.outcome.metrics)


@every_learner
def test_its_export_predicts_as_it_was_tested_whatever_else_is_in_the_file(name, tmp_path):
    data, wanted = data_for(name), job(name)
    training = trained(data, wanted, test=True)
    predict = exported(training, wanted, tmp_path)
    predictions, passes = predict(data.sets)
    is_random = wanted.learner.is_random(data.sets, wanted.recipe.params | wanted.recipe.model_params)
    assert (len(passes) > 1) == is_random == (not training.outcome.invariant)
    noise = 6 * passes.std(0).max() + 1e-4  # The training drew other orders.
    np.testing.assert_allclose(predictions[data.test], training.predictions, atol=noise)
    first_five = replace(data.sets, example_offsets=data.sets.example_offsets[:6])
    first_five = replace(first_five, members=data.sets.members[: first_five.example_offsets[-1]])
    np.testing.assert_allclose(predict(first_five)[0], predictions[:5], atol=1e-4)
    assert np.isfinite(predict(sets_of([[0], [], [1], [300, 2]]))[0]).all()


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.learner.family != "network"])
def test_it_learns_an_easy_task_unless_it_is_a_baseline(name):
    """tests/trainables/models does this for the networks."""
    data = data_for(name, examples=900)
    score = trained(data, job(name, epochs=8), test=True).outcome.metrics[data.metric]
    constant = baseline_scores(data)["constant_baseline"]
    assert (score > 0.85 if data.classes else score < 0.5 * constant) == (name not in learners.BASELINES)
