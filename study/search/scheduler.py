"""What a study trains next, and what follows from each result. It knows nothing of where trainings run."""

import math
import platform
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from typing import Protocol

from study.config.plan import Pair, Plan
from study.record import reference
from study.record.manifest import ResultEntry
from study.record.runs import Run, complete
from study.record.store import Record, SearchResult
from study.search import members, retraining, selection, suggestions
from study.search.clock import Clock
from study.search.pruning import Pruner
from trainables.errors import InputError
from trainables.learners.training import Outcome
from trainables.storage import Arrays

ATTEMPTS = 3  # A run fails once its process has died this often without a new checkpoint.
NODE_ATTEMPTS = 10  # Nodes are lost for reasons of their own, as when a spot instance is taken back.
PACKAGES = ("set-study", "torch", "numba", "numpy", "scikit-learn", "ray", "optuna", "mlflow")


class Watcher(Protocol):
    def run_changed(self, run: Run) -> None:
        """A run has begun, trained further, or finished."""

    def pair_finished(self, pair: Pair) -> None:
        """A pair has a new result."""


class Scheduler:
    """All of its state comes from the record, so a new Scheduler over the same record resumes the study.

    It trains the plan's pairs only. The record may hold others, which the study file no longer lists.
    """

    def __init__(self, plan: Plan, record: Record) -> None:
        self.plan, self.record, self.budget, self.minutes = plan, record, plan.spec.budget, plan.spec.resources.minutes
        self.watchers: Sequence[Watcher] = ()
        self.versions = {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
        self.searches = [search for pair in plan.spaces for search in record.manifest.searches(pair)]
        # A launch that asks for less than an earlier one takes nothing away, and new pairs get as much as old ones.
        self.ensembles = dict.fromkeys(s for s in self.searches if plan.spec.models[s.model].learner.combines)
        searched = [search for search in self.searches if search not in self.ensembles]
        self.trials = max(self.budget.trials, *(len(record.trials[search]) for search in searched))
        seed_counts = (len(fold.with_purpose("final")) for pair in plan.spaces for fold in record.result(pair))
        self.seeds = max([self.budget.seeds, *seed_counts])
        self.clock = Clock(self.minutes, record.runs())

        self.open = dict.fromkeys(filter(self._is_open, searched))  # the searches that still need trials
        self.open |= dict.fromkeys(filter(self._ensemble_is_open, self.ensembles))
        self.active: dict[str, Run] = {}  # the runs in training, by name
        self._pruners = {
            search: Pruner(self.budget.rungs, [run for run in record.trials[search] if run.finished])
            for search in self.open
        }
        # These runs go before any new trial: they were interrupted, or were due before this launch began.
        self._overdue = deque(run for search in self.searches for run in record.trials[search] if not run.finished)
        self._retrainings: deque[Run] = deque()
        self._deaths: Counter[str] = Counter()  # of each run since its last checkpoint
        self._lost_nodes: Counter[str] = Counter()

        for task in {search.task for search in self.searches if any(run.finished for run in record.trials[search])}:
            self._complete_reference(task)
        for search in self.searches:
            if search in self.open:
                self._end_if_searched(search)
            else:
                self._follow_up(search)
        self._overdue += self._retrainings
        self._retrainings.clear()

    @property
    def done(self) -> bool:
        return not (self.open or self._overdue or self._retrainings or self.active)

    @property
    def out_of_time(self) -> bool:
        return self.clock.seconds_left <= 0

    def trial_limit(self, search: Pair) -> int:
        """An ensemble has a trial for each set of members that it has had, and gets one more while it is open."""
        if search in self.ensembles:
            trials = self.record.trials[search]
            return len(trials) + (
                search in self.open and (self._awaits_members(search) or self._has_new_members(search))
            )
        if "trials" not in self.budget.model_fields_set and self._is_solved(search):
            return len(self.record.trials[search])
        return suggestions.trial_limit(self.plan, search, self.trials)

    def next(self, fits: Callable[[Pair], bool] = lambda search: True) -> Run | None:
        """Return the run to start, of a search that `fits` the free worker, or None if there is none for now.

        Searches take turns, so that each choice knows the most results. Retrainings come last and fill idle workers.
        """
        if self.out_of_time:
            for search in list(self.open):
                self._end_if_searched(search)
        wanting = filter(self._wants_trial, filter(fits, self.open))
        run = _take(self._overdue, fits)
        if not run and (in_turn := min(wanting, key=lambda search: len(self.record.trials[search]), default=None)):
            run = self._new_trial(in_turn)
        if run := run or _take(self._retrainings, fits):
            self.active[run.name] = run
        return run

    def runs_to_come(self, search: Pair) -> int:
        """Return how many of a search's runs could be started now, if there were room for all."""
        queued = sum(run.pair == search for run in (*self._overdue, *self._retrainings))
        if search in self.open and self._wants_trial(search):
            return queued + self._trials_left(search)
        return queued

    def put_back(self, run: Run) -> None:
        """Let a run go on elsewhere, from its last checkpoint."""
        self._overdue.append(self.active.pop(run.name))

    def rungs(self, run: Run) -> list[int]:
        """Return the epochs after which `report` must hear of this run, since it may be stopped there."""
        return self.budget.rungs if run.is_trial else []

    def report(self, run: Run, outcome: Outcome, arrays: Arrays | None = None) -> None:
        """Take a run's progress, with its checkpoint or its results. Then `run.finished` says whether to stop it."""
        self.clock.count(run.name, outcome.seconds)
        run.outcome, run.versions, run.started = outcome, self.versions, run.started or time.time() - outcome.seconds
        if run.is_trial and not run.finished:
            too_late = self.out_of_time and complete(self.record.trials[run.pair])
            if self._pruners[run.pair].stops(run) or too_late:
                outcome.state = "pruned"
        if run.finished:
            if arrays and run.is_trial and self._leader(run.pair) is run:
                self.record.keep_leader(run, arrays)
            self.record.finish(run, arrays)
            del self.active[run.name]
        elif arrays:
            self.record.keep_checkpoint(run, arrays)
            del self._deaths[run.name], self._lost_nodes[run.name]
        for watcher in self.watchers:
            watcher.run_changed(run)
        if run.finished and run.is_trial:
            self._end_if_searched(run.pair)
        elif run.finished:
            self._follow_up(run.pair)

    def report_death(self, run: Run, cause: str, with_node: bool = False) -> None:
        """A run's process has died. That may not be the run's fault, so it goes on from its checkpoint a few times."""
        counter, most = (self._lost_nodes, NODE_ATTEMPTS) if with_node else (self._deaths, ATTEMPTS)
        counter[run.name] += 1
        if counter[run.name] < most:
            self.put_back(run)
        else:
            error = f"its process died {most} times without progress: {cause}"
            self.report(run, replace(run.outcome, state="failed", val_score=None, error=error))

    def _is_solved(self, search: Pair) -> bool:
        data, trials = self.plan.datasets[search.task], complete(self.record.trials[search])
        score = max((run.outcome.val_score or 0 for run in trials), default=0)
        has_parts = self.plan.inner_folds[search.task] > 1  # The loss then decides, and that can always fall.
        return not has_parts and data.target.is_solved(score, data.targets[data.splits[search.fold or 0][1]])

    def _is_open(self, search: Pair) -> bool:
        """A search that the time budget ended opens again only under a larger one."""
        result = self.record.search_result(search)
        if result is None:
            return True
        if result.trials >= self.trial_limit(search):
            return False
        return result.minutes is None or (self.minutes or math.inf) > result.minutes

    def _ensemble_is_open(self, search: Pair) -> bool:
        return not self.record.search_result(search) or self._awaits_members(search) or self._has_new_members(search)

    def _awaits_members(self, ensemble: Pair) -> bool:
        others = members.searches_to_combine(self.plan, ensemble)
        return any(other in self.open for other in others) or any(
            retraining.missing(self.record, other, self.seeds) for other in others
        )

    def _has_new_members(self, ensemble: Pair) -> bool:
        trials = self.record.trials[ensemble]
        return not trials or trials[-1].members != members.current(self.plan, self.record, ensemble, self.seeds)

    def _wants_trial(self, search: Pair) -> bool:
        """However late it is, an ensemble gets its members."""
        if search in self.ensembles:
            return not self._awaits_members(search) and self._has_new_members(search)
        return self._trials_left(search) > 0

    def _trials_left(self, search: Pair) -> int:
        """However late it is, each search gets one trial."""
        return (1 if self.out_of_time else self.trial_limit(search)) - len(self.record.trials[search])

    def _new_trial(self, search: Pair) -> Run:
        trials = self.record.trials[search]
        seed = self.plan.seed(search, "trial", len(trials))
        if search in self.ensembles:
            combined = members.current(self.plan, self.record, search, self.seeds)
            return self.record.add_trial(search, {}, seed, combined, origin=None)
        params, origin = suggestions.suggest(self.plan, search, trials)
        return self.record.add_trial(search, params, seed, {}, origin)

    def _leader(self, search: Pair) -> Run | None:
        """An ensemble's earlier trials had other members, so only its last can win."""
        trials = self.record.trials[search][-1:] if search in self.ensembles else self.record.trials[search]
        return selection.winner(trials, self.record.manifest.metric(search.task))

    def _end_if_searched(self, search: Pair) -> None:
        trials = self.record.trials[search]
        if search not in self.open or self._wants_trial(search) or not all(run.finished for run in trials):
            return
        if search in self.ensembles and self._awaits_members(search):
            return
        self._complete_reference(search.task)
        was_cut = len(trials) < self.trial_limit(search) or any(run.outcome.state == "pruned" for run in trials)
        winner, minutes = self._leader(search), self.minutes if self.out_of_time and was_cut else None
        self.record.end_search(search, SearchResult(len(trials), winner.trial if winner else None, minutes))
        del self.open[search]
        self._follow_up(search)

    def _complete_reference(self, task: str) -> None:
        """Make the task's reference from the data if it is new, damaged or of format 1."""
        with suppress(InputError):
            if reference.has_baseline_predictions(self.record.reference(task)):
                return
        self.record.keep_reference(task, reference.make(self.plan.datasets[task]))

    def _follow_up(self, search: Pair) -> None:
        """Queue the runs that an ended search's winner lacks. If no fold of its pair lacks any, publish the result."""
        winner = self.record.winner(search)
        waiting = (*self._retrainings, *self._overdue, *self.active.values())
        under_way = {(run.kind, run.repeat) for run in waiting if run.pair == search}
        for purpose, number in retraining.missing(self.record, search, self.seeds):
            assert winner
            if (purpose, number) not in under_way:
                # A run with the winner's own seed is the winner's model, and starts from its last checkpoint.
                is_winner = purpose == "retest" or (number == 0 and self.plan.inner_folds[search.task] > 1)
                seed = winner.seed if is_winner else self.plan.seed(search, purpose, number)
                fresh = Run(search, winner.trial, winner.params, seed, number, purpose=purpose)
                self._retrainings.append(replace(fresh, members=winner.members, implied=winner.implied))
        self._publish_if_finished(search.without_fold)
        for ensemble in self.ensembles:  # If its members did not change after all, it ends without a new trial.
            if (ensemble.task, ensemble.fold) == (search.task, search.fold):
                self._end_if_searched(ensemble)

    def _publish_if_finished(self, pair: Pair) -> None:
        record, entries = self.record, []
        for search in record.manifest.searches(pair):
            result = record.search_result(search)
            if search in self.open or result is None or retraining.missing(record, search, self.seeds):
                return
            runs = tuple(sorted(retraining.needed(record, search, self.seeds)))
            entries.append(ResultEntry(result.trials, result.winner, runs))
        if tuple(entries) != (record.manifest.results or {}).get(pair):
            record.publish(pair, tuple(entries))
            for watcher in self.watchers:
                watcher.pair_finished(pair)


def _take(queue: deque[Run], fits: Callable[[Pair], bool]) -> Run | None:
    run = next((run for run in queue if fits(run.pair)), None)
    if run:
        queue.remove(run)
    return run
