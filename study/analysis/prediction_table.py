"""A task's table of test predictions, filled from the record, with the validation score that ranks each model."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from study.analysis.predictions import Examples, Predicted, joined
from study.config.plan import Pair
from study.record import reference
from study.record.runs import FinishedSearch, Run, best_on_validation, complete
from study.record.store import Record
from study.search.retraining import CLEAR_GAP
from trainables.learners import BASELINES
from trainables.learners.export_file import Candidate
from trainables.storage import Arrays
from trainables.targets.metrics import METRICS


@dataclass(frozen=True)
class Fold:
    """What one model gave in one fold. With a single split, a model has one such fold."""

    winner: Run
    tested: list[Run]  # the runs behind the test score: one for each seed, or the retest alone
    predicted: Predicted  # their predictions, with a row for each seed
    exported: Run
    of_exported: Predicted
    candidate: Candidate


class PredictionTable:
    """It holds the results as they were when it was made. It reads arrays only when they are asked for."""

    def __init__(self, record: Record, task: str) -> None:
        self.record, self.task, self.target = record, task, record.manifest.target(task)
        self.entry = record.manifest.tasks[task]
        results = {model: record.result(Pair(task, model)) for model in record.manifest.models_of(task)}
        self.results = {model: result for model, result in results.items() if result}

    @property
    def reference(self) -> Arrays:
        return self.record.reference(self.task)

    @cached_property
    def folds(self) -> dict[str, list[Fold]]:
        """The folds of each model that has a tested run in all of them."""
        return {model: list(map(self._fold, self.results[model])) for model in self._usable}

    @cached_property
    def models(self) -> dict[str, Predicted]:
        return {model: joined([fold.predicted for fold in folds]) for model, folds in self.folds.items()}

    @cached_property
    def baselines(self) -> dict[str, Predicted]:
        """The baselines' predictions. A folder of format 1 has none."""
        if not reference.has_baseline_predictions(self.reference):
            return {}
        return {name: Predicted.of(self.target, self.reference[f"predictions/{name}"]) for name in BASELINES}

    @cached_property
    def examples(self) -> Examples:
        kept = self.reference
        if reference.has_baseline_predictions(kept):
            return Examples.of(self.target, kept["targets"], kept["folds"], kept["units"])
        # Format 1 kept no groups, and only its final runs tell how large the folds are.
        runs = (complete(self._tested(search))[0] for search in self.results[self._usable[0]])
        counts = [int(run.outcome.metrics["examples"]) for run in runs]
        return Examples(self.target, kept["targets"], np.arange(len(counts)).repeat(counts), np.arange(sum(counts)))

    @cached_property
    def _usable(self) -> list[str]:
        return [model for model, result in self.results.items() if all(complete(self._tested(s)) for s in result)]

    def _fold(self, search: FinishedSearch) -> Fold:
        finals, metric, tested = search.with_purpose("final"), self.target.metric, self._tested(search)
        exported = best_on_validation(search.with_purpose("retest"), metric) or best_on_validation(finals, metric)
        assert search.winner and exported
        rows = list(map(self._predicted, tested))
        if search.winner.pair.fold is not None and tested[0].purpose == "retest":
            rows *= len(finals)  # Every seed needs predictions in every fold.
        predicted = Predicted(np.vstack([row.outputs for row in rows]), np.vstack([row.answers for row in rows]))
        return Fold(search.winner, tested, predicted, exported, self._predicted(exported), self._candidate(search))

    def _tested(self, search: FinishedSearch) -> list[Run]:
        """Return the runs behind the test score. They are the final runs, since the search favoured a retest's model.

        The exception is where retraining lost most of what the trial had learned. The final runs' score would then
        say nothing of the exported model.
        """
        finals, retest = search.with_purpose("final"), complete(search.with_purpose("retest"))
        if not retest:
            return finals
        best, sign = best_on_validation(finals, self.target.metric), METRICS[self.target.metric].sign
        if best is None:
            return retest
        assert best.outcome.kept_score is not None and retest[0].outcome.kept_score is not None
        halfway = (self._constant_on_validation(best) + retest[0].outcome.kept_score) / 2
        return retest if sign * best.outcome.kept_score < sign * halfway else finals

    def _constant_on_validation(self, run: Run) -> float:
        return float(self.reference["constant_on_validation"][run.pair.fold or 0])

    def _predicted(self, run: Run) -> Predicted:
        """A run that diverged or failed has learned nothing, so it counts with the constant's predictions."""
        if run.outcome.state == "complete":
            arrays = self.record.arrays(run, "predictions", "network/thresholds")
            return Predicted.of(self.target, arrays["predictions"], arrays.get("network/thresholds"))
        part = self.examples.parts[run.pair.fold or 0]
        if self.baselines:
            return Predicted.of(self.target, self.baselines[reference.CONSTANT].outputs[0, part])
        constant = self.target.best_constant(self.examples.targets, self.examples.targets)  # Format 1 kept no others.
        return Predicted.of(self.target, np.tile(constant, (part.stop - part.start, 1)))

    def _candidate(self, search: FinishedSearch) -> Candidate:
        """Return what the model is ranked by in this fold. It comes from the final runs, which no search has chosen."""
        winner, runs = search.winner, search.with_purpose("final")
        assert winner and winner.outcome.val_score is not None
        cost, sign = winner.outcome.metrics["cost"], METRICS[self.target.metric].sign
        if self.target.format1 or (winner.pair.fold is not None and not self.entry.inner_folds):
            return Candidate(winner.outcome.val_score, cost)  # Its final runs kept no such score.
        invariant = winner.outcome.invariant or winner.outcome.metrics.get("permutation_variance") == 0
        constant, combines = self._constant_on_validation(winner), bool(winner.members)
        one_member = all(len(run.outcome.shares) == 1 for run in runs)
        scores = [constant if run.outcome.selection_score is None else run.outcome.selection_score for run in runs]
        score = statistics.fmean(scores)
        if self.entry.inner_folds > 1:
            useless = float(self.reference["constant_loss"][winner.pair.fold or 0])
            loss = statistics.fmean(
                useless if run.outcome.selection_loss is None else run.outcome.selection_loss for run in runs
            )
            return Candidate(score, cost, winner.outcome.loss_error, invariant, loss, combines, one_member)

        error = statistics.fmean(run.outcome.val_error for run in runs)
        if len(scores) > 1:
            error = math.hypot(error, statistics.stdev(scores) / math.sqrt(len(scores)))
        for retest in complete(search.with_purpose("retest")):
            # The search selected this model for its score, so it is credited only with what it surely has.
            assert retest.outcome.selection_score is not None
            sure = retest.outcome.selection_score - sign * CLEAR_GAP * retest.outcome.val_error
            score = sign * max(sign * score, sign * sure)
        return Candidate(score, cost, error, invariant, combines=combines, one_member=one_member)
