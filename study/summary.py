"""A pair's result: its winner's final runs, beside the baselines."""

import math
import statistics
from dataclasses import dataclass, field

from study.plan import Pair
from study.runs import Run
from trainables.metrics import METRICS, Scores

CLEAR_MARGIN = 2  # standard errors of the test score


@dataclass(frozen=True)
class Summary:
    pair: Pair
    metric: str
    trials: int
    winner: Run | None
    verdict: str
    numbers: Scores = field(default_factory=dict)  # baselines, and means over the final runs


def summarise(
    pair: Pair, metric: str, trials: int, winner: Run | None, finals: list[Run], baselines: Scores
) -> Summary:
    numbers = dict(baselines)
    complete = [run.outcome.metrics for run in finals if run.outcome.state == "complete"]
    if winner is None or not complete:
        return Summary(pair, metric, trials, winner, "failed", numbers)
    for name in dict.fromkeys(name for metrics in complete for name in metrics):
        numbers[name] = statistics.fmean(metrics[name] for metrics in complete if name in metrics)
    assert winner.outcome.val_score is not None
    numbers |= {"test_mean": numbers[metric], "val_score": winner.outcome.val_score, "seeds": len(complete)}
    if len(complete) > 1:
        numbers["test_std"] = statistics.stdev(metrics[metric] for metrics in complete)
    return Summary(pair, metric, trials, winner, _verdict(metric, numbers, baselines), numbers)


def _verdict(metric: str, numbers: Scores, baselines: Scores) -> str:
    lead = min(METRICS[metric].sign * (numbers["test_mean"] - baseline) for baseline in baselines.values())
    if lead <= 1e-12:  # a mean over seeds may differ from an equal baseline by rounding
        return "learned nothing"
    error = math.hypot(numbers["standard_error"], numbers.get("test_std", 0) / math.sqrt(numbers["seeds"]))
    return "learned" if lead > CLEAR_MARGIN * error else "within noise"
