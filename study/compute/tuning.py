"""One Ray Tune run over all pairs, with a Search behind its searcher and its scheduler."""

import logging
import os
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from study.compute.connection import Capacity
from study.compute.worker import Job, Report, Worker
from study.runs import Run
from study.search import Search
from trainables.preprocessing import prepare


class _NeverRestored:
    """Tune pickles its searcher and scheduler for Tuner.restore. A study resumes from its record instead."""

    def __getstate__(self) -> None:
        return None

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()


class _Searcher(_NeverRestored, Searcher):
    def __init__(self, search: Search, slots: int) -> None:
        super().__init__()
        self.search, self.slots = search, slots
        self.runs: dict[str, Run] = {}  # by Tune's trial id
        self.trials: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> Any:
        if self.search.done:
            return Searcher.FINISHED
        # When every slot is training, one more run waits in line: a worker then never waits for a choice,
        # and Tune, which drops actors that no trial is waiting for, keeps it.
        room = self.slots + all(trial.status != Trial.PENDING for trial in self.trials.values())
        run = self.search.next() if len(self.search.active) < room else None
        if run is None:
            return None
        self.runs[trial_id] = run
        cuda_graph = self.search.plan.spec.hardware.cuda_graphs
        return {"job": Job(run.pair.task, self.search.recipe(run), self.search.stops(run), run.final, cuda_graph)}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        run = self.runs.pop(trial_id)
        del self.trials[trial_id]
        if not run.finished:  # workers report their own errors, so this one died
            self.search.lost(run)


class _Scheduler(_NeverRestored, FIFOScheduler):
    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self.search, self.runs = searcher.search, searcher.runs
        self.trials = searcher.trials

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self.trials[trial.trial_id] = trial

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        run = self.runs[trial.trial_id]
        report: Report = result["reports"].pop()  # out of the list, since Tune keeps each trial's last result
        self.search.report(run, report.outcome, report.arrays)
        return self.STOP if run.finished else self.CONTINUE

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """A free actor goes to the newest trial. An older one may have an actor starting, which Tune would kill."""
        return next((trial for trial in reversed(self.trials.values()) if trial.status == Trial.PENDING), None)


def run(search: Search, room: Capacity) -> None:
    """Returns when the search is done or the user has interrupted it."""
    tasks = {name: ray.put(prepare(data)) for name, data in search.plan.datasets.items()}
    trainable = tune.with_resources(tune.with_parameters(Worker, tasks=tasks), room.per_trial)
    searcher = _Searcher(search, room.slots)
    settings = {
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # Tune's snapshots are never restored
        "TUNE_MAX_PENDING_TRIALS_PG": str(room.slots),
        "RAY_AIR_NEW_OUTPUT": "0",
    }
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="study-") as scratch, patch.dict(os.environ, settings):
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                num_samples=-1,
                search_alg=searcher,
                scheduler=_Scheduler(searcher),
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="study",
                storage_path=scratch,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
