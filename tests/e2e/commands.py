"""Running the real commands, and what must hold of any finished study."""

import ipaddress
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest

from study.outputs.mlflow import EXPERIMENT_ID, OFFLINE
from study.record import folder

os.environ.update(OFFLINE)
from mlflow import MlflowClient
from mlflow.entities import ViewType


def write_bags(path):
    rows = pd.DataFrame({"bag": np.arange(1500) % 400, "x": np.random.default_rng(0).normal(size=1500)})
    rows.assign(y=(rows.groupby("bag").x.transform("max") > 1) * 1).to_csv(path, index=False)


def run(home, module, *arguments, **options):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=400, **options)


def on_one_core():
    """A second worker takes longer to start than a tiny study to train. A launch keeps to what Slurm allows."""
    return os.environ | {"SLURM_CPUS_ON_NODE": "1"}


def launch(home, *arguments, study="s.yaml", **options):
    return run(home, "study.launch", study, "--out", "out", *arguments, **options)


@contextmanager
def started(home, module, *arguments, **options):
    """The process's `lines` are what it prints. A thread reads them, so that a full pipe never stops it."""
    command = [sys.executable, "-m", module, *map(str, arguments)]
    process = psutil.Popen(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    printed = queue.SimpleQueue()
    threading.Thread(target=forward, args=(process.stdout, printed), daemon=True).start()
    process.lines = iter(printed.get, None)
    try:
        yield process
    finally:
        for member in [*family(process), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def forward(pipe, printed):
    try:
        for line in pipe:
            printed.put(line)
    finally:
        printed.put(None)


def last_words(process, seconds):
    """Wait for its end, and return what it printed that was not yet read."""
    process.wait(seconds)
    return "".join(process.lines)


def family(process):
    try:
        return process.children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def wait_for(process, text):
    said = []
    assert any(said.append(line) or text in line for line in process.lines), f"no {text!r} in: {''.join(said)}"


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.2)
    pytest.fail("it never happened")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def client_of(out):
    return MlflowClient(folder.sqlite_url(out / "mlflow.db"))


def mlflow_runs(out):
    return client_of(out).search_runs([EXPERIMENT_ID], run_view_type=ViewType.ALL, max_results=5000)


def optuna_trials(out):
    url = folder.sqlite_url(out / "optuna.db")
    studies = [optuna.load_study(study_name=name, storage=url) for name in optuna.get_all_study_names(url)]
    return {(study.study_name, trial.number): trial for study in studies for trial in study.trials}


def assert_each_trial_once(out, trials, pairs=4, runs=None):
    """trials.csv, Optuna and MLflow agree. `runs` are those of a tracking server."""
    table = pd.read_csv(out / "trials.csv")
    keys = list(zip(table.task.str.removeprefix("'") + "/" + table.model, table.trial, strict=True))
    expected = Counter((*key, state) for key, state in zip(keys, table.state, strict=True))
    assert len(expected) == len(table) == pairs * trials
    assert set(table.trial) == set(range(trials)) and set(table.state) <= {"complete", "pruned"}

    stored = optuna_trials(out)
    assert Counter((*key, trial.state.name.lower()) for key, trial in stored.items()) == expected
    assert [stored[key].value for key in keys] == pytest.approx(table.val_score.tolist())

    runs = mlflow_runs(out) if runs is None else runs
    parents = {run.info.run_id: run.info.run_name for run in runs if run.data.tags["kind"] == "pair"}
    found = [
        (parents[tags["mlflow.parentRunId"]], int(tags["trial"]), tags["state"], run.data.metrics["val_score"])
        for run in runs
        if (tags := run.data.tags)["kind"] == "trial"
    ]
    assert Counter(row[:3] for row in found) == expected
    assert {row[:2]: row[3] for row in found} == pytest.approx(dict(zip(keys, table.val_score, strict=True)))
    assert Counter(run.data.tags.get("superseded") for run in runs)["false"] == 2 * pairs == 2 * len(parents)
    assert {run.info.status for run in runs} == {"FINISHED"}
    return table


def assert_on_loopback(process):
    sockets = []
    for member in [process, *family(process)]:
        with suppress(psutil.NoSuchProcess):
            sockets += member.net_connections("inet")
    addresses = [ipaddress.ip_address(end.ip) for s in sockets for end in (s.laddr, s.raddr) if end]
    assert addresses and all((getattr(a, "ipv4_mapped", None) or a).is_loopback for a in addresses), addresses


def assert_all_end(processes):
    alive = psutil.wait_procs(processes, timeout=20)[1]
    left = [process.cmdline() for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert not left, left
