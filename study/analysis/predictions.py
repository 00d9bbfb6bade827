"""The table of test predictions: a task's tested examples, and what each model said of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trainables.data import LEAST_OF_A_CLASS, Kind
from trainables.learners.baselines import best_constant
from trainables.targets.metrics import METRICS, Scores, answers, defined

CONSTANT, SIZE = BASELINES = ("constant_baseline", "size_baseline")
MOST_STRATA, UNITS_IN_STRATUM = 10, 10  # of a target that is a number


@dataclass(frozen=True)
class Predicted:
    """One model's part of the table. Each example is predicted by the network of the fold that tests it."""

    outputs: np.ndarray  # [seeds, examples, outputs]: probabilities, or one number
    answers: np.ndarray  # [seeds, examples]: the predicted class, or the number (rounded, if the target is whole)


@dataclass(frozen=True)
class Examples:
    """The tested examples, fold after fold."""

    kind: Kind
    metric: str
    targets: np.ndarray
    folds: np.ndarray  # the fold that tests each; all zero with one split
    units: np.ndarray  # numbered from 0; examples of one group share a unit, and any other is a unit by itself
    classes: tuple[str, ...] = ()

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
        """A number for each example, which those of one class in one fold share."""
        return self.folds * len(self.classes) + self.targets.astype(int)

    @cached_property
    def strata(self) -> np.ndarray:
        """A number for each example, which those of like targets share.

        Strata are as fine as leaves each enough units to show a spread.
        """
        if self.classes:
            fine, coarse = self.cells, self.targets.astype(int)
        else:
            count = min(MOST_STRATA, (self.units.max() + 1) // UNITS_IN_STRATUM)
            edges = np.quantile(self.targets, np.arange(1, count) / count)
            fine, coarse = edges.searchsorted(self.targets), np.zeros(len(self.targets), int)
        return fine if self.holders(fine)[fine].min() >= LEAST_OF_A_CLASS else coarse

    @cached_property
    def best_constant_score(self) -> float:
        """Of the constant that is best on the tested targets themselves. No model that knows nothing beats it.

        Strata of classes lie within folds, and so hide how a constant differs between folds: there each has its own.
        """
        own = [self.targets[part] if self.classes else self.targets for part in self.parts]
        constants = [best_constant(self.metric, targets, len(self.classes), targets) for targets in own]
        outputs = np.array(constants)[self.folds][None]
        return float(self.values(Predicted(outputs, answers(self.kind, outputs))).mean())

    def holders(self, labels: np.ndarray) -> np.ndarray:
        """For each label from 0 up, the number of units that have an example with it."""
        width = labels.max() + 1
        return np.bincount(np.unique(self.units * width + labels) % width)

    def values(self, predicted: Predicted) -> np.ndarray:
        """[seeds, examples]: the objective's value for each example. A fold's mean is that fold's score."""
        metric = METRICS[self.metric]
        return np.array(
            [
                np.concatenate([metric.values(outputs[part], said[part], self.targets[part]) for part in self.parts])
                for outputs, said in zip(predicted.outputs, predicted.answers, strict=True)
            ]
        )

    def scores(self, predicted: Predicted) -> Scores:
        """Every metric, taken in each fold and seed where it is defined, and averaged over folds and then seeds."""
        by_seed: dict[str, list[float]] = {}
        for outputs, said in zip(predicted.outputs, predicted.answers, strict=True):
            by_fold: dict[str, list[np.ndarray]] = {}
            for part in self.parts:
                for name in defined(self.kind, outputs[part], self.targets[part], self.metric):
                    values = METRICS[name].values(outputs[part], said[part], self.targets[part])
                    by_fold.setdefault(name, []).append(values)
            for name, folds in by_fold.items():
                by_seed.setdefault(name, []).append(np.concatenate(folds).mean())
        return {name: float(np.mean(found)) for name, found in by_seed.items()}


def joined(folds: list[Predicted]) -> Predicted:
    """The folds' predictions one after another."""
    return Predicted(np.hstack([fold.outputs for fold in folds]), np.hstack([fold.answers for fold in folds]))
