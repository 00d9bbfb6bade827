"""The runs that follow a search, and which of their networks are tested.

A `final` run retrains the winner on a fresh seed. A `check` does so without a part of the training examples, and is
scored on that part. A `retest` gives the winning trial's own network the test data, where retraining fell short of it.
"""

import math
from typing import TYPE_CHECKING

from study.config.plan import Pair
from study.record.runs import Purpose, Run, signed_score
from study.search.selection import negligible
from trainables.targets.metrics import METRICS

if TYPE_CHECKING:
    from study.record.store import Record

CHECKS = 3
CLEARLY = 2  # standard errors


def checks(folded: bool, models: int, format1: bool) -> int:
    """Under cross-validation final runs train on the validation examples, so models need other runs to be ranked by."""
    return CHECKS if folded and models > 1 and not format1 else 0


def planned(record: "Record", search: Pair) -> list[tuple[Purpose, int]]:
    """The purpose and number of each run that every winner of this search gets."""
    manifest, task = record.manifest, record.manifest.tasks[search.task]
    counts: dict[Purpose, int] = {
        "final": manifest.budget.seeds,
        "check": checks(bool(task.folds), len(manifest.models_of(search.task)), task.target.format1),
    }
    return [(purpose, number) for purpose, count in counts.items() for number in range(count)]


def missing(record: "Record", search: Pair) -> list[tuple[Purpose, int]]:
    """The runs that the winner still lacks; none if the search has no winner."""
    if not record.winner(search):
        return []
    wanted = planned(record, search)
    if _fell_short(record, search):
        wanted.append(("retest", 0))
    done = {(run.purpose, run.repeat) for run in record.after_search(search)}
    return [entry for entry in wanted if entry not in done]


def is_finished(record: "Record", search: Pair) -> bool:
    return bool(record.closure(search)) and not missing(record, search)


def tested(record: "Record", search: Pair) -> list[Run]:
    """The runs behind a finished search's test score. They are the final runs, since a retest is a selected network.

    Only where retraining lost most of what the trial had learned would their score say nothing of the exported model.
    """
    finals, retest = record.after_search(search, "final"), complete(record.after_search(search, "retest"))
    if not retest:
        return finals
    rival = best(finals, record.manifest.metric(search.task))
    if rival is None:
        return retest
    constant = float(record.reference(search.task)["constant_on_validation"][search.fold or 0])
    assert rival.outcome.kept_score is not None and retest[0].outcome.kept_score is not None
    sign = METRICS[record.manifest.metric(search.task)].sign
    halfway = (constant + retest[0].outcome.kept_score) / 2
    return retest if sign * rival.outcome.kept_score < sign * halfway else finals


def exported(record: "Record", search: Pair) -> Run | None:
    """The retest if there was need of one, and otherwise the best final run."""
    metric = record.manifest.metric(search.task)
    return best(record.after_search(search, "retest"), metric) or best(record.after_search(search, "final"), metric)


def complete(runs: list[Run]) -> list[Run]:
    return [run for run in runs if run.outcome.state == "complete"]


def best(runs: list[Run], metric: str) -> Run | None:
    """The complete run that did best on the validation examples, and of equals the first."""

    def rank_key(run: Run) -> float:
        known = (run.outcome.kept_score, run.outcome.val_score, 0)  # format 1 has only the second, or neither
        return METRICS[metric].sign * next(score for score in known if score is not None)

    return max(complete(runs), key=rank_key, default=None)


def _fell_short(record: "Record", search: Pair) -> bool:
    """Whether even the best final run is clearly worse on the validation examples than the trial that it repeats.

    One bad seed among good ones is no such case: it counts in the mean, and the model is exported from another.
    """
    winner, finals = record.winner(search), record.after_search(search, "final")
    target = record.manifest.tasks[search.task].target
    assert winner
    if target.format1 or winner.outcome.state != "complete" or len(finals) < record.manifest.budget.seeds:
        return False
    rival = best(finals, target.metric)
    if rival is None:
        return True
    assert rival.outcome.kept_score is not None
    score = signed_score(winner, target.metric)
    noise = CLEARLY * math.hypot(winner.outcome.metrics["standard_error"], rival.outcome.val_error)
    return score - METRICS[target.metric].sign * rival.outcome.kept_score > max(noise, negligible(target.metric, score))
