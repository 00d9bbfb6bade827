"""What a study trains next, and what follows from each result. It knows nothing of where trainings run."""

import platform
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Protocol

import numpy as np

from search_spaces import openings
from study import sampling
from study.plan import Pair
from study.pruning import Ladder
from study.record import Record
from study.runs import Run, winner
from study.summary import Summary, summarise
from trainables.metrics import Scores
from trainables.results import Outcome, Recipe

ATTEMPTS = 3
PACKAGES = ("set-study", "torch", "numba", "numpy", "ray", "optuna", "mlflow")


class Watcher(Protocol):
    def run_changed(self, run: Run) -> None:
        """A run has begun, trained further, or finished."""

    def pair_finished(self, summary: Summary) -> None: ...


class Search:
    """All of its state comes from the record, so a new Search over the same record resumes the study."""

    def __init__(self, record: Record, baselines: Callable[[str], Scores]) -> None:
        self.record, self.plan, self.budget = record, record.plan, record.plan.spec.budget
        self.baselines = baselines  # of a task
        self.watchers: Sequence[Watcher] = ()
        self.versions = {"python": platform.python_version(), **{name: version(name) for name in PACKAGES}}
        # A launch that asks for fewer trials than an earlier one began finishes those.
        self.trials = max(self.budget.trials, *map(len, record.trials.values()))
        self.winners: dict[Pair, Run | None] = {}  # of the pairs whose search is over
        self._ladders = {
            pair: Ladder(self.budget.epochs, [run for run in trials if run.finished])
            for pair, trials in record.trials.items()
        }
        self._interrupted = deque(run for run in record.runs() if not run.finished)
        self._finals: deque[Run] = deque()
        self._losses: Counter[str] = Counter()
        self.active: dict[str, Run] = {}
        for pair in record.trials:
            self._close_if_searched(pair)

    @property
    def done(self) -> bool:
        searched = len(self.winners) == len(self.record.trials)
        return searched and not (self._interrupted or self._finals or self.active)

    def next(self) -> Run | None:
        """The run to start, or None if there is none until others finish.

        Pairs take turns, so that each choice knows the most results. Final runs come last and fill idle workers.
        """
        pair = min(self.record.trials, key=lambda pair: len(self.record.trials[pair]))
        if self._interrupted:
            run = self._interrupted.popleft()
        elif len(self.record.trials[pair]) < self.trials:
            run = self._new_trial(pair)
        elif self._finals:
            run = self._finals.popleft()
        else:
            return None
        self.active[run.name] = run
        return run

    def recipe(self, run: Run) -> Recipe:
        model = self.plan.spec.models[run.pair.model].model
        return Recipe(model, run.settings, self.budget.epochs, self.budget.patience, run.seed)

    def stops(self, run: Run) -> list[int]:
        """The epochs after which `report` must hear of this run."""
        return [] if run.final else list(self._ladders[run.pair].losses)

    def report(self, run: Run, outcome: Outcome, arrays: dict[str, np.ndarray] | None = None) -> None:
        """Take a run's progress; afterwards `run.finished` says whether to stop it."""
        run.outcome, run.versions, run.started = outcome, self.versions, run.started or time.time() - outcome.seconds
        if not run.final and not run.finished and self._ladders[run.pair].stops(run):
            outcome.state = "pruned"
        if run.finished:
            self.record.finish(run, arrays)
            del self.active[run.name]
            if not run.final:
                self._close_if_searched(run.pair)
        summary = self.summary(run.pair)
        for watcher in self.watchers:
            watcher.run_changed(run)
            if summary:
                watcher.pair_finished(summary)

    def lost(self, run: Run) -> None:
        """A run's process died. That may be no fault of the run's, so it starts again, a few times."""
        self._losses[run.name] += 1
        if self._losses[run.name] < ATTEMPTS:
            run.outcome = Outcome()
            self._interrupted.append(self.active.pop(run.name))
        else:
            error = f"its process died {ATTEMPTS} times; it may need more memory than the machine has"
            self.report(run, replace(run.outcome, state="failed", val_score=None, error=error))

    def finals(self, pair: Pair) -> list[Run]:
        """The finished final runs of the pair's winner."""
        best = self.winners.get(pair)
        return [run for run in self.record.finals[pair] if best and run.trial == best.trial]

    def summary(self, pair: Pair) -> Summary | None:
        """None until the pair's last run has finished."""
        if pair not in self.winners or (self.winners[pair] and len(self.finals(pair)) < self.budget.seeds):
            return None
        metric = self.plan.datasets[pair.task].metric
        return summarise(pair, metric, self.trials, self.winners[pair], self.finals(pair), self.baselines(pair.task))

    def summaries(self) -> list[Summary]:
        return [summary for summary in map(self.summary, self.record.trials) if summary]

    def _new_trial(self, pair: Pair) -> Run:
        trials, data = self.record.trials[pair], self.plan.datasets[pair.task]
        is_random = partial(self.plan.spec.models[pair.model].model.is_random, data.sets)
        number = len(trials)
        seed = self.plan.seed(pair, "sampler", number)
        params = sampling.suggest(self.plan.spaces[pair], openings(pair.model), trials, data.metric, seed, is_random)
        run = Run(pair, number, params, self.plan.seed(pair, "trial", number))
        self.record.add(run)
        return run

    def _close_if_searched(self, pair: Pair) -> None:
        trials = self.record.trials[pair]
        if len(trials) < self.trials or not all(run.finished for run in trials):
            return
        best = self.winners[pair] = winner(trials, self.plan.datasets[pair.task].metric)
        if best:
            missing = sorted(set(range(self.budget.seeds)) - {run.repeat for run in self.finals(pair)})
            self._finals.extend(
                Run(pair, best.trial, best.params, self.plan.seed(pair, "final", i), i) for i in missing
            )
