"""How many trials a Ray can hold: now, and once its autoscaler has started all that it may."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ruamel.yaml import YAML

from trainables.errors import InputError

Node = dict[str, float]  # its resources
DEFAULT_GPU_SHARE = 0.25
JOINING_SECONDS = 60  # how long a lab's machines may take to join; only then is it known whether they have GPUs
GRACE_SECONDS = 5  # the same for a cluster that announces no machines
MOST_NODES = 1000


@dataclass(frozen=True)
class Promise:
    """What a cluster file says of machines that are not there yet."""

    startable: list[Node] = field(default_factory=list)  # all that the autoscaler may run, the head included
    listed: int = 0  # machines of unknown size that are due to join, the head included

    @classmethod
    def of(cls, config: dict[str, Any]) -> "Promise":
        if "worker_ips" in config.get("provider", {}):
            return cls(listed=1 + len(config["provider"]["worker_ips"]))
        types, head = config.get("available_node_types", {}), config.get("head_node_type")
        most = min(config.get("max_workers", MOST_NODES), MOST_NODES)
        workers = [
            kind.get("resources", {}) for kind in types.values() for _ in range(min(kind.get("max_workers", 0), most))
        ]
        workers.sort(key=lambda node: -node.get("GPU", 0))
        return cls(workers[:most] + ([types[head].get("resources", {})] if head in types else []))


def slots(nodes: list[Node], gpus: float) -> int:
    """A trial takes a core and, if `gpus`, that share of one GPU."""
    per_gpu = int(1 / gpus + 1e-9) if gpus else 0
    return sum(
        int(min(node.get("CPU", 0), node.get("GPU", 0) * per_gpu) if gpus else node.get("CPU", 0)) for node in nodes
    )


def gpu_share(nodes: list[Node], wanted: float | None) -> float | None:
    """Each trial's share of a GPU on these nodes; None if they can hold no trial."""
    shares = [DEFAULT_GPU_SHARE, 0] if wanted is None else [wanted]
    return next((share for share in shares if slots(nodes, share)), None)


class Capacity:
    def __init__(self, gpus_per_trial: float | None, cluster: str | None, say: Callable[[str], None]) -> None:
        config = Path.home() / "ray_bootstrap_config.yaml"  # `ray up` leaves it on the head
        self._promise = Promise.of(YAML(typ="safe").load(config)) if cluster and config.exists() else Promise()
        self._say, self._checked, self.slots = say, 0.0, -1
        self.gpus = self._settle(gpus_per_trial, cluster is not None)
        self._announce = cluster is not None
        self.refresh()

    @property
    def demand(self) -> int:
        """Trials to ask for at once. Those that find no room are what the autoscaler acts on."""
        return max(self.slots, slots(self._promise.startable, self.gpus), 1)

    def refresh(self) -> None:
        if time.monotonic() - self._checked < 1:
            return
        nodes, self._checked = _alive(), time.monotonic()
        if (found := slots(nodes, self.gpus)) != self.slots and self._announce:
            each = f", each with {self.gpus:g} of a GPU" if self.gpus else ""
            self._say(f"Room for {found} trials on {len(nodes)} nodes{each}" if found else "Waiting for nodes to start")
        self.slots = found

    def _settle(self, wanted: float | None, shared: bool) -> float:
        started, told = time.monotonic(), False
        while True:
            nodes, waited = _alive(), time.monotonic() - started
            share = gpu_share(nodes + self._promise.startable, wanted)
            missing = self._promise.listed - len({node["NodeManagerAddress"] for node in ray.nodes()})
            joining = missing > 0 and waited < JOINING_SECONDS
            if share is not None and not (joining and wanted is None and not share):
                return share
            if not (joining or (shared and waited < GRACE_SECONDS)):
                where = "the cluster has and can start no node" if shared else "there is no machine"
                if wanted:
                    raise InputError(f"gpus_per_trial is {wanted:g}, but {where} with a GPU; leave it out, or set 0")
                raise InputError(f"{where} with a free core for trials; start a worker")
            if joining and not told:
                self._say(f"Waiting up to {JOINING_SECONDS} s for {missing} more machines to join")
                told = True
            time.sleep(0.5)


def _alive() -> list[Node]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]
