"""A task's results: a summary of each finished model, the recommended one, and the score of the whole procedure."""

import statistics
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from study.analysis import intervals, recommendation, verdicts
from study.analysis.collection import Fold, Table
from study.analysis.estimates import Estimate, estimate, exact
from study.analysis.intervals import Interval
from study.analysis.predictions import BASELINES, joined
from study.config.plan import Pair
from study.record.runs import Run, signed_score
from study.search import retraining
from trainables.learners.bundle import Candidate
from trainables.targets.metrics import METRICS, Scores
from trainables.tasks import ANSWER_FEATURES

if TYPE_CHECKING:
    from study.record.store import Record


@dataclass(frozen=True)
class Summary:
    pair: Pair
    metric: str
    trials: int  # in all folds
    winner: Run | None  # under cross-validation, of the fold whose winner did best on validation
    verdict: str
    numbers: Scores  # under the names of summary.csv
    runs: tuple[Run, ...]  # all that followed its searches
    exported: tuple[Run, ...] = ()  # one for each fold; none if it failed
    candidate: Candidate | None = None
    recommended: bool = False
    notes: dict[str, str] = field(default_factory=dict)  # sentences that a reader of its numbers needs, by topic

    def interval(self, name: str) -> Interval:
        """The numbers NAME, NAME_low and NAME_high. For `test` and `nested`, the first is NAME_mean."""
        value = self.numbers[name] if name in self.numbers else self.numbers[f"{name}_mean"]
        return Interval(value, self.numbers[f"{name}_low"], self.numbers[f"{name}_high"])


def analyse(record: "Record") -> list["Analysis"]:
    """Of each task that some model can take. An analysis works out only what it is asked for."""
    return [Analysis(record, task) for task in dict.fromkeys(pair.task for pair in record.manifest.spaces)]


class Analysis:
    def __init__(self, record: "Record", task: str) -> None:
        self.record, self.task, self.table = record, task, Table(record, task)
        self.metric = self.table.target.metric

    @cached_property
    def summaries(self) -> list[Summary]:
        """Of the finished models: the recommended one, the others from best to worst, and last those that failed."""
        failed = [model for model in self.table.finished if model not in self.ranking]
        return list(map(self._summary, self.ranking + failed))

    @cached_property
    def ranking(self) -> list[str]:
        return recommendation.ranked(self.metric, self._candidates)

    @cached_property
    def choices(self) -> list[str]:
        """The model that each fold recommends by itself, from the examples that it does not test."""
        folds = self.table.folds
        return [
            recommendation.ranked(self.metric, {model: folds[model][number].candidate for model in folds})[0]
            for number in range(len(self.table.examples.parts))
        ]

    @cached_property
    def caveats(self) -> list[str]:
        """What holds for every model's numbers, in sentences."""
        if not self.ranking:
            return []
        examples, said = self.table.examples, []
        if shortage := verdicts.shortage(examples):
            said.append(f"The data cannot support a verdict, and the intervals are rough: {shortage}.")
        elif rare := verdicts.rare_classes(examples):
            said.append(f"AUROC and the other scores by class rest on too little: {rare}.")
        if self.metric == "average_precision" and len(examples.classes) == 2:
            said.append(f'The positive class of average_precision is the second, "{examples.classes[1]}".')
        if self.record.manifest.budget.seeds == 1 and len(self.ranking) > 1:
            said.append("With one seed, the intervals cannot show how much another training would differ.")
        if not self.table.baselines:
            said.append(
                "This folder has format 1, which kept no groups and no baseline predictions. So the intervals take "
                "every example as independent and the baselines as exact, until study.launch adds both from the data."
            )
        if self.table.target.format1 and len(self.ranking) > 1:
            said.append("The study began in format 1, so models are ranked by their winning trials' validation scores.")
        return said

    @cached_property
    def _candidates(self) -> dict[str, Candidate]:
        """Means over the folds. Their examples overlap, so the mean is taken to be no surer than one fold's score."""
        found = {}
        for model, folds in self.table.folds.items():
            scores, costs, errors, invariant = zip(*(astuple(fold.candidate) for fold in folds), strict=True)
            cost = statistics.fmean(costs, self.table.examples.shares.tolist())
            found[model] = Candidate(statistics.fmean(scores), cost, statistics.fmean(errors), all(invariant))
        return found

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        return {model: estimate(self.table.examples, rows) for model, rows in self.table.models.items()}

    @cached_property
    def _baselines(self) -> list[Estimate]:
        table = self.table
        if table.baselines:
            return [estimate(table.examples, table.baselines[name]) for name in BASELINES]
        return [exact(table.examples, float(table.reference[name])) for name in BASELINES]

    def _summary(self, model: str) -> Summary:
        record, searches = self.record, self.table.searches(model)
        winners = [run for search in searches if (run := record.winner(search))]
        best = max(winners, key=lambda run: signed_score(run, self.metric), default=None)
        search = (Pair(self.task, model), self.metric, sum(len(record.trials[search]) for search in searches), best)
        runs = tuple(run for search in searches for run in record.after_search(search))
        numbers = {name: float(self.table.reference[name]) for name in BASELINES}
        if model not in self.ranking:
            return Summary(*search, verdicts.FAILED, numbers, runs)

        folds, models = self.table.folds[model], len(record.manifest.models_of(self.task))
        constant, size = self._baselines
        judged = verdicts.judge(self.table.examples, self._estimates[model], constant, size, models)
        failed = {run.repeat for run in runs if run.purpose == "final" and run.outcome.state != "complete"}
        numbers |= _measurements(folds) | self._scores(model) | self._against_the_others(model)
        numbers |= _named("constant_difference", judged.over_constant) | _named("size_difference", judged.over_size)
        numbers |= {"val_score": statistics.fmean(run.outcome.val_score or 0 for run in winners)}
        numbers |= {"selection_score": self._candidates[model].score, "failed_seeds": len(failed)}
        return Summary(
            *(*search, judged.verdict, numbers, runs),
            exported=tuple(fold.exported for fold in folds),
            candidate=self._candidates[model],
            recommended=model == self.ranking[0],
            notes=self._notes(folds, len(failed), numbers["exported_score"]),
        )

    def _scores(self, model: str) -> Scores:
        examples, found = self.table.examples, self._estimates[model]
        exported = joined([fold.of_exported for fold in self.table.folds[model]])
        _, low, high = intervals.of_score(examples, found)
        numbers = examples.scores(self.table.models[model]) | {
            "test_mean": found.score,
            "test_low": low,
            "test_high": high,
        }
        numbers |= {"standard_error": intervals.standard_error(examples, found), "examples": len(examples.targets)}
        numbers |= {"exported_score": float(examples.values(exported).mean()), "seeds": len(found.by_seed)}
        if len(found.by_seed) > 1:
            numbers["test_std"] = statistics.stdev(found.by_seed.tolist())
        return numbers

    def _against_the_others(self, model: str) -> Scores:
        """For the recommended model the whole procedure's score, and for any other its difference from that one."""
        examples, first = self.table.examples, self.ranking[0]
        if model == first:
            chosen = joined([self.table.folds[name][number].predicted for number, name in enumerate(self.choices)])
            mean, low, high = intervals.of_score(examples, estimate(examples, chosen))
            return {"nested_mean": mean, "nested_low": low, "nested_high": high}
        # Under cross-validation the recommendation has seen tested targets, so it could have been any of the models.
        count = len(self.ranking)
        comparisons = count * (count - 1) // 2 if len(examples.parts) > 1 else count - 1
        found = intervals.of_difference(examples, self._estimates[model], self._estimates[first], comparisons, True)
        return _named("recommended_difference", found)

    def _notes(self, folds: list[Fold], failed: int, exported: float) -> dict[str, str]:
        said: dict[str, str] = {}
        replaced = sum(fold.tested[0].purpose == "retest" for fold in folds)
        retested = sum(fold.exported.purpose == "retest" for fold in folds) - replaced

        def where(count: int) -> str:
            return f" in {count} of {len(folds)} folds" if len(folds) > 1 else ""

        if failed:
            seeds = self.record.manifest.budget.seeds
            counted = "" if replaced == len(folds) else "; such a run counts with the constant's predictions"
            said["failed"] = f"Retraining diverged or failed on {failed} of {seeds} seeds{counted}."
        if replaced:
            said["replaced"] = (
                f"Retraining lost most of what the winning trial had learned{where(replaced)}, so that trial's own "
                "network was tested and exported in its place. Training it again may not give the same score."
            )
        if retested:
            said["retested"] = (
                f"Every retrained network was clearly worse on validation than the winning trial{where(retested)}, so "
                f"that trial's own network was tested and exported. The exported model has {exported:.4g} on test data."
            )
        checks = [run for fold in folds for run in self.record.after_search(fold.winner.pair, "check")]
        if lost := len(checks) - len(retraining.complete(checks)):
            said["checks"] = f"{lost} of its {len(checks)} checks diverged or failed, and rank it as a constant would."
        feature = ANSWER_FEATURES.get(self.record.manifest.tasks[self.task].options["task"], "")
        if any(fold.winner.params.get(feature) for fold in folds):
            said["aided"] = f"It was given {feature}, a feature that contains this task's answer."
        return said


def _named(name: str, interval: Interval) -> Scores:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _measurements(folds: list[Fold]) -> Scores:
    """What the networks measured of themselves, such as cost and order sensitivity. Folds count by their examples."""
    measured = []
    for runs in (retraining.complete(fold.tested) for fold in folds):
        measured += [(run.outcome.metrics, run.outcome.metrics["examples"] / len(runs)) for run in runs]
    means = {}
    for name in dict.fromkeys(name for metrics, _ in measured for name in metrics if name not in METRICS):
        values, weights = zip(
            *((metrics[name], weight) for metrics, weight in measured if name in metrics), strict=True
        )
        means[name] = statistics.fmean(values, weights)
    return means
