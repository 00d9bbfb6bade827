"""The runs that a search's winning trial gets.

A `final` run retrains the winner on a fresh seed, and is tested. Under inner cross-validation the first final run is
the winning trial's own model. A `retest` gives the test data to that model, if every final run fell clearly short.
"""

import math

from study.config.plan import Pair
from study.record.runs import Purpose, Run, best_on_validation, signed_score
from study.record.store import Record
from study.search.selection import negligible
from trainables.targets import Target
from trainables.targets.metrics import METRICS

CLEAR_GAP = 2  # standard errors
RunKey = tuple[Purpose, int]


def needed(record: Record, search: Pair, seeds: int) -> list[RunKey]:
    """Return the runs that the present winner needs, finished or not. There are none if the search has no winner."""
    winner = record.winner(search)
    if winner is None:
        return []
    runs: list[RunKey] = [("final", number) for number in range(seeds)]
    finals = [run for run in record.winner_runs(search) if ("final", run.repeat) in runs and run.purpose == "final"]
    if len(finals) == seeds and _fell_short(winner, finals, record.manifest.target(search.task)):
        runs.append(("retest", 0))
    return runs


def missing(record: Record, search: Pair, seeds: int) -> list[RunKey]:
    """Return the runs that the present winner still lacks."""
    done = {(run.purpose, run.repeat) for run in record.winner_runs(search)}
    return [key for key in needed(record, search, seeds) if key not in done]


def _fell_short(winner: Run, finals: list[Run], target: Target) -> bool:
    """Whether even the best final run is clearly worse on the validation examples than the trial that it repeats.

    One bad seed among good ones is no such case. It counts in the mean, and the model is exported from another seed.
    """
    if target.format1 or winner.outcome.state != "complete":
        return False
    best = best_on_validation(finals, target.metric)
    if best is None:
        return True
    assert best.outcome.kept_score is not None
    score = signed_score(winner, target.metric)
    noise = CLEAR_GAP * math.hypot(winner.outcome.metrics["standard_error"], best.outcome.val_error)
    return score - METRICS[target.metric].sign * best.outcome.kept_score > max(noise, negligible(target.metric, score))
