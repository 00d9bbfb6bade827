"""cluster/slurm.sbatch on a real Slurm with two nodes, which are namespaces of this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from study.record.store import Record
from tests.cluster.hosts import ADDRESSES, ROOT, Network, apart
from tests.e2e.commands import assert_each_trial_once

CONFIGURATION = f"""
ClusterName=test
SlurmctldHost=laptop
SlurmUser=root
StateSaveLocation=/tmp/state
SlurmdSpoolDir=/tmp/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
AuthInfo=cred_expire=10
NodeName=head NodeAddr={ADDRESSES["head"]} CPUs=8 RealMemory=16000
NodeName=worker NodeAddr={ADDRESSES["worker"]} CPUs=8 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES State=UP
"""
STUDY = """
models: [deepsets, hats]
tasks: [{task: unique_count, m: 3, examples: 2000}]
trials: 24
epochs: 4
patience: null
search: random
seeds: 2
checkpoint_seconds: 0.5
space: {hidden_size: [12]}
"""
MUNGE = "export SLURM_CONF=/srv/slurm.conf; mkdir /run/munge; munged --force --key-file /srv/key --log-file /tmp/munge;"
# One job is cancelled and submitted again. The second then runs out of time and is requeued, while a third shares
# its nodes.
LOGIN = f"""
{MUNGE} slurmctld
cd /srv; source ~/set-study/env/bin/activate; set -a; source ~/.ssh/environment; set +a
export PYTHONPATH={ROOT}
until [ "$(sinfo -ho %t)" = idle ]; do sleep 1; done
options="--parsable --cpus-per-task=1 --signal=B:USR1@3000"
submit() {{ sbatch $options -o "$1.log" {ROOT}/cluster/slurm.sbatch s.yaml --out "$@"; }}
await_trials() {{ until [ "$(cat out.log | grep -c ': complete')" -ge $1 ]; do [ "$(squeue -h)" ]; sleep 1; done; }}
await_end() {{ while [ "$(squeue -h)" ]; do sleep 1; done; }}

job=$(submit out); await_trials 6; scancel $job; await_end
job=$(submit out); submit other --trials 1; await_trials 8
scontrol update job $job TimeLimit=50
until scontrol show job $job | grep -q Restarts=1; do [ "$(squeue -h)" ]; sleep 1; done
scontrol update job $job TimeLimit=240; await_end
scontrol show job $job > shown
"""


def scenario(folder):
    network = Network(folder)
    (network.shared / "slurm.conf").write_text(CONFIGURATION)
    (network.shared / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1")  # Unlike version 2, it needs no systemd.
    (network.shared / "s.yaml").write_text(STUDY)
    (network.shared / "key").write_bytes(os.urandom(64))
    for name in ("head", "worker"):
        network.start(name, f"{MUNGE} mkdir /tmp/spool; mount -t tmpfs none /sys/fs/cgroup; slurmd -D & wait")
    sys.exit(network.start("laptop", LOGIN, stdin=subprocess.DEVNULL).wait(900))


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() or not shutil.which("slurmctld"), reason="needs root, slurm-wlm, munge and iproute2")
def test_a_job_resumes_after_it_is_cancelled_or_out_of_time_and_shares_its_nodes(tmp_path):
    apart("tests.cluster.test_slurm", tmp_path)
    shared = tmp_path / "shared"
    assert_each_trial_once(shared / "out", trials=24, pairs=2)
    assert_each_trial_once(shared / "other", trials=1, pairs=2)
    assert {run.outcome.host for run in Record(shared / "out").runs()} == {"head", "worker"}
    assert not list(tmp_path.glob("*/tmp/ray/ray_current_cluster"))
    said = (shared / "out.log").read_text()
    assert said.count("Resuming after") == 2 and said.count("Room for 2 trials on 2 nodes") == 3
    assert all(word in (shared / "shown").read_text() for word in ("JobState=COMPLETED", "Restarts=1"))


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
