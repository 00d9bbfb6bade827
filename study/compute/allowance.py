"""The cores, memory and GPUs that this process may use. Ray would take the whole machine's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
SHARED_MEMORY, MOST_ON_DISK = Path("/dev/shm"), 10**10  # Ray refuses a larger object store that does not fit in there.
OBJECT_STORE_SHARE, LEAST_OBJECT_STORE = 0.3, 80 * 2**20  # These are Ray's own share and least size.


def ray_options() -> dict[str, int]:
    """Return them as options of ray.init and `ray start`. What is not limited is left to Ray."""
    options = {"num_cpus": cores()}
    if (allowed := memory()) < psutil.virtual_memory().total:
        shared = psutil.disk_usage(str(SHARED_MEMORY)).free if SHARED_MEMORY.exists() else 0
        size = min(OBJECT_STORE_SHARE * allowed, max(MOST_ON_DISK, 0.95 * shared))
        options["object_store_memory"] = max(LEAST_OBJECT_STORE, int(size))
    # Slurm names a job's GPUs in CUDA_VISIBLE_DEVICES, which Ray keeps to. A job without any may see all of its node's.
    if "SLURM_JOB_ID" in os.environ and "CUDA_VISIBLE_DEVICES" not in os.environ:
        options["num_gpus"] = int(os.environ.get("SLURM_GPUS_ON_NODE", 0))
    return options


def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    quotas = _cgroup_values("", "cpu.max") or _cgroup_values("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits += [int(quota) // int(period) for quota, period in quotas if quota.isdigit()]
    if "SLURM_CPUS_ON_NODE" in os.environ:  # Not every site binds a job to its cores.
        limits.append(int(os.environ["SLURM_CPUS_ON_NODE"]))
    return max(1, min(limits))


def memory() -> int:
    """Return the bytes."""
    found = _cgroup_values("", "memory.max") or _cgroup_values("memory", "memory.limit_in_bytes")
    limits = [psutil.virtual_memory().total, *(int(limit) for (limit,) in found if limit.isdigit())]
    megabytes = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cores()
    return min(*limits, megabytes * 2**20 or limits[0])


def _cgroup_values(controller: str, *files: str) -> list[list[str]]:
    """Return the words of these files in each cgroup that has them. Version 2 has the controller ""."""
    found = []
    for folder in _cgroups(controller):
        with suppress(OSError):
            found.append([word for file in files for word in (folder / file).read_text().split()])
    return found


def _cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and all above it, whose limits hold too."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            inner = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / group for group in (inner, *inner.parents))
