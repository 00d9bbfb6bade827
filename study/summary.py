"""A pair's result: its winner's final runs, beside the baselines."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from study.comparison import margin
from study.plan import Pair
from study.runs import Run, signed_score
from trainables.baselines import baselines
from trainables.data import Dataset
from trainables.files import Arrays
from trainables.metrics import METRICS, Scores

if TYPE_CHECKING:
    from study.record import Record

ROUNDING = 1e-12  # by which a mean over seeds may differ from an equal baseline
BASELINES = ("constant_baseline", "size_baseline")


@dataclass(frozen=True)
class Summary:
    pair: Pair
    metric: str
    trials: int  # in all folds
    winner: Run | None  # under cross-validation, of the fold whose winner did best on validation
    verdict: str
    numbers: Scores = field(default_factory=dict)  # baselines, and means over the final runs
    seeds: tuple[tuple[Run, ...], ...] = ()  # for each seed that is complete in all folds, its run in each


def reference(data: Dataset) -> Arrays:
    """Both baselines, and the test examples' targets and sizes, fold after fold."""
    test = np.concatenate([fold.test for fold in data.folds] or [data.test])
    scores = {name: np.array(value) for name, value in baselines(data).items()}
    return {"targets": data.targets[test], "sizes": data.sets.elements()[test], **scores}


def summaries(record: "Record") -> list[Summary]:
    """Of the pairs that are finished."""
    return [found for pair in record.outline.spaces if (found := summary(record, pair))]


def summary(record: "Record", pair: Pair) -> Summary | None:
    """None until the pair's last run has finished."""
    searches, seeds = record.outline.searches(pair), record.outline.budget.seeds
    for search in searches:
        if not record.closure(search) or (record.winner(search) and len(record.winners_finals(search)) < seeds):
            return None
    floors = {name: float(record.reference(pair.task)[name]) for name in BASELINES}
    winners, finals = list(map(record.winner, searches)), list(map(record.winners_finals, searches))
    trials = sum(len(record.trials[search]) for search in searches)
    return summarise(pair.whole, record.outline.metric(pair.task), trials, winners, finals, floors)


def summarise(
    pair: Pair, metric: str, trials: int, winners: list[Run | None], finals: list[list[Run]], floors: Scores
) -> Summary:
    """From each fold's winner and final runs."""
    found = [run for run in winners if run]
    best = max(found, key=lambda run: signed_score(run, metric), default=None)
    seeds = tuple(runs for runs in zip(*finals, strict=False) if all(r.outcome.state == "complete" for r in runs))
    if not seeds:
        return Summary(pair, metric, trials, best, "failed", floors)
    each = [_over_folds([run.outcome.metrics for run in runs]) for runs in seeds]
    names = dict.fromkeys(name for metrics in each for name in metrics)
    numbers = floors | {name: statistics.fmean(metrics[name] for metrics in each if name in metrics) for name in names}
    validation = METRICS[metric].sign * statistics.fmean(signed_score(run, metric) for run in found)
    numbers |= {"test_mean": numbers[metric], "val_score": validation, "seeds": len(seeds)}
    if len(seeds) > 1:
        numbers["test_std"] = statistics.stdev(metrics[metric] for metrics in each)
    return Summary(pair, metric, trials, best, _verdict(metric, numbers), numbers, seeds)


def standing(metric: str, val_score: float, cost: float) -> tuple[float, float]:
    """The key that puts a task's models in order: the best on validation first, and of equals the cheapest."""
    return -METRICS[metric].sign * val_score, cost


def ranked(rows: Iterable[Summary]) -> list[Summary]:
    def key(row: Summary) -> tuple[float, float]:
        return standing(row.metric, row.numbers["val_score"], row.numbers["cost"]) if row.seeds else (math.inf, 0)

    return sorted(rows, key=key)


def _over_folds(folds: list[Scores]) -> Scores:
    """Each fold counts by its test examples."""
    pooled = {}
    for name in dict.fromkeys(name for metrics in folds for name in metrics):
        values, weights = zip(*((m[name], m["examples"]) for m in folds if name in m), strict=True)
        pooled[name] = statistics.fmean(values, weights)
    examples = sum(metrics["examples"] for metrics in folds)
    error = math.hypot(*(metrics["standard_error"] * metrics["examples"] for metrics in folds)) / examples
    return pooled | {"examples": examples, "standard_error": error}


def _verdict(metric: str, numbers: Scores) -> str:
    over_constant, over_size = (METRICS[metric].sign * (numbers["test_mean"] - numbers[name]) for name in BASELINES)
    seeds = (numbers.get("test_std", 0) / math.sqrt(numbers["seeds"]), numbers["seeds"])
    clear = max(margin([(numbers["standard_error"], numbers["examples"]), seeds]), ROUNDING)
    if min(over_constant, over_size) > clear:
        return "learned"
    if min(over_constant, over_constant - over_size) > clear:
        return "only set size"
    return "within noise" if min(over_constant, over_size) > ROUNDING else "learned nothing"
