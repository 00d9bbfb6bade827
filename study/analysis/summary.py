"""A task's results: a summary of each finished model, the recommended one, and the score of the whole procedure."""

import statistics
from dataclasses import dataclass, field, replace
from functools import cached_property

from study.analysis import intervals, recommendation, verdicts
from study.analysis.estimates import Estimate, estimate, exact
from study.analysis.intervals import Interval
from study.analysis.prediction_table import Fold, PredictionTable
from study.analysis.predictions import joined
from study.config.plan import Pair
from study.record.runs import Run, complete
from study.record.store import Record
from trainables.learners import BASELINES
from trainables.learners.export_file import Candidate
from trainables.learners.training import Params
from trainables.targets.metrics import METRICS, Scores
from trainables.tasks import ANSWER_FEATURES


@dataclass(frozen=True)
class Summary:
    """A finished pair: one row of summary.csv."""

    pair: Pair
    metric: str
    trials: int  # in all folds
    winners: tuple[Run, ...]  # one for each fold that has one
    verdict: str
    numbers: Scores  # under the names of summary.csv
    runs: tuple[Run, ...]  # the runs after its searches
    exported: tuple[Run, ...] = ()  # one for each fold; none if it failed
    candidate: Candidate | None = None
    recommended: bool = False
    notes: dict[str, str] = field(default_factory=dict)  # sentences that a reader of its numbers needs, by topic
    caveats: tuple[str, ...] = ()  # the sentences that hold for all models of its task
    cause: str = ""  # why it has no model

    @property
    def settings(self) -> Params:
        """The winner's settings. Where the folds chose differently, a value is a text with each fold's in turn."""
        each = [run.settings for run in self.winners]
        return {name: _by_fold([settings[name] for settings in each]) for name in each[0]} if each else {}

    @property
    def remarks(self) -> list[str]:
        return [*self.notes.values(), *self.caveats]

    @property
    def trial(self) -> object:
        return _by_fold([run.trial for run in self.winners]) if self.winners else None

    def interval(self, name: str) -> Interval:
        """Return the numbers NAME, NAME_low and NAME_high. For `test` and `nested`, the first is NAME_mean."""
        value = self.numbers[name] if name in self.numbers else self.numbers[f"{name}_mean"]
        return Interval(value, self.numbers[f"{name}_low"], self.numbers[f"{name}_high"])


def analyse(record: Record) -> list["Analysis"]:
    """Return an analysis of each task that some model can take. Each works out only what it is asked for."""
    return [Analysis(record, task) for task in dict.fromkeys(pair.task for pair in record.manifest.spaces)]


class Analysis:
    def __init__(self, record: Record, task: str) -> None:
        self.record, self.task, self.table = record, task, PredictionTable(record, task)
        self.metric = self.table.target.metric

    @cached_property
    def summaries(self) -> list[Summary]:
        """The finished models: first the recommended one, then the others from best to worst, then failed ones."""
        failed = [model for model in self.table.results if model not in self.ranking]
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
    def waiting(self) -> list[str]:
        """The models that have no result yet, and that the study file still lists."""
        manifest = self.record.manifest
        listed = (model for model in manifest.models_of(self.task) if Pair(self.task, model) not in manifest.left_out)
        return [model for model in listed if model not in self.table.results]

    @cached_property
    def caveats(self) -> list[str]:
        """What holds for every model's numbers, in sentences."""
        if not self.ranking:
            return []
        examples, sentences = self.table.examples, []
        if self.waiting:
            sentences.append(f"The recommendation may change, since these are not finished: {', '.join(self.waiting)}.")
        if shortage := verdicts.shortage(examples):
            sentences.append(f"The data cannot support a verdict, and the intervals are rough: {shortage}.")
        elif rare := verdicts.rare_classes(examples):
            sentences.append(f"AUROC and the other scores by class rest on too little: {rare}.")
        scored = {one.name for one in examples.by_target}
        if unscored := [part.name for part in examples.target.parts if part.name not in scored]:
            sentences.append(f"No fold tests different values of {', '.join(unscored)}, so the mean leaves that out.")
        if self.metric == "average_precision" and len(examples.classes) == 2:
            sentences.append(f'The positive class of average_precision is the second, "{examples.classes[1]}".')
        if len(self.ranking) > 1 and any(
            len(self.table.results[m][0].with_purpose("final")) == 1 for m in self.ranking
        ):
            sentences.append("With one seed, the intervals cannot show how much another training would differ.")
        if not self.table.baselines:
            sentences.append(
                "This folder has format 1, which kept no groups and no baseline predictions. So the intervals take "
                "every example as independent and the baselines as exact, until study.launch adds both from the data."
            )
        if self.table.target.format1 and len(self.ranking) > 1:
            sentences.append(
                "The study began in format 1, so models are ranked by their winning trials' validation scores."
            )
        return sentences

    @cached_property
    def baseline_scores(self) -> Scores:
        """The baselines' test scores. They are missing until one of the task's searches has ended."""
        table = self.table
        if table.baselines:
            return {name: float(table.examples.values(rows).mean()) for name, rows in table.baselines.items()}
        return {name: float(table.reference[name]) for name in BASELINES if name in table.reference}

    def by_target(self, model: str) -> dict[str, tuple[Interval, int]]:
        """Return a model's score on each of several targets, and the number of examples behind it."""
        found = {}
        for one in self.table.examples.by_target:
            interval = intervals.of_score(one.examples, estimate(one.examples, one.of(self.table.models[model])))
            found[one.name] = interval, len(one.rows)
        return found

    @cached_property
    def _candidates(self) -> dict[str, Candidate]:
        """Each model's means over the folds. Their examples overlap, so a mean counts as no surer than one fold."""
        found = {}
        for model, folds in self.table.folds.items():
            each = [fold.candidate for fold in folds]
            losses = [candidate.loss for candidate in each if candidate.loss is not None]
            found[model] = Candidate(
                score=statistics.fmean(candidate.score for candidate in each),
                cost=statistics.fmean([candidate.cost for candidate in each], self.table.examples.shares.tolist()),
                error=statistics.fmean(candidate.error for candidate in each),
                invariant=all(candidate.invariant for candidate in each),
                loss=statistics.fmean(losses) if losses else None,
                combines=each[0].combines,
                one_member=all(candidate.one_member for candidate in each),
            )
        return found

    @cached_property
    def _estimates(self) -> dict[str, Estimate]:
        return {model: estimate(self.table.examples, rows) for model, rows in self.table.models.items()}

    @cached_property
    def _baselines(self) -> list[Estimate]:
        table = self.table
        if table.baselines:
            return [estimate(table.examples, table.baselines[name]) for name in BASELINES]
        return [exact(table.examples, score) for score in self.baseline_scores.values()]

    def _summary(self, model: str) -> Summary:
        result = self.table.results[model]
        winners = [search.winner for search in result if search.winner]
        summary = Summary(
            Pair(self.task, model),
            self.metric,
            trials=sum(search.trials for search in result),
            winners=tuple(winners),
            verdict=verdicts.FAILED,
            numbers=self.baseline_scores,
            runs=tuple(run for search in result for run in search.runs),
            caveats=tuple(self.caveats),
        )
        if model not in self.ranking:
            return replace(summary, cause=self._cause(summary))

        # Intervals are widened for the finished models only. So a new model changes no number until it has finished.
        folds, (constant, size) = self.table.folds[model], self._baselines
        judged = verdicts.judge(self.table.examples, self._estimates[model], constant, size, len(self.table.results))
        finals = [run for run in summary.runs if run.purpose == "final"]
        failed_seeds = {run.repeat for run in finals if run.outcome.state != "complete"}
        numbers = self.baseline_scores | _measurements(folds) | self._scores(model) | self._against_the_others(model)
        numbers |= _named("constant_difference", judged.over_constant) | _named("size_difference", judged.over_size)
        numbers |= {"val_score": statistics.fmean(run.outcome.val_score or 0 for run in winners)}
        numbers |= {"selection_score": self._candidates[model].score, "failed_seeds": len(failed_seeds)}
        if (loss := self._candidates[model].loss) is not None:
            numbers["selection_loss"] = loss
        return replace(
            summary,
            verdict=judged.verdict,
            numbers=numbers,
            exported=tuple(fold.exported for fold in folds),
            candidate=self._candidates[model],
            recommended=model == self.ranking[0],
            notes=self._notes(model, numbers),
        )

    def _cause(self, failed: Summary) -> str:
        results = zip(self.record.manifest.searches(failed.pair), self.table.results[failed.pair.model], strict=True)
        runs = [
            run for search, found in results if not found.winner for run in self.record.trials[search][: found.trials]
        ]
        last = (runs or [run for run in failed.runs if run.outcome.error])[-1]
        kind = "trial" if last.is_trial else "final run"
        return f"{last.pair}: every {kind} failed or diverged; the last: {last.outcome.error}"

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
        """Return a model's difference from the recommended one.

        The recommended model instead gets the `nested` score, for which each fold picks its own model.
        """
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

    def _notes(self, model: str, numbers: Scores) -> dict[str, str]:
        folds, result = self.table.folds[model], self.table.results[model]
        failed, exported = numbers["failed_seeds"], numbers["exported_score"]
        sentences: dict[str, str] = {}
        replaced = sum(fold.tested[0].purpose == "retest" for fold in folds)
        retested = sum(fold.exported.purpose == "retest" for fold in folds) - replaced

        def where(count: int) -> str:
            return f" in {count} of {len(folds)} folds" if len(folds) > 1 else ""

        if failed:
            seeds = len(result[0].with_purpose("final"))
            counted = "" if replaced == len(folds) else "; such a run counts with the constant's predictions"
            sentences["failed"] = f"Retraining diverged or failed on {failed} of {seeds} seeds{counted}."
        if replaced:
            sentences["replaced"] = (
                f"Retraining lost most of what the winning trial had learned{where(replaced)}, so that trial's own "
                "model was tested and exported in its place. Training it again may not give the same score."
            )
        if retested:
            sentences["retested"] = (
                f"Every retrained model was clearly worse on validation than the winning trial{where(retested)}, so "
                f"that trial's own model was tested and exported. The exported model has {exported:.4g} on test data."
            )
        if shares := _mean_shares(folds):
            sentences["members"] = f"Its members' weights are {', '.join(f'{m} {w:.0%}' for m, w in shares.items())}."
        models = self.record.manifest.models
        trials = {name: found[0].trials for name, found in self.table.results.items() if models[name].has_epochs}
        if model in trials and 2 * trials[model] <= max(trials.values()):
            sentences["trials"] = f"Its search had {trials[model]} trials, and another model's {max(trials.values())}."
        feature = ANSWER_FEATURES.get(self.record.manifest.tasks[self.task].options["task"], "")
        drawn_on = [fold for name in (model, *shares) for fold in self.table.folds.get(name, [])]
        if any(fold.winner.params.get(feature) for fold in drawn_on):
            sentences["aided"] = f"It was given {feature}, a feature that contains this task's answer."
        return sentences


def short(setting: object) -> str:
    """Return a setting as it is written among others."""
    return f"{float(f'{setting:.3g}'):g}" if isinstance(setting, float) else str(setting)


def _by_fold(values: list[object]) -> object:
    return values[0] if len(set(values)) == 1 else " | ".join(map(short, values))


def _named(name: str, interval: Interval) -> Scores:
    return {name: interval.value, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _mean_shares(folds: list[Fold]) -> Scores:
    """Return the weight of each member of an ensemble, averaged over the folds, from the largest down."""
    total: Scores = {}
    for fold in folds:
        for name, share in fold.exported.outcome.shares.items():
            total[name] = total.get(name, 0) + share / len(folds)
    return dict(sorted(total.items(), key=lambda item: -item[1]))


def _measurements(folds: list[Fold]) -> Scores:
    """Average what the runs measured themselves, such as cost and order sensitivity. Folds count by their examples.

    An ensemble that depends on order lacks some figures, and the zeros of its other runs must not stand for them.
    """
    measured = []
    for runs in (complete(fold.tested) for fold in folds):
        measured += [(run.outcome.metrics, run.outcome.metrics["examples"] / len(runs)) for run in runs]
    means, moved = {}, [metrics for metrics, _ in measured if metrics.get("permutation_variance")]
    for name in dict.fromkeys(name for metrics, _ in measured for name in metrics):
        if name in METRICS or any(name not in metrics for metrics in moved):
            continue
        values, weights = zip(
            *((metrics[name], weight) for metrics, weight in measured if name in metrics), strict=True
        )
        means[name] = statistics.fmean(values, weights)
    return means
