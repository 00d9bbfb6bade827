"""The view of a study while it runs: a live table on a terminal, and plain lines elsewhere."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from study.analysis.summary import Summary
from study.config.plan import Pair
from study.record.runs import Run, signed_score
from study.search import retraining
from study.search.scheduler import Search

REDRAW_SECONDS = 0.5
HEARTBEAT_SECONDS = 30  # the longest silence in plain lines while runs make progress


class Progress:
    def __init__(self, search: Search, console: Console, slots: Callable[[], int]) -> None:
        self.search, self.console, self.slots = search, console, slots
        self._live = Live(console=console, auto_refresh=False, transient=True)
        self._started = self._shown = time.monotonic()
        self._finished: Counter[Pair] = Counter()  # search trials
        self._seconds: dict[Pair, float] = dict.fromkeys(search.record.trials, 0.0)  # of those together
        self._finals = {pair: len(retraining.planned(search.record, pair)) for pair in search.record.trials}
        self._best: dict[Pair, Run] = {}
        self._whole: dict[Pair, float] = {}  # the seconds that the best trial took, or will take if it goes to the end
        for run in search.record.runs():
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
        self._count(run)
        waited = time.monotonic() - self._shown
        if self.console.is_terminal:
            if waited < REDRAW_SECONDS:
                return
            self._live.update(self._table(), refresh=True)
        elif run.finished or waited > HEARTBEAT_SECONDS:
            self.console.print(f"[{self._status()}] {self._describe(run)}", soft_wrap=True)
        else:
            return
        self._shown = time.monotonic()

    def results_changed(self, summaries: list[Summary]) -> None:
        pass  # the last run has just been shown

    def seconds_left(self) -> float | None:
        """A pair's trials take as long as its others have on average, counting one whole training among those."""
        search, work, finals = self.search, 0.0, 0.0
        if not self._whole:
            return None
        typical = sum(self._whole.values()) / len(self._whole)
        for pair, seconds in self._seconds.items():
            whole = self._whole.get(pair, typical)
            work += (seconds + whole) / (self._finished[pair] + 1) * self._trials_left(pair)
            finals += whole * self._finals_left(pair)
        in_trials = sum(run.outcome.seconds for run in search.active.values() if not run.final)
        in_finals = sum(run.outcome.seconds for run in search.active.values() if run.final)
        longest = max((self._whole.get(r.pair, typical) - r.outcome.seconds for r in search.active.values()), default=0)
        slots, allowed = max(1, self.slots()), max(0, search.deadline - time.monotonic())
        searching = min(max((work - in_trials) / slots, longest * bool(in_trials), 0), allowed)
        return max(0, searching + (finals - in_finals) / slots)

    def _count(self, run: Run) -> None:
        outcome, metric = run.outcome, self.search.plan.datasets[run.pair.task].metric
        if run.final:
            return
        if run.finished:
            self._finished[run.pair] += 1
            self._seconds[run.pair] += outcome.seconds
        if outcome.val_score is not None:
            best = self._best.get(run.pair, run)
            if best.outcome.val_score is None or signed_score(run, metric) >= signed_score(best, metric):
                self._best[run.pair] = run
                stretch = 1 if outcome.state == "complete" else self.search.budget.epochs / len(outcome.curve)
                self._whole[run.pair] = outcome.seconds * stretch

    def _trials_left(self, pair: Pair) -> int:
        return self.search.trials - self._finished[pair] if pair in self.search.open else 0

    def _finals_left(self, pair: Pair) -> int:
        if pair in self.search.open:
            return self._finals[pair]
        return len(retraining.missing(self.search.record, pair))

    def _counts(self) -> tuple[int, int]:
        total = len(self._seconds) * self.search.trials + sum(self._finals.values())
        return total - sum(self._trials_left(pair) + self._finals_left(pair) for pair in self._seconds), total

    def _status(self) -> str:
        (done, total), left = self._counts(), self.seconds_left()
        remaining = "time left not yet known" if left is None else f"about {timedelta(seconds=round(left))} left"
        return f"{done}/{total}, {remaining}"

    def _describe(self, run: Run) -> str:
        outcome, metric = run.outcome, self.search.plan.datasets[run.pair.task].metric
        score = "" if outcome.val_score is None else f", validation {metric} {outcome.val_score:.4g}"
        error = f": {outcome.error.splitlines()[0]}" if outcome.error else ""
        return f"{run.name}: {outcome.state} at epoch {len(outcome.curve)}{score}{error}"

    def _table(self) -> Group:
        search = self.search
        busy = {run.pair for run in search.active.values()}
        table = Table("task", "model", "trials", "finals", "best on validation", "training", box=None)
        room = max(1, self.console.height - 5)
        for pair in sorted(self._seconds, key=lambda pair: len(self._seconds) > room and pair not in busy)[:room]:
            best, metric = self._best.get(pair), search.plan.datasets[pair.task].metric
            epochs = [len(run.outcome.curve) for run in search.active.values() if run.pair == pair]
            table.add_row(
                pair.task + ("" if pair.fold is None else f", fold {pair.fold}"),
                pair.model,
                f"{self._finished[pair]}/{search.trials}",
                f"{len(search.record.after_search(pair))}/{self._finals[pair]}",
                f"{metric} {best.outcome.val_score:.4g}" if best and best.outcome.val_score is not None else "",
                ", ".join(f"epoch {epoch}" for epoch in epochs if epoch),
            )
        (done, total), elapsed = self._counts(), timedelta(seconds=round(time.monotonic() - self._started))
        line = Table.grid(padding=(0, 1))
        line.add_row(ProgressBar(total, done, width=24), f"{self._status()} ({elapsed} so far)")
        return Group(table, "", line)
