"""A study's time budget. Only time in which something trains counts, so waiting for machines costs nothing."""

import math
import time

from study.record.runs import Run

BETWEEN_RUNS = 1.0  # This many seconds between two runs still count as training.


class Clock:
    def __init__(self, minutes: float | None, earlier: list[Run]) -> None:
        self.seconds_left = 60 * (minutes or math.inf) - _seconds_spent(earlier)
        self._reported: dict[str, float] = {}  # each run's seconds at its last report
        self._counted_until = time.monotonic()

    def count(self, run: str, seconds: float) -> None:
        """A run reports that it has now trained for so many seconds in all."""
        now, trained = time.monotonic(), max(0, seconds - self._reported.get(run, 0))
        self.seconds_left -= min(now - self._counted_until, trained + BETWEEN_RUNS)
        self._reported[run], self._counted_until = seconds, now


def _seconds_spent(runs: list[Run]) -> float:
    """Return the time during which at least one of these runs was training."""
    spent, reached = 0.0, 0.0
    for start, end in sorted((run.started, run.started + run.outcome.seconds) for run in runs):
        spent, reached = spent + max(0, end - max(start, reached)), max(reached, end)
    return spent
