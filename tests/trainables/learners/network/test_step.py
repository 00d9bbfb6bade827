import copy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.steps import task_of, training_of
from tests import helpers
from tests.helpers import CPU, NETWORKS, dataset, job, start
from trainables.data.preprocessing import prepare
from trainables.kernels import plain
from trainables.learners.network import permutation
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.optimizers import MAX_GRADIENT_NORM
from trainables.learners.network.permutation import Sampler
from trainables.learners.network.step import Step
from trainables.models import layers
from trainables.targets.numbers import L1_WIDTH


def step_of(name, device=CPU, static=False, kind="real", **params):
    task = prepare(dataset(kind))
    model = start(task, job(name, **params)).model.to(device)
    return Step([model], Sampler(task.data.sets, 3, device, static), task, job(name, **params).recipe.params)


def requests(seed):
    return helpers.requests(np.arange(16), seed)[None]


@pytest.mark.parametrize("weight_decay", [0, 0.5])
def test_a_step_is_torchs_adamw_on_the_clipped_gradient(weight_decay):
    step, model = step_of("h_lstm", weight_decay=weight_decay), step_of("h_lstm").models[0]
    step.models[0].head.weight.data *= 30
    model.head.weight.data *= 30
    optimizer, norms = torch.optim.AdamW(model.parameters(), 0.01, (0.9, 0.99), weight_decay=weight_decay), []
    for seed in range(5):
        step(requests(seed), torch.tensor(0.01))
        optimizer.zero_grad()
        outputs = model(step.sampler.draw(requests(seed)[0]))
        torch.nn.functional.smooth_l1_loss(outputs, step.targets[:16], beta=L1_WIDTH).backward()
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM))
        optimizer.step()
    assert max(norms) > 2 * MAX_GRADIENT_NORM
    torch.testing.assert_close(step.models[0].state_dict(), model.state_dict(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("pace", "width"), [(1, 8), (0.1, 1.025), (0, 0.25)])
def test_the_loss_for_exact_answers_narrows_with_the_learning_rate(pace, width):
    step = step_of("deepsets", kind="integer")
    errors = (step.models[0](step.sampler.draw(requests(0)[0])) - step.targets[:16]).abs().detach().numpy()
    expected = np.where(errors < width, errors**2 / 2, width * (errors - width / 2)).mean()
    assert step(requests(0), torch.tensor(0.02 * pace)).item() == pytest.approx(expected, rel=1e-4)


def test_a_batch_that_is_taken_in_parts_gives_the_same_step():
    whole, parts = step_of("hats"), step_of("hats")
    parts.sampler.cuts = lambda examples, elements: [1, 9]
    torch.testing.assert_close(*(step(requests(0), torch.tensor(0.01)) for step in (whole, parts)))
    torch.testing.assert_close(whole.optimizer.gradient, parts.optimizer.gradient)


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
@pytest.mark.parametrize("name", ["mi_cnn", "deepsets"])
def test_networks_that_share_a_step_train_as_each_would_alone(name, optimizer):
    """Only the first has a gradient that is clipped. SOAP's bases would follow the rounding, so it has no renewal."""
    task, params = prepare(dataset()), job(name, optimizer=optimizer).recipe.params
    sampler, models = Sampler(task.data.sets, 3, CPU), [step_of(name).models[0] for _ in range(3)]
    for model, factor in zip(models, (30, 0.3, 0.5), strict=True):
        for parameter in model.parameters():
            parameter.data *= factor
    alone = [Step([copy.deepcopy(model)], sampler, task, params) for model in models]
    together, rate = Step(models, sampler, task, params), torch.tensor(0.01)
    for step in (together, *alone):
        step.optimizer.after_update = lambda: None
    for seed in range(4):
        asked = torch.stack([helpers.requests(np.arange(16) + 5 * number, seed) for number in range(3)])
        expected = sum(step(own[None], rate) for step, own in zip(alone, asked, strict=True))
        torch.testing.assert_close(together(asked, rate), expected)
    for model, step in zip(models, alone, strict=True):
        torch.testing.assert_close(model.state_dict(), step.models[0].state_dict())
    assert together.optimizer.mean.norm() == pytest.approx(torch.cat([step.optimizer.mean for step in alone]).norm())


def test_the_path_of_a_gpu_needs_torch_numpy_and_numba_alone():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "sklearn", "filelock", "tqdm"]))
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


class Operations(TorchDispatchMode):
    """Records each operation with its tensors, except views and allocations."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        result = None if name == "_fused_adamw_" else function(*args, **kwargs or {})  # It has no meta kernel.
        if not function.is_view and "empty" not in name and name != "_unsafe_view":
            self.calls.append((name, [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]))
        return result


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("options", [{}, {"optimizer": "soap", "input_dropout": 0.2}], ids=["adam", "soap"])
def test_a_step_on_another_device_sends_one_copy_and_reads_nothing_back(name, options):
    """Meta tensors have shapes and no values, so reading one back, or a shape that depends on one, raises."""
    step, asked, rate = step_of(name, torch.device("meta"), **options), requests(0), torch.tensor(0.01)
    with Operations() as seen:
        assert step(asked, rate).is_meta
    mixed = [name for name, tensors in seen.calls if len({x.device for x in tensors if x.numel()}) > 1]
    assert mixed == ["copy_"]


def test_without_triton_the_static_step_of_hats_has_at_most_100_operations(monkeypatch):
    """Each is a kernel launch on a GPU. Like cuDNN, the CPU's library runs a recurrent layer in one call."""
    monkeypatch.setattr(layers, "kernels", lambda *_: plain)
    task = task_of("4 x 10", 1)
    training = training_of(task, "hats", 20, "4 x 10")
    step = Step([training.model], Sampler(task.data.sets, None, CPU, static=True), task, training.recipe.params)
    asked, rate = helpers.requests(np.arange(128))[None], torch.tensor(0.01)
    with Operations() as seen:
        step(asked, rate)
    names = [name for name, _ in seen.calls]
    assert names.count("mkldnn_rnn_layer") == 4 and len(names) <= 100, names


@pytest.mark.parametrize("optimizer", ["adam", "soap"])
def test_a_parameter_that_the_network_moves_elsewhere_still_trains(optimizer):
    usual, moving = step_of("j_lstm", optimizer=optimizer), step_of("j_lstm", optimizer=optimizer)
    weight = moving.models[0].head[0].weight
    moving.models[0].register_forward_pre_hook(lambda *_: setattr(weight, "data", weight.data.clone()))
    for seed in range(3):
        assert torch.equal(*(step(requests(seed), torch.tensor(0.01)) for step in (usual, moving)))


def test_a_sequence_that_is_too_long_for_cudnn_is_run_in_pieces(monkeypatch):
    step = step_of("hats")
    batch = step.sampler.draw(requests(0)[0])
    model, batch = step.models[0].double(), replace(batch, reals=batch.reals.double())
    whole = model(batch)
    monkeypatch.setattr(plain, "MOST_STEPS", 2)
    torch.testing.assert_close(model(batch), whole)


def with_room_for(rows, model):
    def check(_, given):
        if len(given[0].reals) > rows:
            raise torch.OutOfMemoryError

    model.register_forward_pre_hook(check)


def test_after_running_out_of_memory_a_step_goes_on_in_smaller_parts():
    roomy, cramped = step_of("j_lstm"), step_of("j_lstm")
    with_room_for(20, cramped.models[0])
    for seed in range(3):
        torch.testing.assert_close(*(step(requests(seed), torch.tensor(0.01)) for step in (roomy, cramped)))
    torch.testing.assert_close(roomy.optimizer.weights, cramped.optimizer.weights, atol=1e-5, rtol=1e-4)
    assert cramped.optimizer.count == 3


def test_so_does_prediction_until_one_example_is_too_large():
    task, step = prepare(dataset()), step_of("hats")
    evaluator = Evaluator(step.models[0], step.sampler, task.data.target, task.preprocessing.scale)
    expected = evaluator.predict(np.arange(90), 2, np.random.default_rng(0))
    with_room_for(20, step.models[0])
    np.testing.assert_allclose(evaluator.predict(np.arange(90), 2, np.random.default_rng(0)), expected, rtol=1e-6)
    with_room_for(2, step.models[0])
    with pytest.raises(torch.OutOfMemoryError):
        evaluator.predict(np.arange(90), 2, np.random.default_rng(0))


def test_data_that_does_not_fit_on_the_device_is_streamed(monkeypatch):
    resident = step_of("hats", static=True)
    monkeypatch.setattr(permutation, "_free_bytes", lambda device: 100)
    streamed = step_of("hats", static=True)
    assert [len(step.sampler.choose(requests(0)[0])) for step in (resident, streamed)] == [4, 5]
    for seed in range(3):
        assert torch.equal(*(step(requests(seed), torch.tensor(0.01)) for step in (resident, streamed)))
