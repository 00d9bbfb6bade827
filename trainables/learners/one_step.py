"""The base of learners that have no epochs and ignore the order of elements, such as estimators and baselines.

Such a learner only says how to fit a model and how to load it. The training around that is the same for all.
"""

import time
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from trainables.data import Dataset, Sets
from trainables.data.preprocessing import Prepared
from trainables.data.splits import inner_parts
from trainables.learners.protocol import Fitted, Learner
from trainables.learners.training import Params, Recipe, Stage, Training
from trainables.storage import Arrays, prefixed, under
from trainables.targets import Target
from trainables.targets.base import Scale
from trainables.targets.metrics import Scores

OWN_PARTS = 4
MOST_OUTPUTS = 3_000_000  # A CrossFitter holds the outputs of dozens of fits for all examples.


class Model(Protocol):
    def predict(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        """Return [examples, outputs]."""

    def arrays(self) -> Arrays: ...

    def cost(self, elements: float, reals: int) -> float:
        """Return the multiply-adds of one prediction for an example with so many elements and real columns."""


@dataclass(frozen=True)
class OneStepLearner(Learner):
    @abstractmethod
    def fit(self, task: Prepared, examples: np.ndarray, recipe: Recipe) -> Model: ...

    @abstractmethod
    def from_arrays(self, arrays: Arrays, target: Target, scale: Scale) -> Model: ...

    def cross_fit(
        self, task: Prepared, examples: np.ndarray, parts: np.ndarray, recipe: Recipe
    ) -> tuple[Model, np.ndarray]:
        """Return the model of all these examples, and for each part the predictions of a model fitted without it."""
        data, predictions = task.data, np.zeros((len(examples), task.data.target.outputs))
        for part in range(parts.max() + 1):
            held_out = examples[parts == part]
            rest = replace(
                data, train=np.setdiff1d(data.train, held_out), validation=np.setdiff1d(data.validation, held_out)
            )
            model = self.fit(replace(task, data=rest), examples[parts != part], recipe)
            predictions[parts == part] = model.predict(data.sets, held_out)
        return self.fit(task, examples, recipe), predictions

    def start(self, task: Prepared, recipe: Recipe) -> Training:
        return _Training(self, task, recipe)

    def load(self, arrays: Arrays, params: Params, target: Target, scale: Scale) -> Fitted:
        return _Fitted(self.from_arrays(arrays, target, scale))


@dataclass(frozen=True)
class CrossFitter(OneStepLearner):
    """A learner that calibrates itself on out-of-fold predictions, and so needs parts even where a study has none."""

    @abstractmethod
    def cross_fit(
        self, task: Prepared, examples: np.ndarray, parts: np.ndarray, recipe: Recipe
    ) -> tuple[Model, np.ndarray]: ...

    def refusal(self, data: Dataset) -> str | None:
        if any(len(np.unique(data.units[split.train])) < 2 for split in data.splits):
            return "it needs two groups of training examples, to predict each without the other"
        if len(data.train) * data.target.outputs > MOST_OUTPUTS:
            return f"it takes at most {MOST_OUTPUTS:,} training examples times classes"
        return None

    def fit(self, task: Prepared, examples: np.ndarray, recipe: Recipe) -> Model:
        data, rng = task.data, np.random.default_rng(recipe.seed)
        parts = inner_parts(data.target.strata(data.targets[examples]), data.units[examples], OWN_PARTS, rng)
        return self.cross_fit(task, examples, parts, recipe)[0]


@dataclass(frozen=True)
class _Fitted:
    model: Model

    def predict(self, sets: Sets) -> tuple[np.ndarray, np.ndarray]:
        predictions = self.model.predict(sets, np.arange(len(sets.counts)))
        return predictions, predictions[None]


class _Training(Training):
    model: Model
    validated: np.ndarray  # the predictions for the validation examples

    def __init__(self, learner: OneStepLearner, task: Prepared, recipe: Recipe) -> None:
        super().__init__(task, recipe)
        self.learner = learner

    def step(self) -> Scores:
        started, sets = time.perf_counter(), self.data.sets
        trained = self.parts >= 0 if self.recipe.parts else np.zeros(len(self.validation), bool)
        self.validated = np.zeros((len(self.validation), self.target.outputs))
        if self.recipe.parts:
            self.model, self.validated[trained] = self.learner.cross_fit(
                self.task, self.examples, self.parts[trained], self.recipe
            )
        else:
            self.model = self.learner.fit(self.task, self.examples, self.recipe)
        self.outcome.train_seconds = time.perf_counter() - started
        if not trained.all():
            self.validated[~trained] = self.model.predict(sets, self.validation[~trained])
        return self._row()

    def _row(self) -> Scores:
        sets = self.data.sets
        self.outcome.metrics["cost"] = self.model.cost(
            float(sets.elements()[self.examples].mean()), sets.reals.shape[1]
        )
        return {} if self.recipe.refit else self.validation_row(self.validated)

    def is_trained(self) -> bool:
        return bool(self.outcome.curve)

    def predict(self, stage: Stage) -> np.ndarray:
        return self.model.predict(self.data.sets, self.data.test) if stage == "test" else self.validated

    def order_sensitivity(self, stage: Stage) -> Scores:
        return self.no_order_sensitivity(stage)

    def model_arrays(self) -> Arrays:
        return self.model.arrays()

    def checkpoint(self) -> Arrays:
        """There is one only at the end. It spares fitting the winning trial again in order to test it."""
        return {"validated": self.validated, **prefixed("model", self.model.arrays())} if self.is_trained() else {}

    def restore(self, checkpoint: Arrays) -> None:
        self.model = self.learner.from_arrays(under("model", checkpoint), self.target, self.scale)
        self.validated = checkpoint["validated"]
        self.outcome.curve.append(self._row())
