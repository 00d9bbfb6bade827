"""Whatever dies, a study ends with exactly the trials asked for."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from optuna.trial import TrialState

from study.record import folder
from tests.e2e.commands import (
    MlflowClient,
    assert_all_end,
    assert_each_trial_once,
    assert_on_loopback,
    eventually,
    family,
    free_port,
    last_words,
    launch,
    mlflow_runs,
    optuna_trials,
    run,
    started,
    wait_for,
)

STUDY = """
models: [deepsets, hats]
tasks: [{task: unique_count, m: 3, examples: 1500}]
trials: 10
epochs: 12
seeds: 2
checkpoint_seconds: 0.1
space: {hidden_size: {low: 8, high: 16}, truncate_k: [2, all], mc_samples: [1, 3], batch_size: [32]}
"""
LAUNCH = ("study.launch", "s.yaml", "--out", "out")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "s.yaml").write_text(STUDY)
    return tmp_path


def workers(driver):
    found = []
    for child in family(driver):
        with suppress(psutil.Error, IndexError):
            found += [child] * child.cmdline()[0].endswith(".train")
    return found


def finished_trials(out):
    trials = optuna_trials(out) if (out / "optuna.db").exists() else {}
    return {key: (t.state, t.params, t.user_attrs) for key, t in trials.items() if t.state.is_finished()}


@pytest.mark.slow
def test_a_study_survives_a_dead_worker_sigkill_and_sigterm(home, monkeypatch, request):
    out, scratch = home / "out", Path(tempfile.mkdtemp())  # a short path, since Ray puts its sockets there
    request.addfinalizer(lambda: shutil.rmtree(scratch))
    monkeypatch.setenv("TMPDIR", str(scratch))
    with started(home, *LAUNCH, "--trials", "12") as driver:
        wait_for(driver, "[2/")
        assert_on_loopback(driver)
        eventually(lambda: workers(driver))[0].kill()
        assert "in use by another launch" in launch(home).stderr
        assert eventually(lambda: (out / "mlflow.db").exists() and mlflow_runs(out))  # visible while the study goes
        children = family(driver)
        driver.kill()
        assert_all_end(children)
    assert TrialState.RUNNING in {trial.state for trial in optuna_trials(out).values()}
    before = finished_trials(out)
    (out / "finals").mkdir(exist_ok=True)
    (out / f"finals/.partial-{driver.pid}-lost.npz").touch()
    assert list(scratch.glob("study-*-*"))

    with started(home, *LAUNCH, "--trials", "12") as driver:
        wait_for(driver, f"[{len(before) + 2}/")
        children = family(driver)
        driver.terminate()
        wait_for(driver, "Interrupted")
        assert driver.wait(30) == 143
        assert_all_end(children)

    assert launch(home, "--trials", "12").returncode == 0
    assert_each_trial_once(out, 12, pairs=2)
    assert all(finished_trials(out)[key] == trial for key, trial in before.items())
    assert not [*scratch.glob("study-*"), *out.rglob(".partial-*")]


PHASES = {
    "start-up": ("Starting|Resuming", 9),
    "search": (r"\[\d+/", 3),
    "final runs": (r"\[2[01]/", 1),
    "reporting": (r"\[24/", 3),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_kills_at_random_moments(home, seed):
    """Five kills a study: of the driver in each phase, and of a worker in the search or the final runs."""
    rng, seen, out = random.Random(seed), {}, home / "out"
    workers_phase = rng.choice(["search", "final runs"])
    for phase, (pattern, seconds) in PHASES.items():
        with started(home, *LAUNCH) as driver:
            reached = any(re.match(f"{pattern}|The study .* is finished", line) for line in driver.lines)
            if phase == workers_phase and (victims := workers(driver)):
                rng.choice(victims).kill()
                print(f"{phase}: a worker is killed")
            time.sleep(rng.uniform(0, seconds))
            children = family(driver)
            print(f"{phase}: the driver is {'killed' if reached and driver.poll() is None else 'gone already'}")
            with suppress(psutil.NoSuchProcess):
                driver.send_signal(signal.SIGKILL)
            assert_all_end(children)
        now = finished_trials(out)
        assert all(now[key] == trial for key, trial in seen.items())
        seen = now
    assert launch(home).returncode == 0
    assert_each_trial_once(out, 10, pairs=2)
    assert all(finished_trials(out)[key] == trial for key, trial in seen.items())
    for row in pd.read_csv(out / "summary.csv").itertuples():
        assert run(home, "study.replay", "out", row.task, row.model, row.trial, "--final", 1).returncode == 0


@pytest.mark.slow
def test_a_study_outlasts_a_restart_of_the_tracking_server(home):
    port, store = free_port(), folder.sqlite_url(home / "team.db")
    serve = ["server", "--backend-store-uri", store, "--port", port, "--workers", 1]
    serve += ["--uvicorn-opts", "--log-level warning"]  # Nothing reads its output, and a full pipe would block it.
    light = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def team_runs():
        client = MlflowClient(store)
        return client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])

    assert not team_runs()
    with started(home, *LAUNCH, "--trials", 25, "--tracking-uri", f"http://127.0.0.1:{port}") as driver:
        with started(home, "mlflow", *serve, env=light):
            eventually(lambda: len(team_runs()) > 3)
        assert driver.poll() is None
        with started(home, "mlflow", *serve, env=light):
            said = last_words(driver, 300)
    assert driver.returncode == 0 and "lacks some runs" not in said
    assert_each_trial_once(home / "out", 25, pairs=2, runs=team_runs())


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
@pytest.mark.parametrize("size", ["100k", "1200k"])
def test_a_full_disk_is_named_and_the_study_resumes(home, size):
    command = " ".join([sys.executable, "-m", *LAUNCH])
    script = f"""
        mkdir out; mount -t tmpfs -o size={size} none out
        {command} 2>said; echo $? >code
        mount -o remount,size=100m out && {command} && cp -r out copy
    """
    subprocess.run(["unshare", "--mount", "bash", "-c", script], cwd=home, check=True)
    said = "the disk that holds out is full; make room, and the same command resumes\n"
    assert ((home / "code").read_text(), (home / "said").read_text()) == ("2\n", said)
    assert_each_trial_once(home / "copy", 10, pairs=2)


@pytest.mark.slow
def test_a_demand_that_can_never_be_met_is_an_error(home):
    (home / "s.yaml").write_text(STUDY + "gpus_per_trial: 0.5")
    result = launch(home, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 2 and result.stderr.startswith(
        "gpus_per_trial is 0.5, but there is no machine with a GPU"
    )


LOSING = """
import runpy
from study.compute import locating
locating.cluster("local")  # This keeps Ray on loopback, and must come before its import.
import ray
real, lost = ray.get, []

def get(*arguments, **options):
    result = real(*arguments, **options)
    if isinstance(result, dict) and "reports" in result and not lost:
        lost.append(print("One report is lost."))
        raise ray.exceptions.ObjectLostError("0" * 56, b"", "")
    return result

ray.get = get
runpy.run_module("study.launch", run_name="__main__")
"""


@pytest.mark.slow
def test_a_report_that_is_lost_with_its_node_costs_no_trial(home):
    (home / "losing.py").write_text(LOSING)
    result = run(home, "losing", "s.yaml", "--out", "out", "--trials", 1)
    assert result.returncode == 0 and "One report is lost." in result.stdout, result.stderr
    assert_each_trial_once(home / "out", 1, pairs=2)


FAULTY = """
import os, torch
from trainables.models.deepsets import DeepSets

class Greedy(DeepSets):
    def __init__(self, shape, hidden_size):
        torch.empty(2**50)

class Doomed(DeepSets):
    def forward(self, batch):
        os.kill(os.getpid(), 9)
"""


@pytest.mark.slow
def test_trials_that_exhaust_memory_or_crash_fail_with_their_cause_and_spare_the_others(home):
    (home / "faulty.py").write_text(FAULTY)
    (home / "s.yaml").write_text(STUDY.replace("hats", "'faulty:Greedy', 'faulty:Doomed'"))
    result = launch(home, "--trials", 1)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 2
    table = pd.read_csv(home / "out/trials.csv").set_index("model")
    assert table.state.to_dict() == {"deepsets": "complete", "Greedy": "failed", "Doomed": "failed"}
    assert "allocate" in table.error["Greedy"] and "its process died 3 times" in table.error["Doomed"]
