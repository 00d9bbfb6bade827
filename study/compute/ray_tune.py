"""One Ray Tune run over all pairs, whose searcher and trial scheduler only forward to our Scheduler."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayError, RayTaskError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from study.compute.capacity import Capacity
from study.compute.placement import Placed, Placement
from study.compute.worker import BrokenGpuError, Job, Parcel, Report, Worker
from study.record import folder
from study.search.recipes import recipe
from study.search.scheduler import Scheduler
from trainables.data.preprocessing import prepare

NODE_LOST = "its node was lost"


class _NeverRestored:
    """Tune pickles its searcher and scheduler for Tuner.restore. A study resumes from its record instead."""

    def __getstate__(self) -> None:
        return None

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Searcher(_NeverRestored, Searcher):
    def __init__(self, scheduler: Scheduler, capacity: Capacity) -> None:
        super().__init__()
        self.scheduler, self.placement = scheduler, Placement(scheduler, capacity)
        self.placed: dict[str, Placed] = {}  # by Tune's trial id
        self.trials: dict[str, Trial] = {}
        self.controller: Any = None
        self.error: Exception | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keep an error of the driver's, such as a full disk, to end the launch with. Tune would blame a trial."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def suggest(self, trial_id: str) -> Any:
        with self.guarded():
            for key, stranded in self._waiting().items():
                if self.placement.is_stranded(stranded):
                    self.controller.stop_trial(self.trials[key])
                    self.scheduler.put_back(stranded.run)
            waiting = [*self._waiting().values()]
            if not self.error and (placed := self.placement.next([*self.placed.values()], waiting)):
                self.placed[trial_id] = placed
                return {"job": self._job(placed)}
        return Searcher.FINISHED if self.scheduler.done or self.error else None

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        run, trial = self.placed.pop(trial_id).run, self.trials.pop(trial_id)
        trial.config["job"].parcel.discard()
        if error and not run.finished and not self.error:  # Workers report their errors, so this one died.
            with self.guarded():
                cause = _cause(trial.error_file)
                self.scheduler.report_death(run, cause, with_node=cause == NODE_LOST)

    def _waiting(self) -> dict[str, Placed]:
        return {key: self.placed[key] for key, trial in self.trials.items() if trial.status == Trial.PENDING}

    def _job(self, placed: Placed) -> Job:
        plan, record, run = self.scheduler.plan, self.scheduler.record, placed.run
        return Job(
            task=(run.pair.task, run.pair.fold),
            learner=plan.spec.models[run.pair.model].learner,
            parcel=Parcel(recipe(plan, record, run), record.checkpoint(run)),
            rungs=self.scheduler.rungs(run),
            test=run.is_tested,
            inspect=run.repeat == 0,
            checkpoint_seconds=plan.spec.resources.checkpoint_seconds,
            gpus=placed.gpus,
        )


class _TrialScheduler(_NeverRestored, FIFOScheduler):
    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self.searcher = searcher

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.searcher.trials[trial.trial_id], self.searcher.controller = trial, tune_controller

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        searcher, placed = self.searcher, self.searcher.placed[trial.trial_id]
        report: Report = result["reports"].pop()  # Tune keeps each trial's last result, arrays and all.
        with searcher.guarded():
            if result["gpu"]:
                searcher.placement.capacity.note(result["gpu"])
            if report.needs_room:
                searcher.placement.give_more_room(placed)
            elif not searcher.error:
                searcher.scheduler.report(placed.run, report.outcome, report.arrays)
        return self.STOP if placed.run.finished or report.needs_room else self.CONTINUE

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """A free actor goes to the newest trial. An older one may have an actor starting, which Tune would kill."""
        return next((trial for trial in reversed(self.searcher.trials.values()) if trial.status == Trial.PENDING), None)


class _OnError(_NeverRestored, tune.Stopper):
    """Stops all trials after an error of the driver's."""

    def __init__(self, searcher: _Searcher) -> None:
        self.searcher = searcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.searcher.error is not None


def run(scheduler: Scheduler, capacity: Capacity) -> None:
    """Train until the scheduler is done, or the user interrupts."""
    folds = dict.fromkeys((search.task, search.fold) for search in scheduler.searches)
    tasks = {(task, fold): ray.put(prepare(scheduler.plan.datasets[task].fold(fold))) for task, fold in folds}
    trainable = tune.with_parameters(Worker, tasks=tasks, driver_node=ray.get_runtime_context().get_node_id())
    searcher = _Searcher(scheduler, capacity)
    settings = {
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # Tune's snapshots are never restored
        "TUNE_MAX_PENDING_TRIALS_PG": "100000",  # the searcher decides
        "RAY_AIR_NEW_OUTPUT": "0",
    }
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with folder.scratch(scheduler.record.root) as scratch, patch.dict(os.environ, settings), _surviving_lost_reports():
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                num_samples=-1,
                search_alg=searcher,
                scheduler=_TrialScheduler(searcher),
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="study",
                storage_path=str(scratch),
                verbose=0,
                stop=_OnError(searcher),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.error:
        raise searcher.error


@contextmanager
def _surviving_lost_reports() -> Iterator[None]:
    """A large report waits on its worker's node, and is lost with it. Tune would end the launch, and not the trial."""
    original = RayActorManager._actor_task_failed

    def task_failed(manager: RayActorManager, tracked_actor_task: Any, exception: Exception) -> None:
        if isinstance(exception, RayError) and not isinstance(exception, RayActorError | RayTaskError):
            exception = RayTaskError("train", str(exception), RuntimeError(str(exception)))
        original(manager, tracked_actor_task, exception)

    with patch.object(RayActorManager, "_actor_task_failed", task_failed):
        yield


def _cause(error_file: str | None) -> str:
    """Put Ray's account of a dead worker into a few words. Trial.get_error would read a copy that is made later."""
    text = Path(error_file).read_text(errors="replace") if error_file else ""
    if "running low on memory" in text:
        return "its node ran out of memory"
    if BrokenGpuError.__name__ in text:
        return text.rpartition(f"{BrokenGpuError.__name__}: ")[2].strip()[:300]
    if "creation task" in text:  # as when a node lacks a package
        return text.strip().splitlines()[-1][:300]
    # Ray's advice after any crash speaks of "node deaths", which must not match.
    if re.search(r"node (has died|was terminated|death\b)|[Rr]aylet died|is lost|lost due to", text):
        return NODE_LOST
    return "it crashed or was killed, as for lack of memory, or its node was lost"
