"""A run is one training in a study: a search trial, or a final run of a pair's winner."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from study.plan import Pair
from trainables.data import Params
from trainables.metrics import METRICS
from trainables.results import Outcome


@dataclass
class Run:
    pair: Pair
    trial: int  # a final run has the number of the trial that it retrains
    params: Params  # those that were searched
    seed: int
    repeat: int | None = None  # which of the winner's fresh seeds; None for a search trial
    started: float = 0.0  # seconds since 1970
    versions: dict[str, str] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def settings(self) -> Params:
        """Every hyperparameter: one pass is enough where mc_samples was not searched."""
        return {**self.params, "mc_samples": self.params.get("mc_samples", 1)}

    @property
    def final(self) -> bool:
        return self.repeat is not None

    @property
    def finished(self) -> bool:
        return self.outcome.state != "running"

    @property
    def name(self) -> str:
        return f"{self.pair} trial {self.trial}" + (f" final {self.repeat}" if self.final else "")


def signed_score(run: Run, metric: str) -> float:
    """The validation score, with higher being better."""
    assert run.outcome.val_score is not None
    return METRICS[metric].sign * run.outcome.val_score


def winner(trials: Iterable[Run], metric: str) -> Run | None:
    """The cheapest complete trial within a standard error of the best; a pruned one only if none is complete."""
    scored = [run for run in trials if run.outcome.state in ("complete", "pruned")]
    scored = [run for run in scored if run.outcome.state == "complete"] or scored
    if not scored:
        return None
    best = max(scored, key=lambda run: signed_score(run, metric))
    enough = signed_score(best, metric) - best.outcome.metrics.get("standard_error", 0)
    return min(
        (run for run in scored if signed_score(run, metric) >= enough),
        key=lambda run: (run.outcome.metrics["cost"], -signed_score(run, metric)),
    )


def last_sound_epoch(run: Run, metric: str) -> int:
    """The last epoch after which a trial's validation score was within a standard error of its best."""
    scores = [METRICS[metric].sign * epoch[f"val_{metric}"] for epoch in run.outcome.curve]
    enough = max(scores) - run.outcome.metrics.get("standard_error", 0)
    return max(epoch for epoch, score in enumerate(scores, 1) if score >= enough)
