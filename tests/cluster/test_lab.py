"""A real `ray up` of cluster/lab.yaml, with the commands of docs/cluster.md, and a worker that loses power."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from study.record.store import Record
from tests.cluster.hosts import ROOT, Network, apart
from tests.e2e.commands import assert_each_trial_once, eventually, run, write_bags
from trainables.storage import from_array, load_arrays

STUDY = """
models: [hats, {model: own_code:SoftMaximum, name: own, space: {sharpness: [1]}}]
tasks: [{task: table, name: bags, path: rows.csv, example: bag, target: y, folds: 1}]
trials: 6
epochs: 400
patience: null
seeds: 2
inner_folds: 1
checkpoint_seconds: 0.5
space: {hidden_size: [16], batch_size: [16]}
"""
LAPTOP = """
export PATH=~/set-study/env/bin:$PATH
cd {root}
ray up -y ~/lab.yaml
ray rsync-up ~/lab.yaml ~/work/ '~/work/'
ray exec ~/lab.yaml 'for i in $(seq 150); do ray status | grep -q " 2 local" && break; sleep 2; done'
ray exec ~/lab.yaml 'python -m study.launch work/arrays.yaml'
ray exec ~/lab.yaml 'python -m study.launch work/s.yaml'
ray exec ~/lab.yaml 'ray job submit --working-dir work -- python -m study.launch job.yaml --out ~/runs/job'
ray rsync-down ~/lab.yaml '~/runs/' ~/runs/
ray down -y ~/lab.yaml
"""


def scenario(folder):
    network = Network(folder)
    work = network.home("laptop") / "work"
    work.mkdir()
    write_bags(work / "rows.csv")
    shutil.copy(ROOT / "examples/own_code.py", work)
    rows = pd.read_csv(work / "rows.csv")
    (work / "bags").mkdir()
    for bag, own in rows.groupby("bag"):  # The worker must fetch these from the head.
        np.save(work / f"bags/{bag}.npy", own[["x"]])
    rows.groupby("bag").y.first().to_csv(work / "labels.csv")
    of_arrays = STUDY.replace("rows.csv, example:", "bags, targets: labels.csv, file:")
    (work / "arrays.yaml").write_text(of_arrays.replace("400", "3"))
    (work / "s.yaml").write_text(STUDY)
    (work / "job.yaml").write_text(STUDY.replace("trials: 6", "trials: 1").replace("400", "3"))
    (work.parent / "lab.yaml").write_text((ROOT / "cluster/lab.yaml").read_text().replace("ubuntu", "root"))
    for name in ("head", "worker"):
        network.power_on(name)
    laptop = network.start("laptop", LAPTOP.format(root=ROOT), stdin=subprocess.DEVNULL)
    out = network.home("head") / "runs/s"

    def in_mid_trial_on_the_worker():
        assert laptop.poll() is None
        if (out / "checkpoints").exists() and any(run.outcome.host == "worker" for run in Record(out).runs()):
            for path in out.glob("checkpoints/[!.]*"):
                try:
                    outcome = from_array(load_arrays(path)["progress"])[0]
                except FileNotFoundError:
                    continue
                if outcome["host"] == "worker" and 40 < len(outcome["curve"]) < 300:
                    return path.stem

    (folder / "cut").write_text(eventually(in_mid_trial_on_the_worker, seconds=600))
    network.power_off("worker")
    sys.exit(laptop.wait(600))


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() or not Path("/usr/sbin/sshd").exists(), reason="needs root, sshd, rsync and iproute2")
def test_a_study_on_two_machines_loses_nothing_when_the_worker_is_powered_off(tmp_path):
    apart("tests.cluster.test_lab", tmp_path)

    home = tmp_path / "laptop/home"
    assert_each_trial_once(home / "runs/s", trials=6, pairs=2)
    assert_each_trial_once(home / "runs/arrays", trials=6, pairs=2)
    assert_each_trial_once(home / "runs/job", trials=1, pairs=2)
    assert (pd.read_csv(home / "runs/s/summary.csv").verdict == "learned").all()
    record = Record(home / "runs/s")
    assert {run.outcome.host for run in record.runs()} == {"head", "worker"}

    assert len(list((tmp_path / "worker/home").glob(".cache/set-study/bags/*/*/*.float*"))) == 400

    (cut,) = (r for r in record.runs() if record._path("checkpoints", r).stem == (tmp_path / "cut").read_text())
    assert cut.outcome.host == "head"
    arguments = [*cut.pair[:2], cut.trial, *["--final", cut.repeat] * (not cut.is_trial), "--study", "work/s.yaml"]
    assert "every number is as recorded" in run(home, "study.replay", "runs/s", *arguments).stdout


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
