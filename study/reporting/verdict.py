"""A task's answer in plain words."""

import math
from dataclasses import dataclass

from study.comparison import LEVEL, interval, p_value
from study.reporting.evidence import Evidence, Tested
from study.reporting.formats import count, score, settings
from study.summary import BASELINES, Summary


@dataclass(frozen=True)
class Verdict:
    headline: str
    sentences: list[str]
    tone: str  # good, bad or open
    tied: list[str]  # the models that cannot be told apart from the first


def bounds(evidence: Evidence, tested: Tested) -> tuple[float, float]:
    """The test score's 95% interval, within what the metric can be."""
    mean, half = float(tested.values.mean()), interval(tested.values)
    least, most = -1 if evidence.metric == "correlation" else 0, 1 if evidence.sign > 0 else math.inf
    return max(mean - half, least), min(mean + half, most)


def verdict(evidence: Evidence) -> Verdict:
    waiting = [model for model in evidence.trials if model not in evidence.summaries]
    failed = [model for model in evidence.summaries if model not in evidence.tested]
    closing = [f"{_listed(failed)} failed in every run; the causes are listed below."] * bool(failed)
    closing += [f"Not finished yet: {_listed(waiting)}."] * bool(waiting)
    if not evidence.tested:
        return Verdict("No model is finished yet" if waiting else "Every model failed", closing, "open", [])

    (name, best), *others = evidence.tested.items()
    row, numbers, (low, high) = best.summary, best.summary.numbers, bounds(evidence, best)
    tied = [model for model, other in others if p_value(best.values, other.values) >= LEVEL]
    ahead = [m for m, o in others if m not in tied and evidence.sign * (o.values.mean() - best.values.mean()) > 0]
    mean, constant, size = (score(numbers[name], evidence) for name in ("test_mean", *BASELINES))
    folds, order = evidence.outline.folds, _order(row, bool(evidence.outline.target.classes))
    sentences = [
        f"Chosen on validation, with {', '.join(settings(row.winner))}"
        f"{' (in the best fold; each chose its own)' * bool(folds)}.",
        f"Its test {evidence.metric} is {mean} (95% interval {score(low, evidence)} to {score(high, evidence)}). "
        f"A constant gets {constant}, and set sizes alone {size}.",
        f"One prediction costs {count(numbers['cost'])} multiply-adds"
        f"{f' in each of the {folds} networks that the exported model averages' * bool(folds)}. {order}",
    ]
    if tied:
        cheapest = min(tied, key=lambda model: evidence.summaries[model].numbers["cost"])
        ratio = numbers["cost"] / max(evidence.summaries[cheapest].numbers["cost"], 1)
        saving = f" It costs {ratio:.3g} times as much as {cheapest}, which may then be enough." * (ratio >= 1.5)
        rivals = "any other model" if len(tied) == len(others) > 2 else _listed(tied)
        sentences.append(f"It cannot be told apart from {rivals}.{saving}")
    elif others and not ahead:
        sentences.append("It is clearly better than every other model.")
    if ahead:
        sentences.append(f"On the test data {_listed(ahead)} did clearly better, so validation is a weak guide here.")
    for kind, words in (("only set size", "learned nothing beyond set size"), ("learned nothing", "learned nothing")):
        if models := [model for model, other in others if other.summary.verdict == kind]:
            sentences.append(f"{_listed(models)} {words}.")
    headline = {
        "learned": f"Use {name}",
        "within noise": f"Unclear whether the best model, {name}, learned anything: its lead is within noise",
        "only set size": f"The best model, {name}, learned only set size",
        "learned nothing": f"The best model, {name}, learned nothing",
    }[row.verdict]
    tone = {"learned": "good", "within noise": "open"}.get(row.verdict, "bad")
    return Verdict(headline + " (so far)" * bool(waiting), sentences + closing, tone, tied)


def _order(row: Summary, classes: bool) -> str:
    numbers, samples = row.numbers, row.winner.settings["mc_samples"] if row.winner else 1
    if "permutation_variance" not in numbers:
        return ""
    if not numbers["permutation_variance"]:
        return "Its answer does not depend on order."
    moved = "the class probabilities of one pass" if classes else "one pass"
    text = f"Order moves {moved} by {_share(numbers['permutation_variance'] ** 0.5)} of the target's standard deviation"
    if "flip_share" in numbers:
        text += f" and changes the answer for {_share(numbers['flip_share'])} of examples"
    averaged = _share(numbers["permutation_variance_averaged"] ** 0.5)
    return text + (f"; the mean of {samples} passes moves by {averaged}." if samples > 1 else ".")


def _share(value: float) -> str:
    return "under 0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
