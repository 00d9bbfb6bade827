"""Filling a task's table of test predictions from the record."""

import math
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from study.analysis.predictions import BASELINES, CONSTANT, Examples, Predicted, joined
from study.config.plan import Pair
from study.record import reference
from study.record.runs import Run
from study.search import retraining
from trainables.learners.baselines import best_constant
from trainables.learners.bundle import Candidate, Target
from trainables.storage import Arrays
from trainables.targets.metrics import METRICS

if TYPE_CHECKING:
    from study.record.store import Record


@dataclass(frozen=True)
class Fold:
    """What one finished search gave. With one split, a model has one."""

    winner: Run
    tested: list[Run]  # one for each seed, or the retest alone
    predicted: Predicted  # theirs, with a row for each seed
    exported: Run
    of_exported: Predicted
    candidate: Candidate


@dataclass(frozen=True)
class Table:
    record: "Record"
    task: str

    @property
    def target(self) -> Target:
        return self.record.manifest.tasks[self.task].target

    @property
    def reference(self) -> Arrays:
        return self.record.reference(self.task)

    @cached_property
    def finished(self) -> list[str]:
        """The models that have all their runs."""
        return [
            model
            for model in self.record.manifest.models_of(self.task)
            if all(retraining.is_finished(self.record, search) for search in self.searches(model))
        ]

    @cached_property
    def folds(self) -> dict[str, list[Fold]]:
        """Of the finished models that have a network in every fold."""
        return {model: list(map(self._fold, self.searches(model))) for model in self._usable}

    @cached_property
    def models(self) -> dict[str, Predicted]:
        return {model: joined([fold.predicted for fold in folds]) for model, folds in self.folds.items()}

    @cached_property
    def baselines(self) -> dict[str, Predicted]:
        """Empty for a folder of format 1."""
        if not reference.is_whole(self.reference):
            return {}
        return {name: reference.predicted(self.target, self.reference[f"predictions/{name}"]) for name in BASELINES}

    @cached_property
    def examples(self) -> Examples:
        """Format 1 kept no groups, and only its final runs tell how large the folds are."""
        if reference.is_whole(self.reference):
            return reference.examples(self.reference, self.target)
        runs = (retraining.complete(retraining.tested(self.record, s))[0] for s in self.searches(self._usable[0]))
        counts = [int(run.outcome.metrics["examples"]) for run in runs]
        layout = {"folds": np.arange(len(counts)).repeat(counts), "units": np.arange(sum(counts))}
        return reference.examples(self.reference | layout, self.target)

    def searches(self, model: str) -> list[Pair]:
        return self.record.manifest.searches(Pair(self.task, model))

    @cached_property
    def _usable(self) -> list[str]:
        return [
            model
            for model in self.finished
            if all(retraining.complete(retraining.tested(self.record, search)) for search in self.searches(model))
        ]

    def _fold(self, search: Pair) -> Fold:
        winner, runs = self.record.winner(search), retraining.tested(self.record, search)
        exported, rows = retraining.exported(self.record, search), list(map(self._predicted, runs))
        assert winner and exported
        if search.fold is not None and runs[0].purpose == "retest":  # every seed needs a network in every fold
            rows *= self.record.manifest.budget.seeds
        predicted = Predicted(np.vstack([row.outputs for row in rows]), np.vstack([row.answers for row in rows]))
        return Fold(winner, runs, predicted, exported, self._predicted(exported), self._candidate(winner))

    def _predicted(self, run: Run) -> Predicted:
        """A run that diverged or failed has learned nothing, so it counts with the constant's predictions."""
        if run.outcome.state == "complete":
            arrays = self.record.arrays(run, "predictions", "network/thresholds")
            return reference.predicted(self.target, arrays["predictions"], arrays.get("network/thresholds"))
        part = self.examples.parts[run.pair.fold or 0]
        if self.baselines:
            return reference.predicted(self.target, self.baselines[CONSTANT].outputs[0, part])
        targets = self.examples.targets  # all that format 1 kept
        constant = best_constant(self.target.metric, targets, len(self.target.classes), targets)
        return reference.predicted(self.target, np.tile(constant, (part.stop - part.start, 1)))

    def _candidate(self, winner: Run) -> Candidate:
        cost, sign = winner.outcome.metrics["cost"], METRICS[self.target.metric].sign
        folded = winner.pair.fold is not None
        runs = self.record.after_search(winner.pair, "check" if folded else "final")
        if self.target.format1 or not runs:  # or the task has one model, and so no choice
            assert winner.outcome.val_score is not None
            return Candidate(winner.outcome.val_score, cost)
        constant = float(self.reference["constant_on_validation"][winner.pair.fold or 0])
        scores = [constant if run.outcome.selection_score is None else run.outcome.selection_score for run in runs]
        score, error = statistics.fmean(scores), statistics.fmean(run.outcome.val_error for run in runs)
        if folded:  # each check has examples of its own, while seeds share theirs
            error /= math.sqrt(len(runs))
        elif len(scores) > 1:
            error = math.hypot(error, statistics.stdev(scores) / math.sqrt(len(scores)))
        for retest in () if folded else retraining.complete(self.record.after_search(winner.pair, "retest")):
            # The search did select this network for its score, so it is credited only with what it surely has.
            assert retest.outcome.selection_score is not None
            sure = retest.outcome.selection_score - sign * retraining.CLEARLY * retest.outcome.val_error
            score = sign * max(sign * score, sign * sure)
        invariant = "mc_samples" not in winner.params or winner.outcome.metrics.get("permutation_variance") == 0
        return Candidate(score, cost, error, invariant)
