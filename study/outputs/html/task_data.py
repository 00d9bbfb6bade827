"""All that the report shows of one task, arranged by model: its analysis, its trials, and what its models showed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from study.analysis.predictions import Examples
from study.analysis.summary import Analysis, Summary
from study.record.manifest import TaskEntry
from study.record.runs import Run
from study.record.store import Record
from trainables.storage import from_array
from trainables.targets import Several, Target
from trainables.targets.metrics import METRICS


@dataclass(frozen=True)
class Tested:
    """A finished pair's final runs, over the test examples of all folds."""

    summary: Summary
    values: np.ndarray  # [seeds, examples]; their mean is the test score
    predictions: np.ndarray  # [seeds, examples, outputs]
    passes: np.ndarray | None  # [passes, probed, outputs] of the first seed, unless they would all be the same
    probed: np.ndarray  # places among the test examples


@dataclass(frozen=True)
class TaskData:
    analysis: Analysis

    @property
    def record(self) -> Record:
        return self.analysis.record

    @property
    def task(self) -> str:
        return self.analysis.task

    @property
    def entry(self) -> TaskEntry:
        return self.record.manifest.tasks[self.task]

    @property
    def target(self) -> Target:
        return self.entry.signature.target

    @property
    def metric(self) -> str:
        return self.target.metric

    @property
    def sign(self) -> int:
        return METRICS[self.metric].sign

    @cached_property
    def trials(self) -> dict[str, list[Run]]:
        """Each model's trials that have a score."""
        manifest = self.record.manifest
        return {
            pair.model: [
                run
                for search in manifest.searches(pair)
                for run in self.record.trials[search]
                if run.finished and run.outcome.val_score is not None
            ]
            for pair in manifest.spaces
            if pair.task == self.task
        }

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """The finished models, with the recommended one first."""
        return {row.pair.model: row for row in self.analysis.summaries}

    @property
    def recommended(self) -> str:
        """It is "" until a model has finished."""
        return next(iter(self.analysis.ranking), "")

    @cached_property
    def tested(self) -> dict[str, Tested]:
        return {model: self._tested(row) for model, row in self.summaries.items() if row.exported}

    @property
    def targets(self) -> np.ndarray:
        return self.record.reference(self.task)["targets"]

    @property
    def sizes(self) -> np.ndarray:
        return self.record.reference(self.task)["sizes"]

    @cached_property
    def explained(self) -> list[dict[str, Any]]:
        """A few test examples of the first fold, each with the elements that count most for the recommended model."""
        if not self.tested:
            return []
        table, model = self.analysis.table, self.analysis.ranking[0]
        run = table.folds[model][0].tested[0]
        arrays = self.record.arrays(run, "contributions") if run.outcome.state == "complete" else {}
        shown = from_array(arrays["contributions"]) if arrays else []
        for example in shown:
            place, target, name = example["place"], self.target, "target"
            predicted = table.models[model]
            value, answer, outputs = self.targets[place], predicted.answers[0, place], predicted.outputs[0, place]
            if isinstance(target, Several):
                name, target, column, span = target.singles[example["target"]]
                value, answer, outputs = value[column], answer[column], outputs[span]
            truth = {} if np.isnan(value) else target.truth_columns(np.array([value]))
            facts = {name if key == "target" else key: values[0] for key, values in truth.items()} or {name: "unknown"}
            facts["prediction"] = target.labels(np.array([answer]))[0] if target.classes else outputs[0]
            said = [f"{key} {fact:.4g}" if isinstance(fact, float) else f"{key} {fact}" for key, fact in facts.items()]
            example |= {"name": from_array(table.reference["names"])[place], "facts": said, "size": self.sizes[place]}
        return shown

    @cached_property
    def by_class(self) -> dict[str, tuple[int, float, float | None]]:
        """Each tested class's number of examples, and the recommended model's recall and precision over all seeds."""
        if not (self.tested and self.target.classes):
            return {}
        answers, found = self.analysis.table.models[self.recommended].answers, {}
        for label in np.unique(self.targets).astype(int):
            has, said = self.targets == label, answers == label
            precision = (said & has).sum() / said.sum() if said.any() else None
            found[self.target.classes[label]] = int(has.sum()), said[:, has].mean(), precision
        return found

    def can_score(self, places: np.ndarray) -> bool:
        """Whether the metric has a meaning for these test examples. AUROC has none for those of one class."""
        targets = self.targets[places]
        return Examples.of(self.target, targets, np.zeros(len(targets), int), np.arange(len(targets))).is_scorable

    def score(self, predictions: np.ndarray, places: np.ndarray) -> float:
        """Score these predictions for the test examples at `places`."""
        return self.target.score(predictions, self.targets[places])

    def _tested(self, row: Summary) -> Tested:
        table = self.analysis.table
        predicted, folds = table.models[row.pair.model], table.folds[row.pair.model]
        firsts = [fold.tested[0] for fold in folds]  # Only the first seed is inspected.
        arrays = [
            self.record.arrays(run, "passes", "probed") if run.outcome.state == "complete" else {} for run in firsts
        ]
        shown = [
            (part.start, fold) for part, fold in zip(table.examples.parts, arrays, strict=True) if "passes" in fold
        ]
        return Tested(
            summary=row,
            values=table.examples.values(predicted),
            predictions=predicted.outputs,
            passes=np.concatenate([fold["passes"] for _, fold in shown], 1).astype(float) if shown else None,
            probed=np.concatenate([start + fold["probed"] for start, fold in shown] or [[]]),
        )
