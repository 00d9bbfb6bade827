"""Run these on a GPU with torch, NumPy and pytest alone: python -m pytest --noconftest tests/gpu"""

import numpy as np
import pytest
import torch

from tests.helpers import CPU, NETWORKS, dataset, job, start, trained
from trainables.data.preprocessing import prepare
from trainables.learners.network.permutation import Sampler, fresh_keys

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
CUDA = torch.device("cuda")
every_model = pytest.mark.parametrize("name", NETWORKS)


@pytest.fixture(autouse=True)
def full_precision():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@every_model
def test_outputs_and_gradients_are_those_of_float64_on_the_cpu(name):
    task = prepare(dataset())
    requests = torch.from_numpy(np.stack([np.arange(16), *fresh_keys(np.random.default_rng(0), 16)]))
    results = []
    for device, dtype in ((CUDA, torch.float32), (CPU, torch.float64)):
        model = start(task, job(name), CUDA).model.to(device, dtype)
        sampler = Sampler(task.data.sets, 3, device, static=True)
        sampler.reals = sampler.reals.to(dtype)
        outputs = model(sampler.draw(requests.to(device)))
        results.append([outputs, *torch.autograd.grad(outputs.sum(), list(model.parameters()))])
    for ours, oracle in zip(*results, strict=True):
        assert (ours.cpu() - oracle).abs().max() <= 1e-4 * oracle.abs().max() + 1e-7


@every_model
@pytest.mark.parametrize("cuda_graph", [False, True])
def test_an_epoch_never_waits_for_the_device(name, cuda_graph):
    training = start(prepare(dataset(examples=600)), job(name, cuda_graph=cuda_graph), CUDA)
    training.train_epoch(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = training.train_epoch(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@every_model
@pytest.mark.parametrize("kind", ["real", "classes"])
def test_a_graph_trains_as_eager_steps_do(name, kind):
    data, jobs = dataset(kind, examples=300), (job(name, learning_rate=0.005, cuda_graph=g) for g in (False, True))
    eager, graphed = (trained(data, wanted, device=CUDA).outcome for wanted in jobs)
    assert graphed.state == "complete"
    for key in ("train_loss", "val_loss"):
        assert [row[key] for row in graphed.curve] == pytest.approx([row[key] for row in eager.curve], rel=1e-2)
