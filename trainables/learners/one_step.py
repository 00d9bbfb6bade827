"""The base of learners that have no epochs and ignore the order of elements, such as estimators and baselines.

Such a learner only says how to fit a model and how to load it. The training around that is the same for all.
"""

import time
from abc import abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trainables.data import Sets
from trainables.data.preprocessing import Prepared
from trainables.learners.protocol import Fitted, Learner
from trainables.learners.training import Params, Recipe, Stage, Training, require_finite
from trainables.storage import Arrays
from trainables.targets import Target
from trainables.targets.base import Scale
from trainables.targets.metrics import Scores


class Model(Protocol):
    def predict(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        """Return [examples, outputs]."""

    def arrays(self) -> Arrays: ...

    def cost(self, elements: float) -> float:
        """Return the multiply-adds of one prediction for an example with so many elements."""


@dataclass(frozen=True)
class OneStepLearner(Learner):
    @abstractmethod
    def fit(self, task: Prepared, examples: np.ndarray, recipe: Recipe) -> Model: ...

    @abstractmethod
    def from_arrays(self, arrays: Arrays, target: Target) -> Model: ...

    def start(self, task: Prepared, recipe: Recipe) -> Training:
        return _Training(self, task, recipe)

    def load(self, arrays: Arrays, params: Params, target: Target, scale: Scale) -> Fitted:
        return _Fitted(self.from_arrays(arrays, target))


@dataclass(frozen=True)
class _Fitted:
    model: Model

    def predict(self, sets: Sets) -> tuple[np.ndarray, np.ndarray]:
        predictions = self.model.predict(sets, np.arange(len(sets.counts)))
        return predictions, predictions[None]


class _Training(Training):
    model: Model

    def __init__(self, learner: OneStepLearner, task: Prepared, recipe: Recipe) -> None:
        super().__init__(task, recipe)
        self.learner = learner

    def step(self) -> Scores:
        started, data, outcome = time.perf_counter(), self.data, self.outcome
        self.model = self.learner.fit(self.task, self.examples, self.recipe)
        outcome.train_seconds = time.perf_counter() - started
        outcome.metrics["cost"] = self.model.cost(float(data.sets.elements()[self.examples].mean()))
        if self.recipe.refit:
            return {}
        predictions, values = self.predict(data.validation, "validation"), data.targets[data.validation]
        require_finite(predictions, "prediction")
        losses = self.target.losses(predictions, values, data.targets[data.train], self.task.preprocessing.scale)
        scores = {"loss": float(losses.mean()), **self.target.scores(predictions, values)}
        outcome.val_score = scores[data.metric]
        return {f"val_{name}": value for name, value in scores.items()}

    def is_trained(self) -> bool:
        return bool(self.outcome.curve)

    def predict(self, examples: np.ndarray, stage: Stage) -> np.ndarray:
        return self.model.predict(self.data.sets, examples)

    def order_sensitivity(self, examples: np.ndarray, stage: Stage) -> Scores:
        """All figures are zero. As for a network, those that have no meaning for the task are left out."""
        names = ["flip_share"] if self.target.discrete else []
        if self.target.variance(self.data.targets[examples]):
            names += ["permutation_variance", "permutation_variance_averaged", "permutation_variance_elements"]
            if self.data.sets.max_members > 1:
                names.append("permutation_variance_members")
        return dict.fromkeys(names, 0.0)

    def model_arrays(self) -> Arrays:
        return self.model.arrays()
