"""What the record holds on one task, arranged by model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from study import summary
from study.outline import TaskOutline
from study.plan import Pair
from study.record import Record
from study.runs import Run
from study.summary import Summary
from trainables.files import from_array
from trainables.metrics import METRICS


@dataclass(frozen=True)
class Tested:
    """A finished pair's final runs, over the test examples of all folds."""

    summary: Summary
    values: np.ndarray  # [seeds, examples]; their mean is the test score
    predictions: np.ndarray  # [examples, outputs], of the first seed
    passes: np.ndarray | None  # [passes, probed, outputs] of the first seed, unless they would all be the same
    probed: np.ndarray  # places among the test examples
    attention: list[dict[str, Any]]


@dataclass(frozen=True)
class Evidence:
    record: Record
    task: str

    @property
    def outline(self) -> TaskOutline:
        return self.record.outline.tasks[self.task]

    @property
    def metric(self) -> str:
        return self.outline.target.metric

    @property
    def sign(self) -> int:
        return METRICS[self.metric].sign

    @cached_property
    def trials(self) -> dict[str, list[Run]]:
        """Each model's trials that have a score."""
        outline = self.record.outline
        return {
            pair.model: [
                run
                for search in outline.searches(pair)
                for run in self.record.trials[search]
                if run.finished and run.outcome.val_score is not None
            ]
            for pair in outline.spaces
            if pair.task == self.task
        }

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Of the finished models, the best on validation first."""
        found = (summary.summary(self.record, Pair(self.task, model)) for model in self.trials)
        return {row.pair.model: row for row in summary.ranked(filter(None, found))}

    @cached_property
    def tested(self) -> dict[str, Tested]:
        return {model: self._tested(row) for model, row in self.summaries.items() if row.seeds}

    @property
    def targets(self) -> np.ndarray:
        return self.record.reference(self.task)["targets"]

    @property
    def sizes(self) -> np.ndarray:
        return self.record.reference(self.task)["sizes"]

    def each(self, predictions: np.ndarray, places: np.ndarray | slice) -> np.ndarray:
        """The metric's value for each of the test examples at `places`."""
        return METRICS[self.metric].each(self.outline.target.kind, predictions, self.targets[places]).astype(float)

    def _tested(self, row: Summary) -> Tested:
        arrays = [list(map(self.record.arrays, runs)) for runs in row.seeds]
        ends = np.cumsum([0, *(len(fold["predictions"]) for fold in arrays[0])])
        values = [
            np.concatenate([self.each(fold["predictions"], slice(*ends[i : i + 2])) for i, fold in enumerate(seed)])
            for seed in arrays
        ]
        shown = [(start, fold) for start, fold in zip(ends, arrays[0], strict=False) if "passes" in fold]
        return Tested(
            summary=row,
            values=np.array(values),
            predictions=np.concatenate([fold["predictions"] for fold in arrays[0]]),
            passes=np.concatenate([fold["passes"] for _, fold in shown], 1).astype(float) if shown else None,
            probed=np.concatenate([start + fold["probed"] for start, fold in shown] or [[]]),
            attention=list(filter(None, from_array(arrays[0][0]["attention"]))) if "attention" in arrays[0][0] else [],
        )
