"""A run is one training in a study: a search trial, or one of the runs that its winner gets after the search."""

from dataclasses import dataclass, field
from typing import Literal

from study.config.plan import Pair
from trainables.data import Params
from trainables.learners.training import Outcome
from trainables.targets.metrics import METRICS

Purpose = Literal["final", "check", "retest"]  # study.retraining explains them


@dataclass
class Run:
    pair: Pair
    trial: int  # a run after the search has the number of the winning trial
    params: Params  # those that were searched
    seed: int
    repeat: int | None = None  # its number among the winner's runs of this purpose; None for a search trial
    started: float = 0.0  # seconds since 1970
    versions: dict[str, str] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)
    purpose: Purpose = "final"  # of a run after the search

    @property
    def settings(self) -> Params:
        """Every hyperparameter: one pass is enough where mc_samples was not searched."""
        return {**self.params, "mc_samples": self.params.get("mc_samples", 1)}

    @property
    def final(self) -> bool:
        """Whether it comes after the search."""
        return self.repeat is not None

    @property
    def kind(self) -> str:
        return self.purpose if self.final else "trial"

    @property
    def meets_test_data(self) -> bool:
        return self.kind in ("final", "retest")

    @property
    def finished(self) -> bool:
        return self.outcome.state != "running"

    @property
    def name(self) -> str:
        return f"{self.pair} trial {self.trial}" + (f" {self.purpose} {self.repeat}" if self.final else "")


def signed_score(run: Run, metric: str) -> float:
    """The validation score, with higher being better."""
    assert run.outcome.val_score is not None
    return METRICS[metric].sign * run.outcome.val_score
