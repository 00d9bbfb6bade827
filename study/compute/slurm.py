"""A Ray cluster of one Slurm job's own. The launch is its head, and `srun` runs this module on the other nodes."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from study.compute import allowance, private
from trainables.errors import InputError

ENDING_SECONDS = 15


def other_nodes() -> list[str]:
    if "SLURMD_NODENAME" not in os.environ:
        raise InputError("--address slurm: this is no node of a Slurm job; submit cluster/slurm.sbatch with sbatch")
    names = subprocess.run(["scontrol", "show", "hostnames"], capture_output=True, text=True, check=True).stdout.split()
    return [name for name in names if name != os.environ["SLURMD_NODENAME"]]


def address_towards(node: str) -> str:
    """Return this machine's address on the network over which Slurm reaches that node. Nothing is sent."""
    shown = subprocess.run(["scontrol", "show", "node", node], capture_output=True, text=True, check=True).stdout
    host = next((word.removeprefix("NodeAddr=") for word in shown.split() if word.startswith("NodeAddr=")), node)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))
        return probe.getsockname()[0]


@contextmanager
def workers(nodes: list[str], head: str) -> Iterator[None]:
    """Each node has a step of its own, so that its loss ends no other. The token reaches it in the environment."""
    step = ["srun", "--quiet", "--nodes=1", "--ntasks=1", "--whole", "--cpu-bind=none", "--export=ALL"]
    script = [sys.executable, "-m", __name__, head, os.environ["SLURMD_NODENAME"]]
    steps = [psutil.Popen([*step, f"--nodelist={node}", *script], stdin=subprocess.PIPE) for node in nodes]
    try:
        yield
    finally:
        for process in steps:
            process.stdin.close()
        for unfinished in psutil.wait_procs(steps, ENDING_SECONDS)[1]:  # Its node may have stopped answering.
            unfinished.terminate()


def _serve(head: str, head_node: str) -> None:
    """Be a node of the cluster until the standard input closes. Its ports are free ones, so jobs can share it."""
    options = {"address": head, "node_ip_address": address_towards(head_node), **allowance.ray_options()}
    options |= dict.fromkeys(["min_worker_port", "max_worker_port", "dashboard_agent_listen_port"], 0)
    arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    with private.home() as home:
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats", *arguments]
        # In a temporary folder of its own, `ray start` leaves no sign by which another launch here would join it.
        environment = os.environ | private.environment(home)
        subprocess.Popen([*command, f"--temp-dir={home}"], env=environment, stdout=subprocess.DEVNULL)
        sys.stdin.read()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
