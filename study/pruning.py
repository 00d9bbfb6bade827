"""Early stopping of weak trials within one pair, by asynchronous successive halving (Li et al. 2020)."""

import math

from study.runs import Run

REDUCTION = 3  # one trial in so many goes on from each rung
FIRST_RUNG = 3  # no trial is judged on fewer epochs


def rungs(epochs: int) -> list[int]:
    """The epochs after which a trial is judged: a third of all, a ninth, and so on."""
    rung = epochs // REDUCTION
    return [*rungs(rung), rung] if rung >= FIRST_RUNG else []


class Ladder:
    """Trials are ranked by their least validation loss so far: it falls long before a rounded answer comes right."""

    def __init__(self, epochs: int, finished: list[Run]) -> None:
        self.losses: dict[int, dict[int, float]] = {rung: {} for rung in rungs(epochs)}  # by rung and trial
        for run in finished:
            for rung in self.losses:
                if rung <= len(run.outcome.curve):
                    self._enter(run, rung)

    def stops(self, run: Run) -> bool:
        """Whether the trial is at a rung, and not among the best of those that have reached it."""
        rung = len(run.outcome.curve)
        if rung not in self.losses:
            return False
        loss, rivals = self._enter(run, rung), self.losses[rung].values()
        return sum(rival < loss for rival in rivals) >= math.ceil(len(rivals) / REDUCTION)

    def _enter(self, run: Run, rung: int) -> float:
        loss = self.losses[rung][run.trial] = min(epoch["val_loss"] for epoch in run.outcome.curve[:rung])
        return loss
