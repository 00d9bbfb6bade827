"""Work out how many trials a Ray cluster can run at once, both now and when it has fully scaled up."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray

from study.compute import autoscaler
from trainables.errors import InputError

Node = dict[str, float]  # a node's resources, such as {"CPU": 8, "GPU": 1}
DEFAULT_GPU_SHARE = 0.25
JOINING_SECONDS = 60  # how long to wait for listed machines, whose GPUs are unknown until they join
GRACE_SECONDS = 5  # how long to wait for a usable node if the cluster lists no machines
REQUEST_SECONDS = 3
MOST_NODES = 1000


@dataclass(frozen=True)
class Promise:
    """The machines that a cluster's configuration file promises, which may not have joined yet."""

    startable: list[Node] = field(default_factory=list)  # every node that the autoscaler may run, including the head
    listed: int = 0  # the number of machines of unknown size that are due to join, including the head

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


@dataclass(frozen=True)
class GpuStatus:
    """What a worker found when it tried the GPU that Ray gave it."""

    node: str  # Ray's id
    host: str
    problem: str | None


def slots(nodes: list[Node], gpus: float) -> int:
    """Return how many trials fit on these nodes. Each takes one core and the fraction `gpus` of one GPU."""
    per_gpu = int(1 / gpus + 1e-9) if gpus else 0
    return sum(
        int(min(node.get("CPU", 0), node.get("GPU", 0) * per_gpu) if gpus else node.get("CPU", 0)) for node in nodes
    )


def gpu_share(nodes: list[Node], wanted: float | None) -> float | None:
    """Return each trial's share of a GPU on these nodes, or None if no trial fits.

    If `wanted` is None, the share is the default where GPUs allow it, and 0 otherwise.
    """
    shares = [DEFAULT_GPU_SHARE, 0] if wanted is None else [wanted]
    return next((share for share in shares if slots(nodes, share)), None)


class Capacity:
    """Tracks how many trials the connected Ray can run at once (`slots`), and each network's GPU share (`gpus`)."""

    def __init__(self, gpus_per_trial: float | None, promise: Promise | None, say: Callable[[str], None]) -> None:
        """`promise` is None for a private Ray on one machine."""
        self._promise, self._announce = promise or Promise(), promise is not None
        self.say, self._last_refresh, self.slots = say, 0.0, -1
        self.gpus = self._choose_gpu_share(gpus_per_trial, promise is not None)
        self._last_request, self._told = 0.0, set[str]()
        self._nodes: dict[str, Node] = {}
        self._working: set[str] = set()  # the nodes on which a worker could use its GPU
        self._failing: set[str] = set()  # and those on which one could not
        self.refresh()

    def room(self, gpus: float) -> int:
        """Return how many trials with this share fit on the nodes that are running now."""
        return slots([*self._nodes.values()], gpus)

    def request(self, wanted: Callable[[], dict[float, int]]) -> None:
        """Now and then, tell the autoscaler how many runs want each share, and the user why nodes do not start."""
        if not self._promise.startable or time.monotonic() - self._last_request < REQUEST_SECONDS:
            return
        self._last_request, most = time.monotonic(), self._promise.startable
        try:
            autoscaler.request({gpus: min(count, slots(most, gpus)) for gpus, count in wanted().items()})
            problems = autoscaler.problems()
        except ray.exceptions.RpcError:
            problems = {"The head was too busy to answer about the autoscaler; the launch keeps asking"}
        for problem in sorted(problems - self._told):
            self.say(problem)
            self._told.add(problem)

    @property
    def spare_cores(self) -> int:
        """The cores of the nodes whose GPUs do not work, beyond those that Ray gives out with shares of these GPUs."""
        nodes = [node for name, node in self._nodes.items() if name in self._failing - self._working]
        return slots(nodes, 0) - slots(nodes, self.gpus)

    def note(self, status: GpuStatus) -> None:
        """Tell the user of each node whose GPU does not work, and of the first whose GPU does."""
        if status.problem and status.node not in self._failing:
            self.say(f"The GPU of {status.host} cannot be used, so its cores train instead: {status.problem}")
        elif not status.problem and not self._working:
            self.say(f"Networks train on GPUs, each with {self.gpus:g} of one")
        (self._failing if status.problem else self._working).add(status.node)

    def refresh(self) -> None:
        """Recount the slots, at most once a second. On a cluster, report any change."""
        if time.monotonic() - self._last_refresh < 1:
            return
        self._nodes, self._last_refresh = _live_nodes(), time.monotonic()
        nodes = [*self._nodes.values()]
        if (found := self.room(self.gpus) + self.spare_cores or self.room(0)) != self.slots and self._announce:
            self.say(f"Room for {found} trials on {len(nodes)} nodes" if found else "Waiting for nodes to start")
        self.slots = found

    def _choose_gpu_share(self, wanted: float | None, on_cluster: bool) -> float:
        """Return each trial's share of a GPU, waiting for machines to join if needed. Fail if no trial can run."""
        started, told = time.monotonic(), False
        while True:
            nodes, waited = [*_live_nodes().values()], time.monotonic() - started
            share = gpu_share(nodes + self._promise.startable, wanted)
            missing = self._promise.listed - len({node["NodeManagerAddress"] for node in ray.nodes()})
            joining = missing > 0 and waited < JOINING_SECONDS
            gpus_may_join = joining and wanted is None and not share
            if share is not None and not gpus_may_join:
                return share
            if not (joining or (on_cluster and waited < GRACE_SECONDS)):
                where = "the cluster has and can start no node" if on_cluster else "there is no machine"
                if wanted:
                    raise InputError(f"gpus_per_trial is {wanted:g}, but {where} with a GPU; leave it out, or set 0")
                raise InputError(f"{where} with a free core for trials; start a worker")
            if joining and not told:
                self.say(f"Waiting up to {JOINING_SECONDS} s for {missing} more machines to join")
                told = True
            time.sleep(0.5)


def _live_nodes() -> dict[str, Node]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
