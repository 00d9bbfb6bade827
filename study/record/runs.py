"""A run is one training in a study: a search trial, or one of the runs that the winning trial gets after the search."""

from dataclasses import dataclass, field
from typing import Literal

from study.config.plan import Pair
from trainables.learners.training import Outcome, Params
from trainables.targets.metrics import METRICS, epoch_key

Purpose = Literal["final", "retest"]  # study.search.retraining explains them.
Origin = Literal["default", "random", "tpe"]  # how a trial got its hyperparameters
MemberKeys = dict[str, list[str]]  # For each model in an ensemble, these are the names of its runs, one for each seed.


@dataclass
class Run:
    pair: Pair  # with its fold
    trial: int  # A run after the search has the number of the winning trial.
    params: Params  # those that the search chose
    seed: int
    repeat: int | None = None  # its number among the winner's runs of this purpose; None for a search trial
    started: float = 0.0  # seconds since 1970
    versions: dict[str, str] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)
    purpose: Purpose = "final"  # of a run after the search
    members: MemberKeys = field(default_factory=dict)  # of an ensemble
    implied: Params = field(default_factory=dict)  # neutral values of hyperparameters that cannot matter in this run
    origin: Origin | None = None  # of a search trial; an ensemble's have none, and format 1 kept none

    @property
    def settings(self) -> Params:
        """All hyperparameters of its pair's space."""
        return self.params | self.implied

    @property
    def is_trial(self) -> bool:
        return self.repeat is None

    @property
    def kind(self) -> str:
        return "trial" if self.is_trial else self.purpose

    @property
    def is_tested(self) -> bool:
        return self.kind in ("final", "retest")

    @property
    def finished(self) -> bool:
        return self.outcome.state != "running"

    @property
    def name(self) -> str:
        name = f"{self.pair} trial {self.trial}"
        return name if self.is_trial else f"{name} {self.purpose} {self.repeat}"


@dataclass(frozen=True)
class FinishedSearch:
    """A search with all the runs that followed it. A pair's result has one for each fold."""

    trials: int
    winner: Run | None  # None if every trial failed
    runs: list[Run]

    def with_purpose(self, purpose: Purpose) -> list[Run]:
        return [run for run in self.runs if run.purpose == purpose]


def signed_score(run: Run, metric: str) -> float:
    """Return the validation score, with higher being better."""
    assert run.outcome.val_score is not None
    return METRICS[metric].sign * run.outcome.val_score


def merit(run: Run, metric: str) -> float:
    """Return what a search goes by, with higher being better: the out-of-fold loss if there is one, or the score."""
    loss = run.outcome.selection_loss
    return signed_score(run, metric) if loss is None else -loss


def kept_epoch(run: Run, metric: str, *, by_loss: bool) -> int:
    """Return the place in the curve of the epoch whose weights the run kept."""
    sign = METRICS[metric].sign
    keys = [epoch_key(sign * epoch[f"val_{metric}"], epoch["val_loss"], by_loss) for epoch in run.outcome.curve]
    return keys.index(max(keys))


def complete(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.outcome.state == "complete"]


def best_on_validation(runs: list[Run], metric: str) -> Run | None:
    """Return the complete run whose kept model did best on the validation examples. Of equals, it is the first."""

    def rank_key(run: Run) -> float:
        if run.outcome.selection_loss is not None:
            return -run.outcome.selection_loss
        known = (run.outcome.kept_score, run.outcome.val_score, 0)  # Format 1 has only the second, or neither.
        return METRICS[metric].sign * next(score for score in known if score is not None)

    return max(complete(runs), key=rank_key, default=None)
