"""The interface of a target. Importing it does not import torch.

Three words are used throughout. `values` are the true targets, one float for each example. `predictions` are a row for
each example: class probabilities, or one number in the target's units. `answers` are what follows from predictions:
a class, or a number.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from trainables.targets.metrics import METRICS, Scores

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# A batch's summed loss. It takes the outputs, the encoded targets, and the learning rate as a share of its peak.
Loss = Callable[["Tensor", "Tensor", "Tensor"], "Tensor"]

PERFECT = 0.9999  # A correlation never quite reaches 1.


class Scale(NamedTuple):
    """The mean and the standard deviation of the training examples' values."""

    mean: float
    spread: float


class Part(NamedTuple):
    """One of several targets."""

    name: str
    classes: tuple[str, ...]  # none for a number


@dataclass(frozen=True)
class Target(ABC):
    metric: str  # the objective, a key of METRICS
    classes: tuple[str, ...] = ()
    format1: bool = False  # the study began in format 1, and keeps that format's rules of scoring and choosing
    parts: tuple[Part, ...] = ()  # only `Several` has any

    kind: ClassVar[str]  # its key in TARGETS
    discrete: ClassVar[bool] = False  # two passes can give exactly the same answer, so changed answers can be counted

    # What the target is.

    @property
    def outputs(self) -> int:
        """The width of a prediction."""
        return 1

    @property
    @abstractmethod
    def metrics(self) -> tuple[str, ...]:
        """The metrics that have a meaning for it."""

    @property
    def has_logits(self) -> bool:
        """Whether its outputs are logarithms of odds or hazards, which separable examples drive without end."""
        return False

    def scale(self, training: np.ndarray) -> Scale:
        return Scale(float(training.mean()), float(training.std()) if np.ptp(training) else 1.0)

    def unit(self, scale: Scale) -> Any:
        """Return how large a typical difference between two predictions is."""
        return scale.spread

    def strata(self, values: np.ndarray) -> np.ndarray:
        """Return a number for each example, such that examples with like targets have like numbers."""
        return values

    def is_solved(self, score: float, values: np.ndarray) -> bool:
        """Whether this score on these examples leaves nothing to gain.

        A perfect score shows that only if a hundred of the examples are not of the commonest kind.
        """
        if self.format1 or METRICS[self.metric].scale == "loss" or score < PERFECT:
            return False
        return len(values) - np.unique(self.strata(values), return_counts=True)[1].max() >= 100

    def absent(self, values: np.ndarray) -> np.ndarray:
        """Return one value for each class that does not occur."""
        return np.setdiff1d(np.arange(len(self.classes)), values)

    @abstractmethod
    def describe(self, values: np.ndarray) -> str:
        """Return a few words on these values, for the user."""

    @abstractmethod
    def problem(self, values: np.ndarray) -> str:
        """Return the rule that these values break, or "" if they fit this target."""

    @abstractmethod
    def variance(self, values: np.ndarray) -> float:
        """Return the variance that permutation_variance is a share of."""

    @abstractmethod
    def best_constant(self, values: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Return the one prediction that scores best on `values`, which are some or all of the `training` values."""

    # How a network learns it.

    @abstractmethod
    def encode(self, values: "Tensor", scale: Scale) -> "Tensor":
        """Return the values in the form that the loss takes."""

    @abstractmethod
    def loss(self, training: np.ndarray, device: "torch.device") -> Loss:
        """Return a loss whose best prediction is also the metric's best."""

    def fine_scale(self, values: np.ndarray, scale: Scale) -> Scale:
        """Return the scale on which a calibration takes the loss. Only a linear `decode` may have another one."""
        return scale

    def least_loss(self, values: np.ndarray, scale: Scale) -> float:
        """Return the mean of `loss` for perfect outputs."""
        return 0.0

    @abstractmethod
    def decode(self, outputs: "Tensor", scale: Scale) -> "Tensor":
        """Turn a network's outputs into predictions."""

    @abstractmethod
    def to_outputs(self, predictions: np.ndarray, scale: Scale) -> np.ndarray:
        """Undo `decode`, so that predictions can be calibrated and blended."""

    @abstractmethod
    def losses(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray, scale: Scale) -> np.ndarray:
        """Return each example's validation loss."""

    # How other learners learn it.

    @abstractmethod
    def regression_values(self, values: np.ndarray, scale: Scale) -> np.ndarray:
        """Return [examples, outputs], such that a least-squares fit to them is close to linear in the outputs."""

    @property
    def estimator_type(self) -> str:
        """The type of estimator that can learn it."""
        return "regressor"

    def for_estimator(self, values: np.ndarray) -> np.ndarray:
        """Return what an estimator is fitted to."""
        return values

    def from_estimator(self, estimator: Any, features: np.ndarray) -> np.ndarray:
        """Return a fitted estimator's predictions."""
        return np.asarray(estimator.predict(features), np.float64).reshape(-1, 1)

    def adjustment(self, training: np.ndarray) -> np.ndarray:
        """Return what `adjusted` needs to know of the training values. It is empty if nothing is to be adjusted."""
        return np.zeros(0)

    def adjusted(self, predictions: np.ndarray, adjustment: np.ndarray) -> np.ndarray:
        """Adapt to the metric the predictions of a learner that was fitted without knowing it."""
        return predictions

    # How predictions become answers.

    def choose_thresholds(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray) -> np.ndarray | None:
        """Choose from validation predictions where one answer ends and the next begins. None if that is fixed."""
        return None

    def answers(self, predictions: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        return predictions[..., 0]

    def labels(self, answers: np.ndarray) -> np.ndarray:
        """Return answers or values as the user's file spells them."""
        return answers

    def truth_columns(self, values: np.ndarray) -> dict[str, Any]:
        """Return the columns in which test_predictions.csv gives these values."""
        return {"target": self.labels(values)}

    def in_units_of_last_output(self, values: np.ndarray) -> np.ndarray | None:
        """Return the values so that a chart can draw them beside the last output, or None if it cannot."""
        return values

    @property
    def explained(self) -> str:
        """What a larger value of `to_explain` speaks for."""
        return "a larger number"

    def to_explain(self, predictions: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return [rows, targets]: the quantity to explain. `answers` are those for each row's whole example."""
        return predictions

    def columns(self, predictions: np.ndarray, spread: np.ndarray, thresholds: np.ndarray | None) -> dict[str, Any]:
        """Return the columns of predictions.csv. `spread` is each output's standard deviation over orders."""
        return {"prediction": predictions[:, 0], "permutation_std": spread[:, 0]}

    # How predictions are scored.

    def as_scored(self, predictions: np.ndarray) -> np.ndarray:
        """Return the predictions as the metrics get them."""
        return predictions

    def per_example(self, predictions: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the objective's value for each example. Their mean is the score."""
        scored = self.as_scored(predictions)
        return METRICS[self.metric].values(scored, self.answers(scored), values)

    def score(self, predictions: np.ndarray, values: np.ndarray) -> float:
        return float(self.per_example(predictions, values).mean())

    def standard_error(self, predictions: np.ndarray, values: np.ndarray) -> float:
        return float(self.per_example(predictions, values).std() / math.sqrt(len(values)))

    def defined_metrics(self, predictions: np.ndarray, values: np.ndarray) -> list[str]:
        """Return the objective, and every other metric that is defined for these predictions."""
        return [name for name in self.metrics if name == self.metric or METRICS[name].is_defined(predictions, values)]

    def scores(self, predictions: np.ndarray, values: np.ndarray, thresholds: np.ndarray | None = None) -> Scores:
        scored = self.as_scored(predictions)
        answers = self.answers(scored, thresholds)
        names = self.defined_metrics(scored, values)
        return {name: float(METRICS[name].values(scored, answers, values).mean()) for name in names}
