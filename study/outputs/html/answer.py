"""A task's answer in plain words."""

from collections import Counter
from dataclasses import dataclass

from study.analysis import intervals, verdicts
from study.analysis.intervals import Interval
from study.analysis.predictions import BASELINES
from study.analysis.summary import Summary
from study.outputs.html.evidence import Evidence
from study.outputs.html.formats import count, difference, score, settings

_HEADLINES = {
    verdicts.LEARNED: "Use {}",
    verdicts.WITHIN_NOISE: "Unclear whether the best model, {}, learned anything: its lead is within noise",
    verdicts.ONLY_SIZE: "The best model, {}, learned only set size",
    verdicts.BELOW_SIZE: "The best model, {}, does worse than set sizes alone",
    verdicts.NOTHING: "The best model, {}, learned nothing",
    verdicts.TOO_FEW: "Too few examples to say whether the best model, {}, learned anything",
}
_OF_OTHERS = {
    verdicts.ONLY_SIZE: "did no clearly better than set sizes alone",
    verdicts.BELOW_SIZE: "did worse than set sizes alone",
    verdicts.NOTHING: "did no better than a constant",
}
_TONES = {verdicts.LEARNED: "good", verdicts.WITHIN_NOISE: "open", verdicts.TOO_FEW: "open"}


@dataclass(frozen=True)
class Verdict:
    headline: str
    sentences: list[str]
    tone: str  # good, bad or open


def verdict(evidence: Evidence) -> Verdict:
    waiting = [model for model in evidence.trials if model not in evidence.summaries]
    failed = [model for model in evidence.summaries if model not in evidence.tested]
    closing = [f"{_listed(failed)} failed in every run; the causes are listed below."] if failed else []
    if waiting:
        closing.append(f"Not finished yet: {_listed(waiting)}.")
    if not evidence.tested:
        return Verdict("No model is finished yet" if waiting else "Every model failed", closing, "open")

    rows = {model: evidence.summaries[model] for model in evidence.tested}
    (name, row), *others = rows.items()
    folds = evidence.manifest.folds
    sentences = [
        f"Chosen on validation, with {', '.join(settings(row.winner))}"
        f"{' (in the best fold; each chose its own)' * bool(folds)}.",
        _score(evidence, name, row),
        f"One prediction costs {count(row.numbers['cost'])} multiply-adds"
        f"{f' in each of the {folds} networks that the exported model averages' * bool(folds)}. "
        + _order(row, bool(evidence.manifest.target.classes)),
        *_rivals(evidence, row, dict(others)),
    ]
    sentences += [f"{name}: {note}" for note in row.notes.values()]
    headline = _HEADLINES[row.verdict].format(name) + (" (so far)" if waiting else "")
    return Verdict(headline, [*sentences, *evidence.analysis.caveats, *closing], _TONES.get(row.verdict, "bad"))


def _score(evidence: Evidence, name: str, row: Summary) -> str:
    def with_interval(found: Interval) -> str:
        value, low, high = (score(number, evidence) for number in found)
        return f"{value} (95% interval {low} to {high})"

    constant, size = (score(row.numbers[baseline], evidence) for baseline in BASELINES)
    said = f"Its test {evidence.metric} is {with_interval(row.interval('test'))}."
    if evidence.manifest.folds and len(evidence.tested) > 1:
        chosen = _listed([f"{model} in {times}" for model, times in Counter(evidence.analysis.choices).most_common()])
        said = (
            f"The test {evidence.metric} of the whole procedure is {with_interval(row.interval('nested'))}; this is "
            f"the figure to quote. In it each fold chose its own model: {chosen}."
        )
        if set(evidence.analysis.choices) != {name}:
            said += f" {name} alone has {with_interval(row.interval('test'))}."
    return f"{said} A constant gets {constant}, and set sizes alone {size}."


def _rivals(evidence: Evidence, row: Summary, others: dict[str, Summary]) -> list[str]:
    if row.verdict == verdicts.TOO_FEW:
        return []
    said = []
    differences = {model: other.interval("recommended_difference") for model, other in others.items()}
    sides = {model: intervals.side(evidence.metric, found) for model, found in differences.items()}
    if tied := [model for model in others if sides[model] == 0]:
        rivals = "any other model" if len(tied) == len(others) > 2 else _listed(tied)
        said.append(f"On the test data it cannot be told apart from {rivals}.")
    if ahead := [f"{model} ({difference(differences[model], evidence)})" for model in others if sides[model] > 0]:
        said.append(f"On the test data, which never steers the choice, {_listed(ahead)} did clearly better.")
    if others and not (tied or ahead):
        said.append("It is clearly better than every other model.")
    chosen_by = evidence.sign * row.numbers["selection_score"]
    if passed := [m for m, other in others.items() if evidence.sign * other.numbers["selection_score"] > chosen_by]:
        reason = "was practically equal on validation, and costs more or depends on order"
        said.append(f"{passed[0]} {reason}.")
    for kind, words in _OF_OTHERS.items():
        if models := [model for model, other in others.items() if other.verdict == kind]:
            said.append(f"{_listed(models)} {words}.")
    return said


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
