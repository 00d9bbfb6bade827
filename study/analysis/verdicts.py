"""Give a model a verdict by comparing it with the constant and set-size baselines, if there is enough test data."""

from dataclasses import dataclass

import numpy as np

from study.analysis import intervals
from study.analysis.estimates import Estimate
from study.analysis.intervals import Interval
from study.analysis.predictions import Examples
from trainables.data import LEAST_OF_A_CLASS
from trainables.targets.metrics import METRICS

LEAST_UNITS = 8
LEARNED, ONLY_SIZE, BELOW_SIZE = "learned", "only set size", "below set size"
WITHIN_NOISE, NOTHING, TOO_FEW, FAILED = "within noise", "learned nothing", "too few examples", "failed"


@dataclass(frozen=True)
class Judgement:
    verdict: str
    over_constant: Interval  # the model's score minus the baseline's
    over_size: Interval


def judge(examples: Examples, model: Estimate, constant: Estimate, size: Estimate, models: int) -> Judgement:
    """Return the model's verdict and its differences from the two baselines.

    The intervals are widened for the task's number of `models`, so a verdict holds whichever model is singled out.
    """
    size_over_constant = intervals.of_difference(examples, size, constant)
    luck = METRICS[examples.metric].sign * (examples.best_constant_score - constant.score)
    over_constant = intervals.of_lead(examples, model, constant, models, max(0.0, luck))
    compare = intervals.of_difference if intervals.side(examples.metric, size_over_constant) > 0 else intervals.of_lead
    over_size = compare(examples, model, size, models)
    verdict = TOO_FEW if shortage(examples) else _verdict(examples.metric, over_constant, over_size, size_over_constant)
    return Judgement(verdict, over_constant, over_size)


def _verdict(metric: str, over_constant: Interval, over_size: Interval, size_over_constant: Interval) -> str:
    sign = METRICS[metric].sign
    if sign * over_constant.value <= intervals.NEGLIGIBLE:
        return NOTHING
    if intervals.side(metric, over_size) < 0:
        return BELOW_SIZE
    if intervals.side(metric, over_constant) <= 0:
        return WITHIN_NOISE
    if intervals.side(metric, over_size) > 0:
        return LEARNED
    # An unproven lead over the size baseline may still be large, so ONLY_SIZE also needs its upper bound to be small.
    most_beyond_size = max(sign * over_size.low, sign * over_size.high)
    if intervals.side(metric, size_over_constant) > 0 and most_beyond_size < sign * size_over_constant.value / 2:
        return ONLY_SIZE
    return WITHIN_NOISE


def shortage(examples: Examples) -> str:
    """Return why there are too few test examples for a verdict, or "" if there are enough."""
    if examples.by_target:
        found = [shortage(one.examples) for one in examples.by_target]
        return f"for {examples.by_target[0].name}, {found[0]}, and no other target has enough" if all(found) else ""
    units = examples.units.max() + 1
    if units < LEAST_UNITS:
        return f"only {_count_phrase(examples, units)} tested, and a verdict needs {LEAST_UNITS}"
    if METRICS[examples.metric].by_class and (rare := rare_classes(examples)):
        return f"{rare}, and a verdict on {examples.metric} needs {LEAST_OF_A_CLASS} of each class"
    if examples.metric == "c_index" and (events := len(set(examples.units[examples.targets > 0]))) < LEAST_OF_A_CLASS:
        return f"only {_count_phrase(examples, events)} tested with an event, and a verdict needs {LEAST_OF_A_CLASS}"
    values, counts = np.unique(examples.targets, return_counts=True)
    others = len(np.unique(examples.units[examples.targets != values[counts.argmax()]]))
    if others < LEAST_OF_A_CLASS:
        tested = f"only {_count_phrase(examples, others)} tested with another target than the commonest"
        return f"{tested}, and a verdict needs {LEAST_OF_A_CLASS}"
    return ""


def rare_classes(examples: Examples) -> str:
    """Return a phrase that names the classes with too few test examples to judge, or "" if there are none."""
    if examples.by_target:
        return "; ".join(f"for {o.name}, {found}" for o in examples.by_target if (found := rare_classes(o.examples)))
    if not examples.classes:
        return ""
    units = examples.units_per_label(examples.targets.astype(int))
    rare = np.flatnonzero((units > 0) & (units < LEAST_OF_A_CLASS))
    named = [f'only {_count_phrase(examples, units[i])} tested of class "{examples.classes[i]}"' for i in rare[:3]]
    return ", ".join(named) + (f", and as few of {len(rare) - 3} more classes" if len(rare) > 3 else "")


def _count_phrase(examples: Examples, count: int) -> str:
    """Return a phrase such as "1 example is" or "3 groups are"."""
    noun = "group" if examples.units.max() + 1 < len(examples.units) else "example"
    return f"1 {noun} is" if count == 1 else f"{count} {noun}s are"
