"""One training of any learner: what it is asked to do, what it reports, and how its result is scored."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from trainables.data.preprocessing import Prepared
from trainables.storage import Arrays, prefixed
from trainables.targets.metrics import METRICS, Scores

Params = dict[str, Any]  # hyperparameters by name
State = Literal["running", "complete", "pruned", "diverged", "failed"]
Stage = Literal["validation", "test"]


@dataclass(frozen=True)
class Recipe:
    """With the learner and the task's data, this decides every number of a training on the CPU."""

    params: Params  # the hyperparameters of training and inference
    model_params: Params  # the hyperparameters that the model is built with
    epochs: int
    patience: int | None
    seed: int
    refit: bool = False  # Train on the validation examples too, and keep the last weights.
    held_out: tuple[int, ...] = ()  # These training examples are not trained on, and take the test examples' place.
    cuda_graph: bool = False


@dataclass
class Outcome:
    """How a training has gone so far."""

    state: State = "running"
    curve: list[Scores] = field(default_factory=list)  # for each epoch: train_loss, val_loss and validation scores
    val_score: float | None = None  # of the best epoch; until complete, on the monitored validation examples only
    metrics: Scores = field(default_factory=dict)  # `cost` from the first epoch on, and the scores once complete
    train_seconds: float = 0.0
    seconds: float = 0.0
    error: str | None = None
    host: str = ""  # where it last ran
    invariant: bool = True  # Order cannot change its predictions, by construction.
    # Only the runs after a search have the last three. None of the three has seen test data.
    kept_score: float | None = None  # of the kept model on all validation examples, even if it trained on them
    selection_score: float | None = None  # Models are ranked by this. No choice of trial or epoch has flattered it.
    val_error: float = 0.0  # the standard error of both


class Training(ABC):
    """A learner's subclass fits and predicts. This class decides which examples are scored, alike for all learners."""

    def __init__(self, task: Prepared, recipe: Recipe) -> None:
        if recipe.held_out:
            held_out = np.array(recipe.held_out)
            task = replace(task, data=replace(task.data, train=np.setdiff1d(task.data.train, held_out), test=held_out))
        self.task, self.data, self.target, self.recipe = task, task.data, task.data.target, recipe
        self.examples = np.concatenate([self.data.train, self.data.validation]) if recipe.refit else self.data.train
        self.outcome = Outcome()
        self.predictions: np.ndarray | None = None  # for the examples that were scored last
        self.thresholds: np.ndarray | None = None

    @abstractmethod
    def step(self) -> Scores:
        """Train on `self.examples` for an epoch, and return its row of the curve."""

    @abstractmethod
    def is_trained(self) -> bool: ...

    @abstractmethod
    def predict(self, examples: np.ndarray, stage: Stage) -> np.ndarray:
        """Return [examples, outputs]. A learner whose passes are random uses other random numbers in each stage."""

    @abstractmethod
    def order_sensitivity(self, examples: np.ndarray, stage: Stage) -> Scores:
        """Return permutation_variance and its relatives."""

    @abstractmethod
    def model_arrays(self) -> Arrays:
        """Return all that `Learner.load` needs."""

    def keep_best(self) -> float:
        """Go back to the best epoch, and return by how much choosing it flatters the validation score."""
        return 0.0

    def inspection(self) -> Arrays:
        """Return what the report shows of the trained model."""
        return {}

    def checkpoint(self) -> Arrays:
        """Return all that the next epoch depends on. A training without a checkpoint starts again from its seed."""
        return {}

    def restore(self, checkpoint: Arrays) -> None:
        raise NotImplementedError("a learner that makes checkpoints must also restore them")

    def advance(self, test: bool = False) -> None:
        """Train for one epoch. After the last, score the model on the validation data or, if `test`, the test data."""
        started, outcome = time.perf_counter(), self.outcome
        try:
            if not self.is_trained():  # It is already trained if a finished trial was restored in order to be tested.
                outcome.curve.append(self.step())
            if self.is_trained():
                self._conclude(test)
        except FloatingPointError as error:
            outcome.state, outcome.val_score, outcome.error = "diverged", None, str(error)
        outcome.seconds += time.perf_counter() - started

    def arrays(self, inspected: bool = False) -> Arrays:
        """Return a complete training's last predictions, and its model with all that it takes to run it."""
        assert self.predictions is not None
        model = self.model_arrays() | prefixed("preprocessing", self.task.preprocessing.arrays())
        if self.thresholds is not None:
            model["thresholds"] = self.thresholds
        arrays = {"predictions": self.predictions, **prefixed("network", model)}
        return arrays | self.inspection() if inspected else arrays

    def _conclude(self, test: bool) -> None:
        data, outcome = self.data, self.outcome
        optimism = 0.0 if self.recipe.refit else self.keep_best()
        if self.recipe.held_out:
            scores = self._score(data.test, "validation")
            outcome.selection_score, outcome.val_error = scores[data.metric], scores["standard_error"]
        elif test:
            scores = self._score(data.validation, "validation")
            outcome.kept_score, outcome.val_error = scores[data.metric], scores["standard_error"]
            if not self.recipe.refit:
                outcome.selection_score = scores[data.metric] - METRICS[data.metric].sign * optimism
            assert self.predictions is not None
            validation, training = data.targets[data.validation], data.targets[data.train]
            self.thresholds = self.target.choose_thresholds(self.predictions, validation, training)
            outcome.metrics |= self._score(data.test, "test") | self.order_sensitivity(data.test, "test")
        else:
            scores = self._score(data.validation, "validation")
            outcome.metrics |= scores | self.order_sensitivity(data.validation, "validation")
            outcome.val_score = scores[data.metric]
        outcome.state = "complete"

    def _score(self, examples: np.ndarray, stage: Stage) -> Scores:
        """Predict for the examples, keep those predictions, and score them."""
        values = self.data.targets[examples]
        self.predictions = self.predict(examples, stage)
        require_finite(self.predictions, "prediction")
        scores = self.target.scores(self.predictions, values, self.thresholds)
        error = self.target.standard_error(self.predictions, values)
        return scores | {"standard_error": error, "examples": len(examples)}


def require_finite(values: np.ndarray | float, name: str) -> None:
    """A training that raises this error counts as diverged."""
    if not np.isfinite(values).all():
        raise FloatingPointError(f"a {name} is not finite")
