"""One training of any learner: what it is asked to do, what it reports, and how its result is scored."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from trainables.data.preprocessing import Prepared
from trainables.learners.calibration import Calibrator, recalibrated
from trainables.storage import Arrays, prefixed
from trainables.targets.metrics import METRICS, Scores

Params = dict[str, Any]  # hyperparameters by name
State = Literal["running", "complete", "pruned", "diverged", "failed"]
Stage = Literal["validation", "test"]


@dataclass(frozen=True)
class Member:
    """A tested run of another model, which an ensemble may combine."""

    name: str  # of its model in the study
    learner: str | dict[str, Any]  # as JSON
    params: Params
    arrays: Arrays  # as Training.arrays gave them
    outcome: "Outcome"


@dataclass(frozen=True)
class Recipe:
    """With the learner and the task's data, this decides every number of a training on the CPU."""

    params: Params  # the hyperparameters of training and inference
    model_params: Params  # the hyperparameters that the model is built with
    epochs: int
    patience: int | None
    seed: int
    # For inner cross-validation, the part of each training example and then of each validation example. Every part
    # is predicted by a model that did not train on it. No model trains on the part -1.
    parts: tuple[int, ...] = ()
    refit: bool = False  # Train on the validation examples too, and keep the last weights. Format 1 did so under folds.
    members: tuple[Member, ...] = ()  # of an ensemble
    cuda_graph: bool = False  # On a GPU, use our Triton kernels and replay the step as a CUDA graph.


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
    device: str = ""  # and on what: "cpu" or "cuda"
    invariant: bool = True  # Order cannot change its predictions, by construction.
    # Only the runs after a search have the next three. None of the three has seen test data.
    kept_score: float | None = None  # of the kept model on all validation examples, even if it trained on them
    selection_score: float | None = None  # Without inner parts models are ranked by this: kept_score less optimism.
    val_error: float = 0.0  # the standard error of both
    # Under inner cross-validation, trials and models are chosen by their calibrated out-of-fold loss instead.
    selection_loss: float | None = None
    loss_error: float = 0.0
    optimism: float = 0.0  # by how much the choice of an epoch flatters the loss or the score that chose it
    shares: Scores = field(default_factory=dict)  # of an ensemble's members, by name


class Training(ABC):
    """A learner's subclass fits and predicts. This class decides which examples are scored, alike for all learners."""

    device_type = "cpu"

    def __init__(self, task: Prepared, recipe: Recipe) -> None:
        self.task, self.data, self.target, self.recipe = task, task.data, task.data.target, recipe
        self.scale, self.parts = task.preprocessing.scale, np.array(recipe.parts, np.int64)
        untested = np.concatenate([self.data.train, self.data.validation])
        # These are the examples that it may train on, and those that it is judged on before the test.
        self.examples, self.validation = untested if recipe.refit else self.data.train, self.data.validation
        if recipe.parts:
            self.examples, self.validation = untested[self.parts >= 0], untested
        self.outcome = Outcome()
        self.predictions: dict[Stage, np.ndarray] = {}  # once it is complete
        self.thresholds: np.ndarray | None = None
        self.calibration: np.ndarray | None = None

    @abstractmethod
    def step(self) -> Scores:
        """Train on `self.examples` for an epoch, and return its row of the curve."""

    @abstractmethod
    def is_trained(self) -> bool: ...

    @abstractmethod
    def predict(self, stage: Stage) -> np.ndarray:
        """Return [examples, outputs] for `examples_of(stage)`. No example's own target may have a part in its row."""

    @abstractmethod
    def order_sensitivity(self, stage: Stage) -> Scores:
        """Return permutation_variance and its relatives."""

    @abstractmethod
    def model_arrays(self) -> Arrays:
        """Return all that `Learner.load` needs."""

    def restore_best(self) -> None:  # noqa: B027  (Without epochs there is nothing to do.)
        """Go back to the best epoch."""

    def optimism(self) -> float:
        """Return by how much the choice of that epoch flatters the score or the loss that chose it."""
        return 0.0

    def inspection(self) -> Arrays:
        """Return what the report shows of the trained model."""
        return {}

    def checkpoint(self) -> Arrays:
        """Return all that the next epoch depends on. A training without a checkpoint starts again from its seed."""
        return {}

    def restore(self, checkpoint: Arrays) -> None:
        raise NotImplementedError("a learner that makes checkpoints must also restore them")

    def examples_of(self, stage: Stage) -> np.ndarray:
        return self.data.test if stage == "test" else self.validation

    def no_order_sensitivity(self, stage: Stage) -> Scores:
        """Return zero for each figure that has a meaning for the task."""
        names = ["flip_share"] if self.target.discrete else []
        if self.target.variance(self.data.targets[self.examples_of(stage)]):
            names += ["permutation_variance", "permutation_variance_averaged", "permutation_variance_elements"]
            if self.data.sets.max_members > 1:
                names.append("permutation_variance_members")
        return dict.fromkeys(names, 0.0)

    def validation_row(self, predictions: np.ndarray) -> Scores:
        """Return the one row of a curve without epochs."""
        require_finite(predictions, "prediction")
        values = self.data.targets[self.validation]
        losses = self.target.losses(predictions, values, self.data.targets[self.examples], self.scale)
        scores = {"loss": float(losses.mean()), **self.target.scores(predictions, values)}
        self.outcome.val_score = scores[self.data.metric]
        return {f"val_{name}": value for name, value in scores.items()}

    def advance(self, test: bool = False) -> None:
        """Train for one epoch. After the last, score the model on the validation data or, if `test`, the test data."""
        started, outcome = time.perf_counter(), self.outcome
        outcome.device = self.device_type
        try:
            if not self.is_trained():  # It is already trained if a finished trial was restored in order to be tested.
                outcome.curve.append(self.step())
            if self.is_trained():
                self._conclude(test)
        except FloatingPointError as error:
            outcome.state, outcome.val_score, outcome.error = "diverged", None, str(error)
        outcome.seconds += time.perf_counter() - started

    def arrays(self, inspected: bool = False) -> Arrays:
        """Return a tested training's predictions, and its model with all that it takes to run it."""
        model = self.model_arrays() | prefixed("preprocessing", self.task.preprocessing.arrays())
        for name, array in {"thresholds": self.thresholds, "calibration": self.calibration}.items():
            if array is not None:
                model[name] = array
        arrays = {"predictions": self.predictions["test"], "validation": self.predictions["validation"]}
        return arrays | prefixed("network", model) | (self.inspection() if inspected else {})

    def _conclude(self, test: bool) -> None:
        data, outcome, values = self.data, self.outcome, self.data.targets[self.validation]
        if not self.recipe.refit:
            self.restore_best()
            outcome.optimism = self.optimism()
        optimism = outcome.optimism
        scores = self._score("validation")
        if self.recipe.parts:
            losses = self.target.losses(self.predictions["validation"], values, values, self.scale)
            outcome.selection_loss = float(losses.mean()) + optimism
            outcome.loss_error, optimism = float(losses.std() / np.sqrt(len(losses))), 0.0
        if self.recipe.parts or not test:
            outcome.val_score = scores[data.metric]
        if test:
            outcome.kept_score, outcome.val_error = scores[data.metric], scores["standard_error"]
            if not self.recipe.refit:
                outcome.selection_score = scores[data.metric] - METRICS[data.metric].sign * optimism
            training = data.targets[self.examples if self.recipe.parts else data.train]
            self.thresholds = self.target.choose_thresholds(self.predictions["validation"], values, training)
            outcome.metrics |= self._score("test") | self.order_sensitivity("test")
        else:
            outcome.metrics |= scores | self.order_sensitivity("validation")
        outcome.state = "complete"

    def _score(self, stage: Stage) -> Scores:
        """Predict, keep the predictions, and score them. Out-of-fold predictions first decide the calibration."""
        predictions, values = self.predict(stage), self.data.targets[self.examples_of(stage)]
        require_finite(predictions, "prediction")
        if self.recipe.parts and stage == "validation":
            outputs = self.target.to_outputs(predictions, self.scale)[None]
            found = Calibrator(self.target, self.scale, values).calibrate(outputs, are_outputs=True)
            self.calibration = np.concatenate([found.slopes, found.shifts[0]])
        predictions = self.predictions[stage] = recalibrated(self.target, self.scale, predictions, self.calibration)
        scores = self.target.scores(predictions, values, self.thresholds)
        return scores | {"standard_error": self.target.standard_error(predictions, values), "examples": len(values)}


def require_finite(values: np.ndarray | float, name: str) -> None:
    """A training that raises this error counts as diverged."""
    if not np.isfinite(values).all():
        raise FloatingPointError(f"a {name} is not finite")
