"""The parts of the table of test predictions: a task's tested examples, and what one model answers of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trainables.data.dataset import LEAST_OF_A_CLASS, count_units
from trainables.targets import Target
from trainables.targets.concordance import has_comparable_pair
from trainables.targets.metrics import METRICS, Scores
from trainables.targets.several import Several, Single, is_scorable, mean_scores, spread_over

MOST_STRATA, UNITS_IN_STRATUM = 10, 10  # These apply where the target is a number.


@dataclass(frozen=True)
class Predicted:
    """One model's part of the table. Each example is predicted by the model of the fold that tests it."""

    outputs: np.ndarray  # [seeds, examples, outputs]: probabilities, or one number
    answers: np.ndarray  # [seeds, examples]: the predicted class, or the number (rounded, if the target is whole)

    @classmethod
    def of(cls, target: Target, predictions: np.ndarray, thresholds: np.ndarray | None = None) -> "Predicted":
        """Take one run's stored predictions, as the task scores them."""
        outputs = target.as_scored(predictions)[None]
        return cls(outputs, target.answers(outputs, thresholds))


@dataclass(frozen=True)
class Examples:
    """The tested examples, fold after fold."""

    target: Target
    targets: np.ndarray  # the true values
    folds: np.ndarray  # the fold that tests each; all zero with one split
    units: np.ndarray  # numbered from 0; examples of one group share a unit, and any other is a unit by itself

    @staticmethod
    def of(target: Target, targets: np.ndarray, folds: np.ndarray, units: np.ndarray) -> "Examples":
        return (OfSeveralTargets if target.parts else Examples)(target, targets, folds, units)

    @property
    def by_target(self) -> list["OneTarget"]:
        """It is empty unless there are several targets."""
        return []

    @property
    def is_scorable(self) -> bool:
        """Whether the objective has a meaning for these targets."""
        if self.metric == "c_index":
            return has_comparable_pair(self.targets)
        return is_scorable(self.metric, self.targets)

    @property
    def metric(self) -> str:
        return self.target.metric

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @cached_property
    def parts(self) -> list[slice]:
        """The examples of each fold."""
        counts = np.bincount(self.folds)
        return [slice(end - count, end) for count, end in zip(counts, counts.cumsum(), strict=True)]

    @cached_property
    def shares(self) -> np.ndarray:
        """Each fold counts by its share of the examples."""
        return np.bincount(self.folds) / len(self.folds)

    @cached_property
    def weights(self) -> np.ndarray:
        """Each example's weight in the score. They add up to one."""
        if not METRICS[self.metric].by_class:
            return np.full(len(self.targets), 1 / len(self.targets))
        weights = 1 / np.bincount(self.cells)[self.cells]
        return weights * (self.shares / np.bincount(self.folds, weights))[self.folds]

    @cached_property
    def unit_weights(self) -> np.ndarray:
        return np.bincount(self.units, self.weights)

    @cached_property
    def cells(self) -> np.ndarray:
        """A number for each example. The examples of one class in one fold share theirs."""
        return self.folds * len(self.classes) + self.targets.astype(int)

    @cached_property
    def strata(self) -> np.ndarray:
        """A number for each example. Examples with like targets share theirs.

        The strata are as fine as they can be while each has enough units to show a spread.
        """
        if self.classes:
            fine, coarse = self.cells, self.targets.astype(int)
        else:
            count = min(MOST_STRATA, (self.units.max() + 1) // UNITS_IN_STRATUM)
            edges = np.quantile(self.targets, np.arange(1, count) / count)
            fine, coarse = edges.searchsorted(self.targets), np.zeros(len(self.targets), int)
        return fine if self.units_per_label(fine)[fine].min() >= LEAST_OF_A_CLASS else coarse

    @cached_property
    def best_constant_score(self) -> float:
        """The score of the constant that is best on the tested targets themselves. No ignorant model can beat it.

        With classes, each fold gets its own constant. Their strata lie within folds, so the intervals do not allow for
        differences between the folds.
        """
        own = [self.targets[part] if self.classes else self.targets for part in self.parts]
        constants = [self.target.best_constant(targets, targets) for targets in own]
        outputs = np.array(constants)[self.folds][None]
        return float(self.values(Predicted(outputs, self.target.answers(outputs))).mean())

    def units_per_label(self, labels: np.ndarray) -> np.ndarray:
        """For each label from 0 up, count the units that have an example with it."""
        return count_units(self.units, labels)

    def values(self, predicted: Predicted) -> np.ndarray:
        """Return the objective's value for each example, as [seeds, examples]. A fold's mean is that fold's score."""
        metric = METRICS[self.metric]
        return np.array(
            [
                np.concatenate([metric.values(outputs[part], answers[part], self.targets[part]) for part in self.parts])
                for outputs, answers in zip(predicted.outputs, predicted.answers, strict=True)
            ]
        )

    def scores(self, predicted: Predicted) -> Scores:
        """Return every metric, taken in each fold and seed where it is defined, and then averaged."""
        by_seed: dict[str, list[float]] = {}
        for outputs, answers in zip(predicted.outputs, predicted.answers, strict=True):
            by_fold: dict[str, list[np.ndarray]] = {}
            for part in self.parts:
                for name in self.target.defined_metrics(outputs[part], self.targets[part]):
                    values = METRICS[name].values(outputs[part], answers[part], self.targets[part])
                    by_fold.setdefault(name, []).append(values)
            for name, folds in by_fold.items():
                by_seed.setdefault(name, []).append(np.concatenate(folds).mean())
        return {name: float(np.mean(found)) for name, found in by_seed.items()}


@dataclass(frozen=True)
class OneTarget:
    """The examples that count for one of several targets."""

    single: Single
    examples: Examples
    rows: np.ndarray  # their places among all examples
    units: np.ndarray  # the number that each of their units has among all

    @property
    def name(self) -> str:
        return self.single.name

    def of(self, predicted: Predicted) -> Predicted:
        outputs, answers = predicted.outputs[:, self.rows], predicted.answers[:, self.rows]
        return Predicted(outputs[..., self.single.outputs], answers[..., self.single.column])


@dataclass(frozen=True)
class OfSeveralTargets(Examples):
    """Every figure is the mean of the targets' own. A target is left out of a fold in which it cannot be scored."""

    @cached_property
    def by_target(self) -> list[OneTarget]:
        return self._each(lambda values: is_scorable(self.metric, values)) or self._each(len)

    @property
    def is_scorable(self) -> bool:
        return any(one.examples.is_scorable for one in self.by_target)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.mean([np.bincount(o.rows, o.examples.weights, len(self.folds)) for o in self.by_target], 0)

    @cached_property
    def best_constant_score(self) -> float:
        return float(np.mean([one.examples.best_constant_score for one in self.by_target]))

    def values(self, predicted: Predicted) -> np.ndarray:
        each = [spread_over(o.examples.values(o.of(predicted)), o.rows, len(self.folds)) for o in self.by_target]
        return np.mean(each, 0)

    def scores(self, predicted: Predicted) -> Scores:
        return mean_scores([one.examples.scores(one.of(predicted)) for one in self.by_target], self.target.metrics)

    def _each(self, counts: Callable[[np.ndarray], object]) -> list[OneTarget]:
        assert isinstance(self.target, Several)
        found = []
        for single in self.target.singles:
            values = self.targets[:, single.column]
            kept = ~np.isnan(values)
            for part in self.parts:
                kept[part] &= bool(counts(values[part][kept[part]]))
            if kept.any():
                folds = np.unique(self.folds[kept], return_inverse=True)[1]
                units, own_units = np.unique(self.units[kept], return_inverse=True)
                examples = Examples(single.target, values[kept], folds, own_units)
                found.append(OneTarget(single, examples, np.flatnonzero(kept), units))
        return found


def joined(folds: list[Predicted]) -> Predicted:
    """Return the folds' predictions one after another, for the seeds that all of them have."""
    seeds = min(len(fold.outputs) for fold in folds)
    outputs, answers = zip(*((fold.outputs[:seeds], fold.answers[:seeds]) for fold in folds), strict=True)
    return Predicted(np.hstack(outputs), np.hstack(answers))
