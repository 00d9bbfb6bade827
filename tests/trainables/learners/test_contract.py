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
from trainables.learners.training import Member, Recipe
from trainables.storage import as_array, from_array, load_arrays, save_arrays, under
from trainables.targets.base import Part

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
    "survival": replace(
        dataset(), targets=dataset().targets * np.resize([1, 1, -1], 90), kind="survival", metric="c_index"
    ),
    "several": replace(
        dataset(),
        targets=np.column_stack([dataset("classes").targets, np.resize([0, 1, 2, np.nan], 90)]),
        kind="several",
        metric="auroc",
        parts=(Part("a", ("no", "yes")), Part("b", ("x", "y", "z"))),
    ),
}
PARTS = (*map(int, np.arange(50) % 3), *[-1] * 10)
both_protocols = pytest.mark.parametrize("parts", [(), PARTS], ids=["one validation", "inner folds"])
every_learner = pytest.mark.parametrize("name", MODELS)


def job(name, data, epochs=2, seed=0, parts=()):
    """An ensemble gets a network and a pooled model, trained on the same data, as its members."""
    model, members = MODELS[name], []
    first = {key: h.default[0] for key, h in model.hyperparameters.items() if isinstance(h.default, list) and h.default}
    first |= next(iter(initial_trials(name, model.learner.family, 0)), {})
    first |= {
        "hidden_size": 8,
        "batch_size": 16,
        "learning_rate": 0.02,
        "input_dropout": 0,
        "mc_samples": 2,
        "trees": 20,
    }
    params = {key: value for key, value in first.items() if key in model.hyperparameters}
    for other in ("h_lstm", "pooled_linear") if model.learner.combines else ():
        wanted = job(other, data, epochs, seed, parts)
        done = trained(data, wanted, test=True)
        settings = wanted.recipe.params | wanted.recipe.model_params
        members.append(Member(other, other, settings, done.arrays(), done.outcome))
    return Job(model.learner, Recipe(*model.split(params), epochs, None, seed, parts, members=tuple(members)))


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
    model = learner.load_calibrated(
        arrays, wanted.recipe.params | wanted.recipe.model_params, training.target, preprocessing.scale
    )
    return lambda sets: model.predict(preprocessing.apply(sets))


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, key) for name in MODELS for key, data in TARGETS.items() if not MODELS[name].learner.refusal(data)],
)
def test_it_reports_what_the_search_needs_and_predicts_the_target(name, target):
    data = TARGETS[target]
    training = trained(data, job(name, data))
    outcome, predictions = training.outcome, training.predictions["validation"]
    assert outcome.state == "complete" and outcome.metrics["cost"] > 0 and "permutation_variance" in outcome.metrics
    assert all({"val_loss", f"val_{data.metric}"} <= row.keys() for row in outcome.curve)
    assert outcome.val_score == pytest.approx(data.target.score(predictions, data.targets[data.validation]), abs=1e-12)
    assert predictions.shape == (len(data.validation), data.target.outputs)
    if data.classes:
        assert predictions.min() >= 0 and np.allclose(predictions.sum(1), 1)
    if data.metric == "poisson":
        assert predictions.min() > 0


@every_learner
@both_protocols
def test_its_seed_decides_every_number_and_test_data_none(name, parts):
    data = data_for(name)
    first_test_row = data.sets.elements()[: data.test[0]].sum()
    reals, tokens, targets = data.sets.reals.copy(), data.sets.tokens.copy(), data.targets.copy()
    reals[first_test_row:], tokens[first_test_row:], targets[data.test] = 1e6, 99, 0
    changed = replace(data, sets=replace(data.sets, reals=reals, tokens=tokens), targets=targets)
    before, after = (trained(given, job(name, given, seed=1, parts=parts)).outcome for given in (data, changed))
    assert (before.curve, before.metrics, before.val_score) == (after.curve, after.metrics, after.val_score)


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if not model.learner.combines])
def test_its_out_of_fold_predictions_know_nothing_of_their_own_targets(name):
    """The targets are noise, so a learner that had seen them would beat the constant's loss."""
    data = data_for(name)
    data = replace(data, targets=np.random.default_rng(0).permutation(data.targets))
    training = trained(data, job(name, data, epochs=6, parts=PARTS), test=True)
    constant = trained(data, job("constant_baseline", data, parts=PARTS)).outcome
    assert len(training.predictions["validation"]) == 60
    assert training.outcome.selection_loss > 0.85 * constant.selection_loss


@every_learner
@both_protocols
def test_it_resumes_from_any_checkpoint_and_is_tested_from_its_last_to_the_same_result(name, parts, tmp_path):
    data = data_for(name)
    wanted = job(name, data, epochs=3, parts=parts)
    whole, resumed = trained(data, wanted, test=True), start(prepare(data), wanted)
    while resumed.outcome.state == "running":
        if checkpoint := resumed.checkpoint():
            save_arrays(tmp_path / "checkpoint.npz", checkpoint)
            resumed = start(prepare(data), wanted)
            resumed.restore(load_arrays(tmp_path / "checkpoint.npz"))
        resumed.advance()
    tested = start(prepare(data), wanted)
    if checkpoint := resumed.checkpoint():
        tested.restore(checkpoint)
    tested.advance(test=True)
    assert replace(tested.outcome, seconds=0, train_seconds=0) == replace(whole.outcome, seconds=0, train_seconds=0)


@every_learner
@both_protocols
def test_its_export_predicts_as_it_was_tested_whatever_else_is_in_the_file(name, parts, tmp_path):
    data = data_for(name)
    wanted = job(name, data, parts=parts)
    training = trained(data, wanted, test=True)
    predict = exported(training, wanted, tmp_path)
    predictions, passes = predict(data.sets)
    assert (len(passes) == 1) == training.outcome.invariant
    noise = 6 * passes.std(0).max() + 1e-4  # The training drew other orders.
    np.testing.assert_allclose(predictions[data.test], training.predictions["test"], atol=noise)
    first_five = data.sets.of_examples(np.arange(5))
    np.testing.assert_allclose(predict(first_five)[0], predictions[:5], atol=1e-4)
    assert np.isfinite(predict(sets_of([[0], [], [1], [300, 2]]))[0]).all()


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.learner.family != "network"])
def test_it_learns_an_easy_task_unless_it_is_a_baseline(name):
    """tests/trainables/models does this for the networks."""
    data = data_for(name, examples=900)
    score = trained(data, job(name, data, epochs=8), test=True).outcome.metrics[data.metric]
    constant = baseline_scores(data)["constant_baseline"]
    assert (score > 0.85 if data.classes else score < 0.5 * constant) == (name not in learners.BASELINES)
