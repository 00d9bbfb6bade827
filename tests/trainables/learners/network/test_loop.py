from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

from tests.helpers import CPU, dataset, job, requests, sets_of, start, trained
from trainables.data import Dataset, Sets
from trainables.data.preprocessing import prepare
from trainables.learners.network.input_dropout import InputDropout
from trainables.learners.network.loop import NetworkTraining
from trainables.learners.network.permutation import Sampler
from trainables.storage import load_arrays, save_arrays


def test_a_seed_decides_every_number():
    first, again, other = (trained(dataset(), job(seed=seed)).outcome for seed in (1, 1, 2))
    assert (first.curve, first.metrics) == (again.curve, again.metrics)
    assert first.curve != other.curve


def test_test_data_cannot_steer_a_trial():
    data = dataset()
    first_test_row = data.sets.member_offsets[data.sets.example_offsets[data.test[0]]]
    reals, tokens, targets = data.sets.reals.copy(), data.sets.tokens.copy(), data.targets.copy()
    reals[first_test_row:], tokens[first_test_row:], targets[data.test] = 1e6, 99, -5
    changed = replace(data, sets=replace(data.sets, reals=reals, tokens=tokens), targets=targets)
    before, after = trained(data, job()).outcome, trained(changed, job()).outcome
    assert (before.curve, before.metrics, before.val_score) == (after.curve, after.metrics, after.val_score)


@pytest.mark.parametrize("name", ["hats", "symmetric", "lstm97"])
@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_a_training_resumed_after_every_epoch_ends_with_the_same_weights(name, optimizer, tmp_path):
    task, wanted = (
        prepare(noise()),
        job(
            name,
            epochs=12,
            patience=3,
            truncate_k=2,
            input_dropout=0.25,
            dropout=0.25,
            weight_decay=0.1,
            depth=2,
            optimizer=optimizer,
        ),
    )
    whole, resumed = trained(noise(), wanted, test=True), start(task, wanted)
    while resumed.outcome.state == "running":
        save_arrays(tmp_path / "checkpoint.npz", resumed.checkpoint())
        resumed = start(task, wanted)
        resumed.restore(load_arrays(tmp_path / "checkpoint.npz"))
        resumed.advance(test=True)
    assert (resumed.outcome.curve, resumed.outcome.metrics) == (whole.outcome.curve, whole.outcome.metrics)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_input_dropout_hides_reals_in_training_alone():
    training, hidden = start(prepare(dataset(examples=900)), job("j_lstm", input_dropout=0.25)), {True: [], False: []}
    training.model.register_forward_pre_hook(lambda model, given: hidden[model.training].append(given[0].reals == 0))
    training.advance()
    assert (
        torch.cat(hidden[True]).float().mean() == pytest.approx(0.25, abs=0.03) and not torch.cat(hidden[False]).any()
    )


def test_input_dropout_keeps_the_mean_and_hides_each_column_and_row_independently():
    dropout = InputDropout(0.25, 40, CPU)
    reals = dropout.take(torch.from_numpy(dropout.draw(7, 20_000)), torch.ones(20_000, 40), None)
    assert reals.unique().tolist() == pytest.approx([0, 4 / 3]) and (reals.mean(0) - 1).abs().max() < 0.03
    neighbours = torch.cat([reals[1:], reals[:-1]], 1).T.corrcoef()
    assert (neighbours - torch.eye(80)).abs().max() < 0.05


def test_input_dropout_hides_the_same_values_while_it_gathers_the_rows():
    dropout, reals, rows = InputDropout(0.5, 37, CPU), torch.randn(50, 37), torch.randint(50, (200,))
    places = torch.from_numpy(dropout.draw(3, 200))
    assert torch.equal(dropout.take(places, reals, rows), dropout.take(places, reals[rows], None))


def noise():
    return replace(dataset(), targets=np.random.default_rng(1).normal(size=90))


def test_the_best_weights_on_validation_are_kept():
    outcome = trained(noise(), job("deepsets", epochs=40, hidden_size=32, mc_samples=1)).outcome
    curve = [epoch["val_mae"] for epoch in outcome.curve]
    assert outcome.val_score == pytest.approx(min(curve), rel=1e-5)
    assert curve[-1] > 1.02 * min(curve)


def test_patience_ends_a_training_so_many_epochs_after_its_best():
    outcome = trained(noise(), job(epochs=200, patience=4)).outcome
    assert outcome.state == "complete"
    assert len(outcome.curve) == np.argmin([epoch["val_mae"] for epoch in outcome.curve]) + 1 + 4


def test_the_validation_loss_has_the_class_weights_that_training_has():
    data = replace(dataset("classes", 600), metric="balanced_accuracy")
    data = replace(data, targets=(np.arange(600) % 10 == 0) * 1.0)
    training = trained(data, job("deepsets", epochs=1))
    targets = data.targets[data.validation]
    expected = log_loss(
        targets, training.predictions["validation"], sample_weight=compute_sample_weight("balanced", targets)
    )
    assert training.outcome.curve[0]["val_loss"] == pytest.approx(expected, rel=1e-5)


def test_poisson_trains_towards_the_mean_and_never_predicts_below_zero():
    data = dataset(examples=3000)
    means = np.exp((data.targets - 100) / 5 - 1.5)
    data = replace(data, targets=np.random.default_rng(0).poisson(means) * 1.0, kind="integer", metric="poisson")
    said = trained(data, job("mi_cnn", epochs=6), test=True).predictions["test"][:, 0]
    assert said.min() > 0 and said.mean() == pytest.approx(means[data.test].mean(), rel=0.2)
    assert np.corrcoef(np.log(said), np.log(means[data.test]))[0, 1] > 0.85


def test_the_score_that_ranks_a_model_is_not_flattered_by_the_choice_of_its_epoch():
    def chance(seed):
        data = dataset("classes", 150, seed)
        return replace(data, targets=np.random.default_rng(seed).permutation(np.arange(150) % 2) * 1.0)

    wanted = job("deepsets", epochs=30, hidden_size=32, learning_rate=0.05)
    outcomes = [trained(chance(seed), wanted, test=True).outcome for seed in range(12)]
    assert np.mean([outcome.kept_score for outcome in outcomes]) > 0.56
    assert np.mean([outcome.selection_score for outcome in outcomes]) == pytest.approx(0.5, abs=0.04)


def test_under_inner_cross_validation_the_model_is_the_mean_of_a_network_for_each_part():
    parts = (*np.arange(45) % 3, *[-1] * 15)
    training = trained(dataset(), job("deepsets", parts=parts), test=True)
    assert list(map(set, training.trainer.examples)) == [
        {example for example in range(45) if example % 3 != part} for part in range(3)
    ]
    batch = training.evaluator.sampler.draw(requests(np.arange(16)))
    torch.testing.assert_close(training.model(batch), sum(model(batch) for model in training.trainer.models) / 3)
    assert training.outcome.metrics["cost"] == 3 * trained(dataset(), job("deepsets")).outcome.metrics["cost"]


def test_order_figures_are_those_of_the_calibrated_network():
    training = trained(dataset(), job(parts=tuple(np.arange(60) % 3), mc_samples=8), test=True)
    slope, measured = training.calibration[0], training.outcome.metrics["permutation_variance"]
    passes, training.calibration = training.inspection()["passes"], None
    assert measured > 0 and not 0.9 < slope < 1.1
    assert measured == pytest.approx(slope**2 * training.order_sensitivity("test")["permutation_variance"], rel=1e-4)
    np.testing.assert_allclose(passes.std(0), slope * training.inspection()["passes"].std(0), atol=1e-3)


def test_lazy_layers_follow_the_seed_in_every_inner_fold():
    class Lazy(torch.nn.Module):
        def __init__(self, shape, **_):
            super().__init__()
            self.head = torch.nn.LazyLinear(shape.outputs)

        def forward(self, batch):
            return self.head(batch.flat.sum(batch.reals))

    recipe = job("deepsets", parts=tuple(np.arange(60) % 3)).recipe
    first, second = (NetworkTraining(Lazy, False, prepare(dataset()), recipe, CPU).step() for _ in range(2))
    assert first == second


def test_a_finished_trial_is_tested_from_its_checkpoint_as_if_it_had_been_trained_again():
    wanted = job(epochs=9, patience=2)
    retest = start(prepare(noise()), wanted)
    retest.restore(trained(noise(), wanted).checkpoint())
    retest.advance(test=True)
    again = trained(noise(), wanted, test=True).outcome
    assert retest.outcome.train_seconds == 0
    assert replace(retest.outcome, seconds=0) == replace(again, seconds=0, train_seconds=0)


@pytest.mark.parametrize("name", ["deepsets", "janossy", "symmetric"])
def test_a_model_that_trains_on_samples_of_sets_predicts_from_the_whole(name):
    rng = np.random.default_rng(0)
    sizes, levels = rng.integers(20, 200, 600), rng.uniform(1, 2, 600)
    sets = Sets.of(sizes, np.ones(600, int), reals=levels.repeat(sizes)[:, None])
    data = Dataset(sets, sizes * levels, "real", "mae", *np.split(np.arange(600), 3))
    options = {"janossy": {"arity": 1}, "symmetric": {"pairs": False}}.get(name, {})
    training, seen = start(prepare(data), job(name, epochs=25, hidden_size=16, train_k=10, **options)), {}
    training.model.register_forward_pre_hook(
        lambda model, given: seen.__setitem__(model.training, int(given[0].members.sizes.max()))
    )
    while training.outcome.state == "running":
        training.advance(test=True)
    assert seen[True] == 10 and seen[False] > 100
    assert training.outcome.metrics["mae"] < 0.1 * data.targets.std()


@pytest.mark.parametrize("static", [False, True])
def test_a_sample_knows_how_large_each_set_is_in_prediction(static):
    sampler = Sampler(sets_of([[9, 0, 3], [30], [2, 0]]), 20, CPU, static).for_training(4)
    batch = sampler.draw(torch.tensor([[0, 1, 2], [5, 6, 7], [8, 9, 10]]))
    assert batch.flat.sizes.tolist() == [7, 4, 2] and batch.flat.totals.tolist() == [12, 20, 2]


def test_a_training_that_overflows_is_diverged_and_has_no_score():
    outcome = trained(dataset(), job("deepsets", learning_rate=1e30)).outcome
    assert (outcome.state, outcome.val_score) == ("diverged", None)
    assert "not finite" in outcome.error


def test_every_epoch_shows_every_example_in_a_fresh_order():
    training, seen = start(prepare(dataset()), job()), []
    training.trainer.step = lambda requests, rate: seen.append(requests[0]) or rate
    training.train_epoch(0), training.train_epoch(1)
    first, second = torch.cat(seen, 1).chunk(2, 1)
    assert set(first[0].tolist()) == set(second[0].tolist()) == set(range(30))
    assert len(torch.cat(seen, 1)[1:].unique()) == 2 * 2 * 32


@pytest.mark.parametrize(("patience", "examples", "stops"), [(20, 900, True), (None, 900, False), (20, 300, False)])
def test_a_training_ends_once_enough_validation_examples_are_all_right(patience, examples, stops):
    data = dataset("classes", examples)
    data.sets.reals[:, 1] = data.targets.repeat(data.sets.elements())
    scores = [row["val_accuracy"] for row in trained(data, job("mi_cnn", 8, patience)).outcome.curve]
    assert scores.index(1) < 7 and len(scores) == (scores.index(1) + 1 if stops else 8)
