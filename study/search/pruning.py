"""Early stopping of weak trials within one search, by asynchronous successive halving (Li et al. 2020)."""

import math

from study.config.spec import REDUCTION
from study.record.runs import Run


class Pruner:
    """A rung is an epoch at which trials are compared.

    They are compared by their least validation loss so far. It falls long before a rounded answer comes right.
    """

    def __init__(self, rungs: list[int], finished: list[Run]) -> None:
        self.losses: dict[int, dict[int, float]] = {rung: {} for rung in rungs}  # by rung and trial
        for run in finished:
            for rung in self.losses:
                if rung <= len(run.outcome.curve):
                    self._enter(run, rung)

    def stops(self, run: Run) -> bool:
        """Whether the trial is at a rung, and is not among the best of the trials that have reached it."""
        rung = len(run.outcome.curve)
        if rung not in self.losses:
            return False
        loss, rivals = self._enter(run, rung), self.losses[rung].values()
        return sum(rival < loss for rival in rivals) >= math.ceil(len(rivals) / REDUCTION)

    def _enter(self, run: Run, rung: int) -> float:
        loss = self.losses[rung][run.trial] = min(epoch["val_loss"] for epoch in run.outcome.curve[:rung])
        return loss
