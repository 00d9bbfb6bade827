"""Ray is told of a GPU that does not exist, and a user's networks act out what goes wrong on a real one."""

import os

import pandas as pd
import pytest

from tests.e2e.commands import launch

pytestmark = pytest.mark.slow  # A dozen workers start.
MODELS = """
import os, pathlib, ray, torch
from sklearn.linear_model import Ridge
from trainables.models.deepsets import DeepSets

def log(name):
    share = ray.get_runtime_context().get_assigned_resources().get("GPU", 0)
    with open(os.environ["SEEN"], "a") as seen:
        print(name, share, os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES") or "none", sep=",", file=seen)
    return share

class Plain(DeepSets):
    def __init__(self, shape, hidden_size):
        super().__init__(shape, hidden_size)
        if ray.is_initialized():
            self.act(log(type(self).__name__))

    def act(self, share):
        pass

class Huge(Plain):
    def act(self, share):
        if share:
            raise torch.OutOfMemoryError("CUDA out of memory")

def fail():
    raise RuntimeError("CUDA error: device-side assert triggered")

class Breaking(Plain):
    def act(self, share):
        torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, fail
        fail()

class Pooled(Ridge):
    def fit(self, x, y):
        if ray.is_initialized():
            log("Pooled")
        return super().fit(x, y)
"""
STUDY = """
models: ['acting:Huge', 'acting:Breaking', 'acting:Plain', 'acting:Pooled']
tasks: [{task: unique_count, m: 2, examples: 1200}]
trials: 1
epochs: 1
seeds: 1
inner_folds: 1
gpus_per_trial: 0.5
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    home = tmp_path_factory.mktemp("gpu")
    (home / "acting.py").write_text(MODELS)
    (home / "s.yaml").write_text(STUDY)
    offered = {"RAY_OVERRIDE_RESOURCES": '{"CPU": 2, "GPU": 1}', "CUDA_VISIBLE_DEVICES": "99"}
    result = launch(home, env=os.environ | offered | {"SEEN": str(home / "seen.csv")})
    assert result.returncode == 1, result.stderr
    seen = pd.read_csv(home / "seen.csv", names=["model", "share", "pid", "visible"], dtype={"visible": str})
    return " ".join(result.stdout.split()), pd.read_csv(home / "out/trials.csv").set_index("model"), seen


def test_a_gpu_that_torch_cannot_use_is_named_once_and_the_device_is_recorded(study):
    said, trials, _ = study
    assert said.count("cannot be used, so its cores train instead") == 1 and "train on GPUs" not in said
    assert trials.device[["Huge", "Plain", "Pooled"]].tolist() == ["cpu"] * 3


def test_a_learner_that_needs_no_gpu_takes_none_and_sees_none(study):
    seen = study[2]
    assert set(seen.share[seen.model == "Pooled"]) == {0}
    assert ((seen.visible == "none") == (seen.share == 0)).all()


def test_a_run_that_is_out_of_memory_gets_a_whole_gpu_and_then_the_cpu(study):
    said, trials, seen = study
    assert seen.share[seen.model == "Huge"].tolist()[:3] == [0.5, 1, 0] and trials.state["Huge"] == "complete"
    assert "moves to a whole GPU" in said and "moves to the CPU" in said


def test_a_worker_with_a_broken_context_is_never_used_again(study):
    _, trials, seen = study
    broken = seen[seen.model == "Breaking"]
    assert len(broken) == 3 and set(broken.index) <= set(seen.drop_duplicates("pid", keep="last").index)
    assert "device-side assert" in trials.error["Breaking"] and trials.state["Plain"] == "complete"
