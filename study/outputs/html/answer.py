"""A task's answer in plain words."""

from collections import Counter
from dataclasses import dataclass

from study.analysis import intervals, verdicts
from study.analysis.intervals import Interval
from study.analysis.recommendation import merit
from study.analysis.summary import Summary
from study.outputs.html.formats import count, difference, listed, score, settings
from study.outputs.html.task_data import TaskData
from trainables.learners import BASELINES
from trainables.targets import Survival, Target

_HEADLINES = {
    verdicts.LEARNED: "Use {}",
    verdicts.WITHIN_NOISE: "Unclear whether the chosen model, {}, learned anything: its lead is within noise",
    verdicts.ONLY_SIZE: "The chosen model, {}, learned only set size",
    verdicts.BELOW_SIZE: "The chosen model, {}, does worse than set sizes alone",
    verdicts.NOTHING: "The chosen model, {}, learned nothing",
    verdicts.TOO_FEW: "Too few examples to say whether the chosen model, {}, learned anything",
}
_OF_OTHERS = {
    verdicts.ONLY_SIZE: "did no clearly better than set sizes alone",
    verdicts.BELOW_SIZE: "did worse than set sizes alone",
    verdicts.NOTHING: "did no better than a constant",
}
_TONES = {verdicts.LEARNED: "good", verdicts.WITHIN_NOISE: "open", verdicts.TOO_FEW: "open"}


@dataclass(frozen=True)
class Answer:
    headline: str
    sentences: list[str]
    tone: str  # good, bad or open


def answer(data: TaskData) -> Answer:
    waiting = data.analysis.waiting
    failed = [model for model in data.summaries if model not in data.tested]
    closing = [f"There is no result for {listed(failed)}; the failed runs are listed below."] if failed else []
    if not data.tested:
        closing += [f"Not finished yet: {listed(waiting)}."] if waiting else []
        return Answer("No model is finished yet" if waiting or not failed else "Every model failed", closing, "open")

    rows = {model: data.summaries[model] for model in data.tested}
    (name, row), *others = rows.items()
    folds = data.entry.folds
    chosen, cost = "Chosen on validation", f"One prediction costs {count(row.numbers['cost'])} multiply-adds"
    if row.settings:
        chosen += f", with {', '.join(settings(row.settings))}"
        chosen += " (a bar separates the folds' choices)" if " | " in chosen else ""
    if folds:
        cost += f" in each of the {folds} fitted models that the exported one averages"
    sentences = [
        f"{chosen}.",
        _score(data, name, row),
        f"{cost}. {_order(row, data.target)}",
        *_rivals(data, row, dict(others)),
    ]
    sentences += [f"{name}: {note}" for note in row.notes.values()]
    sentences += [*row.caveats, *closing]
    if waiting:
        return Answer(
            f"No verdict yet: {name} leads among {len(rows)} of {len(rows) + len(waiting)} models", sentences, "open"
        )
    return Answer(_HEADLINES[row.verdict].format(name), sentences, _TONES.get(row.verdict, "bad"))


def _score(data: TaskData, name: str, row: Summary) -> str:
    def with_interval(found: Interval) -> str:
        value, low, high = (score(number, data) for number in found)
        return f"{value} (95% interval {low} to {high})"

    constant, size = (score(row.numbers[baseline], data) for baseline in BASELINES)
    text = f"Its test {data.metric} is {with_interval(row.interval('test'))}."
    if data.entry.folds and len(data.tested) > 1:
        chosen = listed([f"{model} in {times}" for model, times in Counter(data.analysis.choices).most_common()])
        text = (
            f"The test {data.metric} of the whole procedure is {with_interval(row.interval('nested'))}; this is "
            f"the figure to quote. In it each fold chose its own model: {chosen}."
        )
        if set(data.analysis.choices) != {name}:
            text += f" {name} alone has {with_interval(row.interval('test'))}."
    return f"{text} A constant gets {constant}, and set sizes alone {size}."


def _rivals(data: TaskData, row: Summary, others: dict[str, Summary]) -> list[str]:
    if row.verdict == verdicts.TOO_FEW:
        return []
    sentences = []
    differences = {model: other.interval("recommended_difference") for model, other in others.items()}
    sides = {model: intervals.side(data.metric, found) for model, found in differences.items()}
    if tied := [model for model in others if sides[model] == 0]:
        rivals = "any other model" if len(tied) == len(others) > 2 else listed(tied)
        sentences.append(
            f"A paired test cannot tell it apart from {rivals}. That test compares example by example, so a small "
            "steady gap can be clear while a larger, erratic one is not."
        )
    if ahead := [f"{model} ({difference(differences[model], data)})" for model in others if sides[model] > 0]:
        sentences.append(f"On the test data, which never steers the choice, {listed(ahead)} did clearly better.")
    if others and not (tied or ahead):
        sentences.append("It is clearly better than every other model.")
    merits = {r.pair.model: merit(data.metric, r.candidate) for r in (row, *others.values()) if r.candidate}
    rivals_by_merit = (model for model, other in others.items() if other.candidate and not other.candidate.one_member)
    if passed := [model for model in rivals_by_merit if merits[model] > merits[row.pair.model]]:
        reason = "was practically equal on validation, and costs more or depends on order"
        sentences.append(f"{passed[0]} {reason}.")
    learned = [model for model, other in others.items() if other.verdict == verdicts.LEARNED]
    if learned and row.verdict != verdicts.LEARNED:
        sentences.append(f"{listed(learned)} did clearly better than both baselines.")
    for kind, words in _OF_OTHERS.items():
        if models := [model for model, other in others.items() if other.verdict == kind]:
            sentences.append(f"{listed(models)} {words}.")
    return sentences


def _order(row: Summary, target: Target) -> str:
    numbers, samples = row.numbers, row.settings.get("mc_samples", 1)
    if "permutation_variance" not in numbers:
        return ""
    if not numbers["permutation_variance"]:
        return "Its answer does not depend on order."
    moved = "the class probabilities of one pass" if target.has_logits and target.discrete else "one pass"
    spread = numbers["permutation_variance"] ** 0.5
    text = f"Order moves {moved} by {_share(spread)} of the target's standard deviation"
    if isinstance(target, Survival):  # A small change of the log hazard is that share of the hazard.
        text = f"Order moves the hazard of one pass by about {_share(spread)}"
    if "flip_share" in numbers:
        text += f" and changes the answer for {_share(numbers['flip_share'])} of examples"
    if samples != 1:
        text += f"; the mean of {samples} passes moves by {_share(numbers['permutation_variance_averaged'] ** 0.5)}"
    return f"{text}."


def _share(value: float) -> str:
    return "under 0.1%" if 0 < value < 0.001 else f"{value:.1%}"
