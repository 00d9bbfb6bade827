import os

import pytest
from ray._private.ray_constants import REQUIRE_SHM_SIZE_THRESHOLD

from study.compute import allowance

GIB = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """It has 64 cores and 256 GiB, of which this process is bound to 16 cores."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(allowance.psutil, "virtual_memory", lambda: type("Memory", (), {"total": 256 * GIB}))
    monkeypatch.setattr(allowance, "CGROUPS", tmp_path)
    monkeypatch.setattr(allowance, "MEMBERSHIP", tmp_path / "own")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


def test_without_limits_only_the_affinity_counts_and_a_system_without_it_gives_all_cores(machine, monkeypatch):
    assert allowance.ray_options() == {"num_cpus": 16}
    monkeypatch.delattr(os, "sched_getaffinity")
    assert allowance.ray_options() == {"num_cpus": 64}


def test_the_limits_of_a_cgroup_above_hold(machine):
    machine({"own": "0::/job/step", "job/step/cpu.max": "max 100000", "job/step/memory.max": "max"})
    machine({"job/cpu.max": "350000 100000", "job/memory.max": 10 * GIB})
    assert allowance.ray_options() == {"num_cpus": 3, "object_store_memory": 3 * GIB}


def test_so_do_those_of_version_1(machine):
    machine({"own": "4:cpu,cpuacct:/job\n3:memory:/job", "memory/job/memory.limit_in_bytes": 20 * GIB})
    machine({"cpu,cpuacct/job/cpu.cfs_quota_us": 50000, "cpu,cpuacct/job/cpu.cfs_period_us": 100000})
    machine({"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 100000})
    assert allowance.ray_options() == {"num_cpus": 1, "object_store_memory": 6 * GIB}


@pytest.mark.parametrize(("given", "gpus"), [({}, 0), ({"SLURM_GPUS_ON_NODE": "2"}, 2)])
def test_a_slurm_job_keeps_to_what_it_was_given_also_where_nothing_enforces_it(machine, given, gpus):
    os.environ.update(SLURM_JOB_ID="7", SLURM_CPUS_ON_NODE="5", SLURM_MEM_PER_CPU="2048", **given)
    assert allowance.ray_options() == {"num_cpus": 5, "object_store_memory": 3 * GIB, "num_gpus": gpus}
    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    assert "num_gpus" not in allowance.ray_options()


def test_a_large_container_with_little_shared_memory_gets_an_object_store_that_ray_accepts(machine, monkeypatch):
    machine({"own": "0::/", "memory.max": 64 * GIB})
    monkeypatch.setattr(allowance.psutil, "disk_usage", lambda _: type("Disk", (), {"free": 2**26}))
    assert allowance.ray_options()["object_store_memory"] == REQUIRE_SHM_SIZE_THRESHOLD
