"""A study while it runs: a live table on a terminal, and plain lines elsewhere, with an estimate of the time left."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from study.config.plan import Pair
from study.record.runs import Run, signed_score
from study.search import retraining
from study.search.scheduler import Scheduler

REDRAW_SECONDS = 0.5
HEARTBEAT_SECONDS = 30  # Plain lines are never further apart than this while runs make progress.


class Progress:
    def __init__(self, scheduler: Scheduler, console: Console, slots: Callable[[], int]) -> None:
        """`slots` gives the number of runs that can train at once."""
        self.scheduler, self.console, self.slots = scheduler, console, slots
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._started = self._shown = time.monotonic()
        record, searches = scheduler.record, scheduler.searches
        # All of these are by search.
        self._planned_trials = {search: scheduler.trial_limit(search) for search in searches}
        self._finished_trials: Counter[Pair] = Counter()
        self._trial_seconds = dict.fromkeys(searches, 0.0)  # of the finished trials together
        self._best: dict[Pair, Run] = {}
        self._full_seconds: dict[Pair, float] = {}  # what the best trial took, or will take if it trains to the end
        for search in searches:
            for run in record.trials[search]:
                self._count(run)

    @contextmanager
    def shown(self) -> Iterator[None]:
        if self.console.is_terminal:
            with self._live:
                self._live.update(self._table(), refresh=True)
                yield
        else:
            yield

    def run_changed(self, run: Run) -> None:
        if run.is_trial:
            self._count(run)
        waited = time.monotonic() - self._shown
        if self.console.is_terminal and waited >= REDRAW_SECONDS:
            self._live.update(self._table(), refresh=True)
        elif not self.console.is_terminal and (run.finished or waited > HEARTBEAT_SECONDS):
            self.console.print(f"[{self._status()}] {self._describe(run)}", soft_wrap=True)
        else:
            return
        self._shown = time.monotonic()

    def pair_finished(self, pair: Pair) -> None:
        """There is nothing to add, since the pair's last run has just been shown."""

    def seconds_left(self) -> float | None:
        """A search's next trials are taken to last as long as the mean of its finished ones and one full training."""
        if not self._full_seconds:
            return None
        typical = sum(self._full_seconds.values()) / len(self._full_seconds)
        trials, retrainings = 0.0, 0.0  # the seconds of work that are left
        for search, seconds in self._trial_seconds.items():
            full = self._full_seconds.get(search, typical)
            trials += (seconds + full) / (self._finished_trials[search] + 1) * self._trials_left(search)
            retrainings += full * self._retrainings_left(search)
        active = self.scheduler.active.values()
        trials -= sum(run.outcome.seconds for run in active if run.is_trial)
        retrainings -= sum(run.outcome.seconds for run in active if not run.is_trial)
        # The search cannot end before its slowest running trial, and cannot outlast the time budget.
        running = [self._full_seconds.get(run.pair, typical) - run.outcome.seconds for run in active if run.is_trial]
        slots, allowed = max(1, self.slots()), max(0, self.scheduler.clock.seconds_left)
        return max(0, min(max(trials / slots, *running, 0), allowed) + retrainings / slots)

    def _count(self, trial: Run) -> None:
        outcome, search, metric = trial.outcome, trial.pair, self._metric(trial.pair)
        if trial.finished:
            self._finished_trials[search] += 1
            self._trial_seconds[search] += outcome.seconds
        if outcome.val_score is not None:
            best = self._best.get(search, trial)
            if best.outcome.val_score is None or signed_score(trial, metric) >= signed_score(best, metric):
                self._best[search] = trial
                stretch = 1 if outcome.state == "complete" else self.scheduler.budget.epochs / len(outcome.curve)
                self._full_seconds[search] = outcome.seconds * stretch

    def _metric(self, search: Pair) -> str:
        return self.scheduler.plan.datasets[search.task].metric

    def _trials_left(self, search: Pair) -> int:
        return self._planned_trials[search] - self._finished_trials[search] if search in self.scheduler.open else 0

    def _retrainings_left(self, search: Pair) -> int:
        if search in self.scheduler.open:
            return self.scheduler.seeds
        return len(retraining.missing(self.scheduler.record, search, self.scheduler.seeds))

    def _done_and_total(self) -> tuple[int, int]:
        total = sum(self._planned_trials.values()) + len(self._planned_trials) * self.scheduler.seeds
        left = sum(self._trials_left(search) + self._retrainings_left(search) for search in self.scheduler.searches)
        return total - left, total

    def _status(self) -> str:
        (done, total), left = self._done_and_total(), self.seconds_left()
        remaining = "time left not yet known" if left is None else f"about {timedelta(seconds=round(left))} left"
        return f"{done}/{total}, {remaining}"

    def _describe(self, run: Run) -> str:
        outcome = run.outcome
        score = "" if outcome.val_score is None else f", validation {self._metric(run.pair)} {outcome.val_score:.4g}"
        error = f": {outcome.error.splitlines()[0]}" if outcome.error else ""
        has_epochs = self.scheduler.plan.spec.models[run.pair.model].learner.has_epochs
        epoch = f" at epoch {len(outcome.curve)}" if has_epochs else ""
        return f"{run.name}: {outcome.state}{epoch}{score}{error}"

    def _table(self) -> Group:
        scheduler, room = self.scheduler, max(1, self.console.height - 5)
        searches, busy = scheduler.searches, {run.pair for run in scheduler.active.values()}
        if len(searches) > room:  # The searches that are training come first.
            searches = sorted(searches, key=lambda search: search not in busy)[:room]
        table = Table("task", "model", "trials", "finals", "best on validation", "training", box=None)
        for search in searches:
            score = self._best[search].outcome.val_score if search in self._best else None
            epochs = [len(run.outcome.curve) for run in scheduler.active.values() if run.pair == search]
            table.add_row(
                search.task + ("" if search.fold is None else f", fold {search.fold}"),
                search.model,
                f"{self._finished_trials[search]}/{self._planned_trials[search]}",
                f"{len(scheduler.record.winner_runs(search))}/{self.scheduler.seeds}",
                "" if score is None else f"{self._metric(search)} {score:.4g}",
                ", ".join(f"epoch {epoch}" for epoch in epochs if epoch),
            )
        (done, total), elapsed = self._done_and_total(), timedelta(seconds=round(time.monotonic() - self._started))
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(total, done, width=24), f"{self._status()} ({elapsed} so far)")
        return Group(table, "", line)
