"""A launch under the real autoscaler, whose provider has no quota at first."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest

from study.record.store import Record
from tests.cluster.autoscaling import start_head, worker_nodes
from tests.cluster.hosts import apart
from tests.e2e.commands import assert_each_trial_once, eventually, last_words, launch, started, wait_for

STUDY = """
models: [deepsets, hats]
tasks: [{task: unique_count, m: 3, examples: 1500}]
trials: 30
epochs: 4
patience: null
search: random
seeds: 2
gpus_per_trial: 1
space: {hidden_size: [12]}
"""


def is_requested():
    status = subprocess.run([Path(sys.executable).with_name("ray"), "status"], capture_output=True, text=True).stdout
    return "from request_resources()" in status


def scenario(home, newer):
    (home / "s.yaml").write_text(STUDY)
    start_head(home, {"CPU": 1, "GPU": 1}, workers=2, newer=newer)
    os.environ["PYTHONUNBUFFERED"] = "1"
    began = time.monotonic()
    with started(home, "study.launch", "s.yaml", "--out", "out") as driver:
        reason = "`ray monitor` shows" if newer else "MaxSpotInstanceCountExceeded: Max spot instance count exceeded"
        wait_for(driver, f"The autoscaler cannot start nodes of type gpu: {reason}")
        print(f"The reason came after {time.monotonic() - began:.0f} s.")
        wait_for(driver, ": complete")  # The head's core trains meanwhile, and few trials are drawn ahead.
        assert sum(not run.finished for run in Record(home / "out").runs()) <= 2

        (home / "quota").touch()
        wait_for(driver, "Room for 2 trials on 3 nodes")
        wait_for(driver, "cannot be used, so its cores train instead")  # So a trial has reached a new node.
        assert is_requested()
        driver.kill()
        eventually(lambda: not is_requested())

    with started(home, "study.launch", "s.yaml", "--out", "out") as driver:
        wait_for(driver, ": complete")
        (home / "quota").unlink()
        for node in worker_nodes():  # Runs that wait for these GPUs must move to the head.
            node.kill()
        said = last_words(driver, 600)
        assert driver.returncode == 0 and re.search(r"Room for 1 trials on 1 nodes", said), said
    assert "is finished" in launch(home).stdout


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root and iproute2")
@pytest.mark.parametrize("version", [1, 2])
def test_the_user_hears_why_nodes_do_not_start_and_they_get_trials_once_they_do(tmp_path, version):
    apart("tests.cluster.test_autoscaler", tmp_path, version)
    assert_each_trial_once(tmp_path / "out", trials=30, pairs=2)


if __name__ == "__main__":
    scenario(Path(sys.argv[1]), newer=sys.argv[2] == "2")
