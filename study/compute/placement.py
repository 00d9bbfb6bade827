"""Which run starts next, and with what share of a GPU. Learners that need no GPU take none."""

from collections import Counter
from dataclasses import dataclass

from study.compute.capacity import Capacity
from study.config.plan import Pair
from study.record.runs import Run
from study.search.scheduler import Scheduler


@dataclass(frozen=True, eq=False)
class Placed:
    run: Run
    gpus: float


class Placement:
    def __init__(self, scheduler: Scheduler, capacity: Capacity) -> None:
        self.scheduler, self.capacity = scheduler, capacity
        self._shares: dict[str, float] = {}  # of the runs for which the usual share was too small, by name

    def next(self, placed: list[Placed], waiting: list[Placed]) -> Placed | None:
        """`placed` holds every run that has been handed out, and `waiting` those of them that have not begun.

        A trial is drawn only for a slot that exists, so that its choice knows the most results. When every slot of a
        kind is training, one more run of that kind waits in line. A worker then never waits for a choice, and Tune,
        which drops actors that no trial is waiting for, keeps it.
        """
        capacity = self.capacity
        capacity.refresh()
        capacity.request(self._wanted)
        running = {other.gpus for other in placed if other not in waiting}
        # A finished run hands its worker to the next of its kind. So a kind that has no worker would never get one.
        if running and any(other.gpus not in running and capacity.room(other.gpus) for other in waiting):
            return None
        gpu_room = capacity.room(capacity.gpus) if capacity.gpus else 0
        on_gpus, in_line = sum(1 for other in placed if other.gpus), not any(other.gpus for other in waiting)
        if gpu_room and on_gpus < gpu_room + in_line and (run := self.scheduler.next(self._uses_gpu)):
            return Placed(run, self._shares.get(run.name, capacity.gpus))

        cores_taken = len(placed) - sum(1 for other in waiting if other.gpus)
        if not capacity.room(0) or cores_taken >= capacity.room(0) + all(other.gpus for other in waiting):
            return None
        takes_networks = not gpu_room or capacity.spare_cores > 0
        run = self.scheduler.next(lambda search: takes_networks or not self._uses_gpu(search))
        return Placed(run, 0) if run else None

    def is_stranded(self, waiting: Placed) -> bool:
        """Whether it waits for a GPU although all are gone. It should then be put back, to train on a core."""
        return bool(waiting.gpus) and not self.capacity.room(waiting.gpus)

    def give_more_room(self, placed: Placed) -> None:
        """A run that is out of memory, however small its parts, goes on with a whole GPU, and then on the CPU."""
        share = self._shares[placed.run.name] = 1 if placed.gpus < 1 else 0
        where = "a whole GPU" if share else "the CPU"
        self.capacity.say(f"{placed.run.name} ran out of GPU memory, and moves to {where}")
        self.scheduler.put_back(placed.run)

    def _wanted(self) -> dict[float, int]:
        """Return how many runs could train now with each share of a GPU."""
        searches = Counter(run.pair for run in self.scheduler.active.values())
        wanted: Counter[float] = Counter()
        for search in self.scheduler.searches:
            share = self.capacity.gpus if self._uses_gpu(search) else 0
            wanted[share] += searches[search] + self.scheduler.runs_to_come(search)
        return wanted

    def _uses_gpu(self, search: Pair) -> bool:
        return self.scheduler.plan.spec.models[search.model].learner.uses_gpu
