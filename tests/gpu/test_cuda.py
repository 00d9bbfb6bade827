"""These need none of Ray, Optuna and MLflow: python -m pytest --noconftest tests/gpu"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.helpers import CPU, NETWORKS, dataset, job, requests, sets_of, start, trained
from trainables import gpu
from trainables.data import Dataset
from trainables.data.preprocessing import prepare
from trainables.data.stored import StoredBags
from trainables.learners.network import permutation
from trainables.learners.network.permutation import Sampler
from trainables.targets.base import Part

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CUDA = torch.device("cuda")
every_model = pytest.mark.parametrize("name", NETWORKS)


def curve_of(training):
    assert training.outcome.state == "complete"
    return [row[key] for row in training.outcome.curve for key in ("train_loss", "val_loss")]


def of_sizes(sizes):
    targets = np.random.default_rng(0).normal(size=len(sizes))
    return Dataset(sets_of(sizes), targets, "real", "mae", *np.split(np.arange(len(sizes)), 3))


@every_model
@pytest.mark.parametrize("triton", [True, False], ids=["triton", "cudnn"])
@pytest.mark.parametrize("data", [dataset(), of_sizes([[3, 3]] * 48)], ids=["ragged", "uniform"])
def test_outputs_and_gradients_are_those_of_float64_on_the_cpu(name, triton, data):
    task, results = prepare(data), []
    for device, dtype in ((CUDA, torch.float32), (CPU, torch.float64)):
        model = start(task, job(name, cuda_graph=triton), CUDA).model.to(device, dtype)
        batch = Sampler(task.data.sets, 3, device, static=triton).draw(requests(np.arange(16)))
        outputs = model(replace(batch, reals=batch.reals.to(dtype)))
        results.append([outputs, *torch.autograd.grad(outputs.sum(), list(model.parameters()))])
    for ours, oracle in zip(*results, strict=True):
        assert (ours.cpu() - oracle).abs().max() <= 1e-4 * oracle.abs().max() + 1e-6


@every_model
@pytest.mark.parametrize("cuda_graph", [False, True])
def test_an_epoch_never_waits_for_the_device(name, cuda_graph):
    training = start(prepare(dataset(examples=600)), job(name, cuda_graph=cuda_graph), CUDA)
    training.train_epoch(0)
    training.train_epoch(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = training.train_epoch(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@every_model
@pytest.mark.parametrize(("kind", "triton"), [("real", True), ("classes", True), ("real", False)])
def test_a_graph_trains_as_eager_steps_do(name, kind, triton, monkeypatch):
    monkeypatch.setattr(gpu, "runs_triton", lambda device: triton)
    data, jobs = dataset(kind, examples=300), (job(name, learning_rate=0.005, cuda_graph=g) for g in (False, True))
    eager, graphed = (trained(data, wanted, device=CUDA) for wanted in jobs)
    assert graphed.trainer.step.graphs.captured
    assert curve_of(graphed) == pytest.approx(curve_of(eager), rel=1e-2)


@every_model
def test_a_network_trains_in_graphs_and_is_tested_from_its_checkpoint(name):
    data = dataset("classes", examples=300)
    wanted = job(name, parts=(*np.arange(200) % 3,), cuda_graph=True, input_dropout=0.1, train_k=3, optimizer="soap")
    first, again = trained(data, wanted), start(prepare(data), wanted)
    assert first.outcome.device == "cuda"
    assert {network for network, _ in first.trainer.step.graphs.captured} == set(range(len(first.trainer.models)))
    again.restore(first.checkpoint())
    again.advance(test=True)
    assert again.outcome.selection_loss == pytest.approx(first.outcome.selection_loss, rel=1e-3)
    assert again.arrays(inspected=True)["predictions"].shape == (100, 2)


@pytest.mark.parametrize("kind", ["survival", "several"])
def test_stored_bags_with_other_targets_train_in_graphs_as_on_the_cpu(kind):
    data = dataset(examples=300)
    bags, signs = np.split(data.sets.reals, data.sets.member_offsets[1:-1]), np.resize([1, 1, -1], 300)
    moments = np.array([[bag.mean(0), bag.std(0)] for bag in bags])
    stored = StoredBags(Path(), tuple(bags), data.sets.member_offsets, moments, np.zeros(len(bags), np.uint64))
    data = replace(data, sets=replace(data.sets, reals=data.sets.reals[:, :0], stored=stored), kind=kind)
    if kind == "survival":
        data = replace(data, targets=data.targets * signs, metric="c_index")
    else:
        targets = np.column_stack([data.targets > 100, np.where(signs > 0, data.targets > 103, np.nan)])
        data = replace(data, targets=targets, metric="auroc", parts=(Part("a", ("n", "y")), Part("b", ("n", "y"))))
    wanted = job("mi_cnn", learning_rate=0.005, cuda_graph=True)
    graphed = trained(data, wanted, device=CUDA)
    assert graphed.trainer.step.graphs.captured
    assert curve_of(graphed) == pytest.approx(curve_of(trained(data, wanted, device=CPU)), rel=1e-2)


def test_each_replay_of_a_graph_draws_fresh_dropout():
    step = start(prepare(dataset()), job(cuda_graph=True, dropout=0.5), CUDA).trainer.step
    losses = [step(requests(np.arange(16))[None], torch.tensor(0.0)).item() for _ in range(6)]
    assert step.graphs.captured and len(set(losses)) == 6


def test_a_step_that_must_read_sizes_back_is_not_captured():
    data = of_sizes([[3000], *[[5]] * 15] * 3)
    eager, graphed = (trained(data, job("set_transformer", cuda_graph=g), device=CUDA) for g in (False, True))
    assert not graphed.trainer.step.graphs.captured
    assert curve_of(graphed) == pytest.approx(curve_of(eager), rel=1e-2)


def test_streamed_data_trains_as_resident_data_does(monkeypatch):
    data, wanted = dataset(examples=300), job(learning_rate=0.005, cuda_graph=True)
    resident = trained(data, wanted, device=CUDA)
    monkeypatch.setattr(permutation, "RESIDENT_SHARE", 0)
    assert curve_of(trained(data, wanted, device=CUDA)) == pytest.approx(curve_of(resident), rel=1e-2)


def test_a_training_that_runs_out_of_memory_goes_on_in_smaller_parts():
    data, wanted = of_sizes([[200] * 20] * 192), job(hidden_size=64, batch_size=64, learning_rate=1e-3, cuda_graph=True)
    torch.cuda.reset_peak_memory_stats()
    roomy = curve_of(trained(data, wanted, device=CUDA))
    needed = torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(
        (torch.cuda.memory_reserved() + needed / 3) / torch.cuda.mem_get_info()[1]
    )
    try:
        cramped = trained(data, wanted, device=CUDA)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert cramped.trainer.step.graphs is None
    assert curve_of(cramped) == pytest.approx(roomy, rel=1e-2)
