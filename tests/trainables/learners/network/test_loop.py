import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight
from torch.utils._python_dispatch import TorchDispatchMode

from tests.helpers import CPU, NETWORKS, dataset, job, sets_of, start, trained
from trainables.data import Dataset, Sets
from trainables.data.preprocessing import prepare
from trainables.learners.network.loop import choose_device
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.learners.network.step import MAX_GRADIENT_NORM, Step
from trainables.storage import load_arrays, save_arrays
from trainables.targets.numbers import L1_WIDTH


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
def test_a_training_resumed_after_every_epoch_ends_with_the_same_weights(name, tmp_path):
    task, wanted = (
        prepare(noise()),
        job(name, epochs=12, patience=3, truncate_k=2, input_dropout=0.25, dropout=0.25, weight_decay=0.1, depth=2),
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
    training, hidden = start(prepare(dataset(examples=900)), job(input_dropout=0.25)), {True: [], False: []}
    training.model.register_forward_pre_hook(lambda model, given: hidden[model.training].append(given[0].reals == 0))
    training.advance()
    assert (
        torch.cat(hidden[True]).float().mean() == pytest.approx(0.25, abs=0.03) and not torch.cat(hidden[False]).any()
    )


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
    assert [set(trainer.examples) for trainer in training.trainers] == [
        {example for example in range(45) if example % 3 != part} for part in range(3)
    ]
    batch = training.evaluator.sampler.draw(requests(0))
    torch.testing.assert_close(training.model(batch), sum(trainer.model(batch) for trainer in training.trainers) / 3)
    assert training.outcome.metrics["cost"] == 3 * trained(dataset(), job("deepsets")).outcome.metrics["cost"]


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
    training.trainers[0].step = lambda requests, rate: seen.append(requests) or rate
    training.train_epoch(0), training.train_epoch(1)
    first, second = torch.cat(seen, 1).chunk(2, 1)
    assert set(first[0].tolist()) == set(second[0].tolist()) == set(range(30))
    assert len(torch.cat(seen, 1)[1:].unique()) == 2 * 2 * 32


def step_of(name, device=CPU, static=False, kind="real", **params):
    task = prepare(dataset(kind))
    model = start(task, job(name, **params)).model.to(device)
    return Step(model, Sampler(task.data.sets, 3, device, static), task, job(name, **params).recipe.params)


def requests(seed):
    return torch.from_numpy(np.stack([np.arange(16), *fresh_keys(np.random.default_rng(seed), 16)]))


@pytest.mark.parametrize("weight_decay", [0, 0.5])
def test_a_step_is_torchs_adamw_on_the_clipped_gradient(weight_decay):
    step, model = step_of("h_lstm", weight_decay=weight_decay), step_of("h_lstm").model
    step.model.head.weight.data *= 30
    model.head.weight.data *= 30
    optimizer, norms = torch.optim.AdamW(model.parameters(), 0.01, (0.9, 0.99), weight_decay=weight_decay), []
    for seed in range(5):
        step(requests(seed), torch.tensor(0.01))
        optimizer.zero_grad()
        outputs = model(step.sampler.draw(requests(seed)))
        torch.nn.functional.smooth_l1_loss(outputs, step.targets[:16], beta=L1_WIDTH).backward()
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM))
        optimizer.step()
    assert max(norms) > 2 * MAX_GRADIENT_NORM
    torch.testing.assert_close(step.model.state_dict(), model.state_dict(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("pace", "width"), [(1, 8), (0.1, 1.025), (0, 0.25)])
def test_the_loss_for_exact_answers_narrows_with_the_learning_rate(pace, width):
    step = step_of("deepsets", kind="integer")
    errors = (step.model(step.sampler.draw(requests(0))) - step.targets[:16]).abs().detach().numpy()
    expected = np.where(errors < width, errors**2 / 2, width * (errors - width / 2)).mean()
    assert step(requests(0), torch.tensor(0.02 * pace)).item() == pytest.approx(expected, rel=1e-4)


def test_a_batch_that_is_taken_in_parts_gives_the_same_step():
    whole, parts = step_of("hats"), step_of("hats")
    parts.sampler.chunks = lambda examples, elements: [1, 9]
    torch.testing.assert_close(*(step(requests(0), torch.tensor(0.01)) for step in (whole, parts)))
    torch.testing.assert_close(whole.gradient, parts.gradient)


def test_the_path_of_a_gpu_needs_torch_and_numpy_alone():
    script = """
import sys
sys.modules.update(dict.fromkeys(["numba", "llvmlite", "pandas", "scipy", "sklearn", "filelock", "tqdm"]))
import benchmarks.gpu, tests.gpu.test_cuda
from tests.helpers import *
for name in NETWORKS:
    assert start(prepare(dataset()), job(name), torch.device("meta")).outcome.metrics["cost"] > 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[4])


@pytest.mark.parametrize("name", NETWORKS)
def test_the_static_step_trains_as_the_ragged_one_does(name):
    ragged, static = step_of(name), step_of(name, static=True)
    for seed in range(5):
        losses = (step(requests(seed), torch.tensor(0.01)) for step in (ragged, static))
        torch.testing.assert_close(*losses, atol=1e-4, rtol=1e-4)


class OneDevice(TorchDispatchMode):
    """Fails on any tensor that is not on the meta device."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        no_meta_kernel = function.overloadpacket is torch.ops.aten._fused_adam_
        result = None if no_meta_kernel else function(*args, **kwargs or {})
        tensors = [x for x in torch.utils._pytree.tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        assert all(x.is_meta or not x.numel() for x in tensors), function
        return result


@pytest.mark.parametrize("name", NETWORKS)
def test_a_step_on_another_device_touches_no_host_value(name):
    """Meta tensors have shapes and no values, so reading one back, or a shape that depends on one, raises."""
    meta = torch.device("meta")
    step, asked, rate = step_of(name, meta), requests(0).to(meta), torch.tensor(0.01, device=meta)
    with OneDevice():
        assert step(asked, rate).is_meta


def test_a_gpu_is_passed_over_where_padding_would_swamp_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    sets = sets_of([[100_000], [3], [4]])
    assert choose_device(sets, 128, None).type == "cpu"
    assert choose_device(sets, 128, 64).type == "cuda"
