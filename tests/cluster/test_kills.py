"""A hundred kills of the driver, its workers and a node change no trial of a study."""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

from tests.cluster.hosts import apart
from tests.e2e.commands import family, mlflow_runs, optuna_trials, run, started, write_bags

KILLS, HOST = 100, "192.0.2.10"
STUDY = """
models: [hats, deepsets, pooled_linear, pooled_trees, ensemble]
tasks: [{task: table, path: rows.csv, example: bag, target: y, folds: 3}]
trials: 3
epochs: 6
patience: null
search: random
seeds: 2
inner_folds: 2
checkpoint_seconds: 0.1
space: {hidden_size: [8, 12], trees: [30]}
"""
RAY = [Path(sys.executable).with_name("ray"), "start", "--num-cpus=1", "--object-store-memory=200000000"]
RAY.append(f"--node-ip-address={HOST}")
OWN_PORTS = [f"--{name}-port=0" for name in ("min-worker", "max-worker", "dashboard-agent-listen")]


def start_node():
    return psutil.Popen([*RAY, *OWN_PORTS, f"--address={HOST}:6379", "--block"], stdout=subprocess.DEVNULL)


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def workers():
    named = psutil.process_iter(["cmdline"])
    return [process for process in named if "".join(process.info["cmdline"] or "").startswith("ray::_Inner")]


def scenario(home):
    (home / "s.yaml").write_text(STUDY)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    write_bags(home / "rows.csv")
    subprocess.run(f"ip link set lo up; ip address add {HOST} dev lo; mount -t tmpfs none /srv", shell=True, check=True)
    os.environ.update(HOME=str(home), RAY_TMPDIR="/srv", RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="test" * 16)
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1", PYTHONUNBUFFERED="1")
    subprocess.run([*RAY, "--head", "--include-dashboard=false"], check=True)
    rng, node, kills, study = random.Random(0), start_node(), Counter(), 1
    launch = ("study.launch", "s.yaml", "--address", f"{HOST}:6379", "--out")
    assert run(home, *launch, "out0").returncode == 0
    while kills.total() < KILLS or not (home / f"out{study}/report.html").exists():
        with started(home, *launch, f"out{study}") as driver:
            for line in driver.lines:
                if not line.startswith("[") or kills.total() == KILLS or rng.random() < 0.4:
                    continue
                time.sleep(rng.uniform(0, 0.5))
                victim, busy = rng.choice(["driver", "worker", "worker", "node"]), workers()
                if victim == "driver" and driver.poll() is None:
                    driver.kill()
                elif victim == "worker" and busy:
                    kill([rng.choice(busy)])
                elif victim == "node" and set(busy) & set(family(node)):
                    kill([*family(node), node])
                    node = start_node()
                else:
                    continue
                kills[victim] += 1
                print(dict(kills), line, end="")
                if victim == "driver":
                    break
            code = driver.wait()
        assert code in (0, -9)
        if code == 0 and kills.total() < KILLS:
            study += 1
    assert run(home, *launch, f"out{study}").returncode == 0


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root and iproute2")
def test_no_kill_loses_repeats_or_changes_a_trial(tmp_path):
    apart("tests.cluster.test_kills", tmp_path)

    def outcome(out):
        tables = [pd.read_csv(out / name) for name in ("trials.csv", "summary.csv", "test_predictions.csv")]
        logged = Counter((run.info.run_name, run.info.status) for run in mlflow_runs(out))
        stored = {key: (trial.state, trial.value) for key, trial in optuna_trials(out).items()}
        return [table.drop(columns=table.filter(like="seconds").columns).to_csv() for table in tables], logged, stored

    undisturbed, *others = map(outcome, sorted(tmp_path.glob("out*")))
    assert set(undisturbed[1].values()) == {1} and others
    for found in others:
        assert found == undisturbed


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
