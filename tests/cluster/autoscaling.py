"""A cluster under Ray's real autoscaler, for the first process of new network and PID namespaces."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.cluster.hosts import ROOT

HEAD = "f" * 51 + "00000"  # The fake provider expects its head to have this id.


def start_head(home, worker, workers, newer=False):
    """`worker` gives a node's resources. The head has one core."""
    kinds = {"ray.head.default": ({"CPU": 1}, 0), "gpu": (worker | {"object_store_memory": 2**27}, workers)}
    provider = {"type": "external", "module": "tests.cluster.provider.Rationed", "head_node_id": HEAD}
    flags = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check", "launch_multiple")
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    config = {
        "cluster_name": "test",
        "provider": provider | dict.fromkeys(flags, True),
        "max_workers": workers,
        "head_node_type": "ray.head.default",
        "available_node_types": {
            name: {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}
            for name, (resources, most) in kinds.items()
        },
        **{"auth": {}, "file_mounts": {}, "cluster_synced_files": [], "upscaling_speed": 8, "idle_timeout_minutes": 5},
        **{f"{name}_commands": [] for name in commands},
    }
    path = home / "ray_bootstrap_config.yaml"
    path.write_text(json.dumps(config))
    subprocess.run("ip link set lo up; mount -t tmpfs none /srv", shell=True, check=True)
    os.environ.update(HOME=str(home), RAY_TMPDIR="/srv", RAY_AUTH_MODE="token", RAY_AUTH_TOKEN="test" * 16)
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", PYTHONPATH=str(ROOT))
    os.environ.update(RAY_enable_autoscaler_v2=str(int(newer)), RAY_enable_worker_prestart="0")
    fake = {"RAY_FAKE_CLUSTER": "1", "RAY_CLOUD_INSTANCE_ID": HEAD, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD}
    options = ["--head", "--num-cpus=1", "--include-dashboard=false", f"--autoscaling-config={path}"]
    subprocess.run([Path(sys.executable).with_name("ray"), "start", *options], env=os.environ | fake, check=True)


def worker_nodes():
    """Return the raylet of each node but the head."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "raylet" and (words := process.cmdline()) and f"--node_id={HEAD}" not in words:
                found.append(process)
    return found
