"""What a study trains next, and what follows from each result. It knows nothing of where trainings run."""

import math
import platform
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Protocol

import numpy as np

from search_spaces import openings
from study.analysis.summary import Analysis, Summary
from study.config.plan import Pair, Plan
from study.record import reference
from study.record.runs import Run
from study.record.store import Record, SearchResult
from study.search import retraining, suggestions
from study.search.pruning import Ladder
from study.search.selection import last_sound_epoch, winner
from trainables.data.splits import inner_part
from trainables.errors import InputError
from trainables.learners.training import Outcome, Recipe
from trainables.storage import Arrays

ATTEMPTS = 3
PACKAGES = ("set-study", "torch", "numba", "numpy", "ray", "optuna", "mlflow")


class Watcher(Protocol):
    def run_changed(self, run: Run) -> None:
        """A run has begun, trained further, or finished."""

    def results_changed(self, summaries: list[Summary]) -> None:
        """A pair has finished. That can change which model is recommended, so these are all of its task."""


def recipe(plan: Plan, record: Record, run: Run) -> Recipe:
    """Under cross-validation examples are few, so a winner is retrained on the validation examples too."""
    model, budget = plan.spec.models[run.pair.model].model, plan.spec.budget
    if run.kind in ("final", "check") and run.pair.fold is not None:
        epochs = last_sound_epoch(record.trials[run.pair][run.trial], record.manifest.metric(run.pair.task))
        return Recipe(model, run.settings, epochs, None, run.seed, refit=True, held_out=_held_out(plan, run))
    return Recipe(model, run.settings, budget.epochs, budget.patience, run.seed)


def _held_out(plan: Plan, run: Run) -> tuple[int, ...]:
    """A check's part of its fold's training examples, on which no trial was judged. All models get the same parts."""
    if run.kind != "check":
        return ()
    assert run.pair.fold is not None and run.repeat is not None
    data, rng = plan.datasets[run.pair.task], np.random.default_rng(plan.seed(run.pair._replace(model=""), "checks"))
    train = data.folds[run.pair.fold].train
    return tuple(train[inner_part(data.targets[train], data.units[train], run.repeat, retraining.CHECKS, rng)].tolist())


class Search:
    """All of its state comes from the record, so a new Search over the same record resumes the study."""

    def __init__(self, plan: Plan, record: Record) -> None:
        self.plan, self.record, self.budget, self.minutes = plan, record, plan.spec.budget, plan.spec.resources.minutes
        self.watchers: Sequence[Watcher] = ()
        self.versions = {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
        # A launch that asks for fewer trials than an earlier one began finishes those.
        self.trials = max(self.budget.trials, *map(len, record.trials.values()))
        self.deadline = time.monotonic() + 60 * (self.minutes or math.inf) - _seconds_spent(record.runs())
        self.open = dict.fromkeys(filter(self._is_open, record.trials))  # the searches that have no winner yet
        self._ladders = {
            pair: Ladder(self.budget.rungs, [run for run in record.trials[pair] if run.finished]) for pair in self.open
        }
        self._interrupted = deque(run for run in record.runs() if not run.finished)
        self._finals: deque[Run] = deque()
        self._losses: Counter[str] = Counter()
        self.active: dict[str, Run] = {}
        for task in {pair.task for pair, trials in record.trials.items() if any(run.finished for run in trials)}:
            self._complete_reference(task)
        for pair in record.trials:
            if pair in self.open:
                self._close_if_searched(pair)
            else:
                self._queue_finals(pair)

    @property
    def done(self) -> bool:
        return not (self.open or self._interrupted or self._finals or self.active)

    @property
    def late(self) -> bool:
        return time.monotonic() > self.deadline

    def next(self) -> Run | None:
        """The run to start, or None if there is none until others finish.

        Searches take turns, so that each choice knows the most results. Final runs come last and fill idle workers.
        """
        if self.late:
            for pair in list(self.open):
                self._close_if_searched(pair)
        wanting = (pair for pair in self.open if self._wants_trial(pair))
        if self._interrupted:
            run = self._interrupted.popleft()
        elif chosen := min(wanting, key=lambda pair: len(self.record.trials[pair]), default=None):
            run = self._new_trial(chosen)
        elif self._finals:
            run = self._finals.popleft()
        else:
            return None
        self.active[run.name] = run
        return run

    def stops(self, run: Run) -> list[int]:
        """The epochs after which `report` must hear of this run."""
        return [] if run.final else list(self._ladders[run.pair].losses)

    def report(self, run: Run, outcome: Outcome, arrays: Arrays | None = None) -> None:
        """Take a run's progress, with its checkpoint or its results. Then `run.finished` says whether to stop it."""
        run.outcome, run.versions, run.started = outcome, self.versions, run.started or time.time() - outcome.seconds
        if not run.final and not run.finished:
            overdue = self.late and any(other.outcome.state == "complete" for other in self.record.trials[run.pair])
            if self._ladders[run.pair].stops(run) or overdue:
                outcome.state = "pruned"
        if run.finished:
            if arrays and not run.final and self._leader(run.pair) is run:
                self.record.keep_leader(run, arrays)
            self.record.finish(run, arrays)
            del self.active[run.name]
        elif arrays:
            self.record.keep_checkpoint(run, arrays)
            del self._losses[run.name]
        for watcher in self.watchers:
            watcher.run_changed(run)
        if run.finished and run.final:
            self._queue_finals(run.pair)
            self._announce(run.pair)
        elif run.finished:
            self._close_if_searched(run.pair)

    def lost(self, run: Run, cause: str) -> None:
        """A run's process died. That may be no fault of the run's, so it goes on from its checkpoint, a few times."""
        self._losses[run.name] += 1
        if self._losses[run.name] < ATTEMPTS:
            self._interrupted.append(self.active.pop(run.name))
        else:
            error = f"its process died {ATTEMPTS} times without progress: {cause}"
            self.report(run, replace(run.outcome, state="failed", val_score=None, error=error))

    def _is_open(self, pair: Pair) -> bool:
        closure = self.record.closure(pair)
        if closure is None or closure.trials >= self.trials:
            return closure is None
        return closure.minutes is None or (self.minutes or math.inf) > closure.minutes

    def _wants_trial(self, pair: Pair) -> bool:
        """However late it is, each search gets one."""
        return len(self.record.trials[pair]) < (1 if self.late else self.trials)

    def _new_trial(self, pair: Pair) -> Run:
        trials, data = self.record.trials[pair], self.plan.datasets[pair.task]
        model, kind = self.plan.spec.models[pair.model].model, str(self.record.manifest.models[pair.model])
        space, seed = self.plan.spaces[pair.whole], self.plan.seed(pair, "sampler", len(trials))
        first, known = (openings(kind, len(data.train)), trials) if self.budget.search == "adaptive" else ([], [])
        params = suggestions.suggest(space, first, known, data.metric, seed, partial(model.is_random, data.sets))
        run = Run(pair, len(trials), params, self.plan.seed(pair, "trial", len(trials)))
        self.record.add(run)
        return run

    def _leader(self, pair: Pair) -> Run | None:
        return winner(self.record.trials[pair], self.record.manifest.metric(pair.task))

    def _close_if_searched(self, pair: Pair) -> None:
        trials = self.record.trials[pair]
        if self._wants_trial(pair) or not all(run.finished for run in trials):
            return
        self._complete_reference(pair.task)
        best, minutes = self._leader(pair), self.minutes if len(trials) < self.trials else None
        self.record.close(pair, SearchResult(len(trials), best.trial if best else None, minutes))
        del self.open[pair]
        self._queue_finals(pair)
        self._announce(pair)

    def _complete_reference(self, task: str) -> None:
        """Make it from the data if it is new, damaged or of format 1."""
        with suppress(InputError):
            if reference.is_whole(self.record.reference(task)):
                return
        target = self.record.manifest.tasks[task].target
        self.record.keep_reference(task, reference.make(self.plan.datasets[task], target))

    def _queue_finals(self, pair: Pair) -> None:
        """Those that the winner lacks, unless they are waiting or training already."""
        best = self.record.winner(pair)
        under_way = {run.name for run in (*self._finals, *self._interrupted, *self.active.values()) if run.pair == pair}
        for purpose, number in retraining.missing(self.record, pair):
            assert best
            seed = best.seed if purpose == "retest" else self.plan.seed(pair, purpose, number)
            run = Run(pair, best.trial, best.params, seed, number, purpose=purpose)
            if run.name not in under_way:
                self._finals.append(run)

    def _announce(self, pair: Pair) -> None:
        searches = self.record.manifest.searches(pair)
        if self.watchers and all(retraining.is_finished(self.record, search) for search in searches):
            summaries = Analysis(self.record, pair.task).summaries
            for watcher in self.watchers:
                watcher.results_changed(summaries)


def _seconds_spent(runs: list[Run]) -> float:
    """The time during which any of them was training."""
    spent, reached = 0.0, 0.0
    for start, end in sorted((run.started, run.started + run.outcome.seconds) for run in runs):
        spent, reached = spent + max(0, end - max(start, reached)), max(reached, end)
    return spent
