"""Whole studies through the real command, with real Ray, Optuna and MLflow."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest

from study import folder
from study.tracking import EXPERIMENT_ID, OFFLINE

os.environ.update(OFFLINE)
from mlflow import MlflowClient
from mlflow.entities import ViewType

NAME = "[red]o'brien: 100% / x"
STUDY = f"""
models: [deepsets, hats]
tasks:
  - {{task: table, name: "{NAME}", path: rows.csv, example: bag, target: y}}
  - {{task: unique_count, m: 3, examples: 1000}}
trials: 4
epochs: 12
seeds: 2
space: {{hidden_size: {{low: 8, high: 16}}, truncate_k: [2, all], mc_samples: [1, 3], batch_size: [32]}}
"""


@pytest.fixture
def home(tmp_path):
    rows = pd.DataFrame({"bag": np.arange(1500) % 400, "x": np.random.default_rng(0).normal(size=1500)})
    rows.assign(y=(rows.groupby("bag").x.transform("max") > 1) * 1).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "s.yaml").write_text(STUDY)
    return tmp_path


@contextmanager
def started(home, module, *arguments):
    command = [sys.executable, "-m", module, *arguments]
    process = psutil.Popen(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                member.kill()


def launch(home, *arguments, study="s.yaml"):
    command = [sys.executable, "-m", "study.launch", study, "--out", "out", *arguments]
    return subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=300)


def wait_for(process, text):
    assert any(text in line for line in process.stdout), f"it ended without saying {text}"


def eventually(condition):
    for _ in range(300):
        if result := condition():
            return result
        time.sleep(0.2)
    pytest.fail("it never happened")


def mlflow_runs(out):
    return MlflowClient(folder.sqlite_url(out / "mlflow.db")).search_runs([EXPERIMENT_ID], run_view_type=ViewType.ALL)


def assert_each_trial_once(out, trials, pairs=4):
    table = pd.read_csv(out / "trials.csv")
    expected = Counter(zip(table.task + "/" + table.model, table.trial, table.state, strict=True))
    assert len(expected) == len(table) == pairs * trials
    assert set(table.trial) == set(range(trials)) and set(table.state) <= {"complete", "pruned"}

    url = folder.sqlite_url(out / "optuna.db")
    studies = [optuna.load_study(study_name=name, storage=url) for name in optuna.get_all_study_names(url)]
    assert Counter((s.study_name, t.number, t.state.name.lower()) for s in studies for t in s.trials) == expected

    runs = mlflow_runs(out)
    parents = {run.info.run_id: run.info.run_name for run in runs if run.data.tags["kind"] == "pair"}
    tags = [run.data.tags for run in runs if run.data.tags["kind"] == "trial"]
    assert Counter((parents[t["mlflow.parentRunId"]], int(t["trial"]), t["state"]) for t in tags) == expected
    assert Counter(run.data.tags.get("superseded") for run in runs)["false"] == 2 * pairs == 2 * len(parents)
    assert {run.info.status for run in runs} == {"FINISHED"}
    return table


def assert_on_loopback(process):
    sockets = []
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            sockets += member.net_connections("inet")
    addresses = [ipaddress.ip_address(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end]
    assert addresses and all((getattr(a, "ipv4_mapped", None) or a).is_loopback for a in addresses), addresses


def test_a_study_runs_says_when_it_is_finished_extends_and_opens_in_mlflow(home):
    result, out = launch(home), home / "out"
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"\[24/24, about .* left\]", result.stdout) and "\x1b" not in result.stdout
    assert f"{NAME}: accuracy" in result.stdout and "-m study.ui out" in result.stdout
    assert not re.search("ray|tune|INFO|WARN", result.stdout.replace(sys.executable, ""), re.IGNORECASE)
    first = assert_each_trial_once(out, 4)

    summary = pd.read_csv(out / "summary.csv").set_index(["task", "model"])
    assert (summary.loc[NAME].test_mean > summary.loc[NAME].size_baseline + 0.1).all()
    runs = {run.info.run_name: run for run in mlflow_runs(out)}
    best = summary.loc[NAME, "hats"]
    finals = [runs[f"{NAME}/hats trial {best.trial} final {i}"] for i in range(2)]
    for name in ("accuracy", "correlation", "permutation_variance", "cost"):
        assert runs[f"{NAME}/hats"].data.metrics[name] == pytest.approx(best[name])
        assert np.mean([final.data.metrics[name] for final in finals]) == pytest.approx(best[name])
    assert runs[f"{NAME}/hats"].data.metrics["size_baseline"] == pytest.approx(best.size_baseline)
    assert {"seed", "hidden_size", "truncate_k", "mc_samples", "learning_rate"} <= finals[0].data.params.keys()
    assert {"version.torch", "data"} <= finals[0].data.tags.keys()
    curve = MlflowClient(folder.sqlite_url(out / "mlflow.db")).get_metric_history(finals[0].info.run_id, "val_loss")
    assert sorted(point.step for point in curve) == list(range(1, 13))

    odd = home / "a copy? 100% #1"
    shutil.copytree(out, odd, ignore=shutil.ignore_patterns("mlflow.db", "*.csv"))  # these are views of the record
    assert "is finished" in launch(home, "--out", odd).stdout
    pd.testing.assert_frame_equal(assert_each_trial_once(odd, 4), first)
    assert sorted(path.name for path in home.iterdir()) == [odd.name, "out", "rows.csv", "s.yaml"]

    assert launch(home, "--trials", "6").returncode == 0
    pd.testing.assert_frame_equal(assert_each_trial_once(out, 6).query("trial < 4").reset_index(drop=True), first)

    with started(home, "study.ui", "out") as server:
        address = re.search(r"http://[\d.:]+", server.stdout.readline())[0]

        def answer():
            with suppress(OSError):
                return urllib.request.urlopen(
                    f"{address}/api/2.0/mlflow/runs/get?run_id={finals[0].info.run_id}"
                ).read()

        finals = [run for run in mlflow_runs(out) if run.data.tags["kind"] == "final"]
        assert b"permutation_variance" in eventually(answer)
        assert_on_loopback(server)


def test_a_study_survives_a_dead_worker_sigkill_and_ctrl_c(home):
    arguments = ("study.launch", "s.yaml", "--out", "out", "--trials", "12")
    with started(home, *arguments) as driver:
        wait_for(driver, "[2/")
        assert_on_loopback(driver)
        next(child for child in driver.children(recursive=True) if ".train" in child.name() + child.cmdline()[0]).kill()
        assert eventually(lambda: (home / "out/mlflow.db").exists() and mlflow_runs(home / "out"))
        wait_for(driver, "[12/")
        children = driver.children(recursive=True)
        driver.kill()
        alive = psutil.wait_procs(children, timeout=30)[1]
        assert not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
    url = folder.sqlite_url(home / "out/optuna.db")
    states = [
        t.state for n in optuna.get_all_study_names(url) for t in optuna.load_study(study_name=n, storage=url).trials
    ]
    assert optuna.trial.TrialState.RUNNING in states

    with started(home, *arguments) as driver:
        wait_for(driver, "[25/")
        driver.send_signal(2)
        wait_for(driver, "Interrupted")
        assert driver.wait(30) == 130
    finished = pd.read_csv(home / "out/trials.csv")

    assert launch(home).returncode == 0  # without --trials, it still finishes what was begun
    table = assert_each_trial_once(home / "out", 12)
    assert len(table.merge(finished)) == len(finished) >= 25


def test_a_pair_whose_trials_all_diverge_says_why_and_fails(home):
    study = "models: [deepsets]\ntasks: [{task: union_sum, examples: 500}]\ntrials: 2\nspace: {learning_rate: 1e30}"
    (home / "s.yaml").write_text(study)
    result = launch(home)
    assert result.returncode == 1 and "every trial failed or diverged" in result.stderr
    assert pd.read_csv(home / "out/trials.csv").state.tolist() == ["diverged"] * 2
    assert {run.info.status for run in mlflow_runs(home / "out")} == {"FAILED"}


def test_a_users_own_model_and_task_run_from_another_folder(home):
    result = launch(home, study=Path(__file__).parents[2] / "examples/own_code.yaml")
    assert result.returncode == 0 and "Skipping unique_count/soft_maximum: it cannot tell" in result.stdout
    summary = pd.read_csv(home / "out/summary.csv").set_index(["task", "model"])
    assert len(summary) == 3 and summary.verdict["median", "soft_maximum"] == "learned"
    assert 0.1 <= summary.sharpness["median", "soft_maximum"] <= 10


def test_winners_on_real_data_beat_the_constant(home, study_data):
    musk = f"{{task: table, path: {study_data}/musk/clean1.data, header: false, example: 1, ignore: [2], target: 169}}"
    (home / "s.yaml").write_text(f"models: [hats]\ntasks: [adamic_adar, {musk}]\ntrials: 1\nepochs: 12\nseeds: 1")
    assert launch(home).returncode == 0
    cora, musk = pd.read_csv(home / "out/summary.csv").itertuples()
    assert cora.test_mean < cora.size_baseline <= cora.constant_baseline
    assert musk.test_mean > musk.constant_baseline
