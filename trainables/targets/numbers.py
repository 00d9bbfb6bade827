"""Targets that are numbers.

A network's output is the standardised target. Under the metric `poisson` it is instead the logarithm of the prediction
over the mean target.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trainables.targets.base import Loss, Scale, Target
from trainables.targets.metrics import METRICS

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# The widths of Huber losses, in standard deviations of the target.
L1_WIDTH = 0.05  # This is the L1 loss, but with a gradient that settles at the answer.
EXACT_WIDTHS = (0.25, 8.0)  # These hold at a learning rate of zero, and at its peak.
OUTLIER = 8  # robust spreads from the median
LEAST_LOG_COUNT = -30  # A predicted count is never exactly zero.
LEAST_SHARE_OF_MEAN = 0.01  # A learner that does not know the metric may predict a count of zero, or less.


@dataclass(frozen=True)
class Number(Target):
    kind = "real"

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("mae", "mse", "poisson", "correlation")

    def describe(self, values: np.ndarray) -> str:
        return f"a number from {values.min():.4g} to {values.max():.4g}"

    def problem(self, values: np.ndarray) -> str:
        if self.classes:
            return "targets must number the classes, if and only if kind is classes"
        if self.metric == "poisson" and values.min() < 0:
            return "poisson needs targets that are not negative"
        return ""

    def variance(self, values: np.ndarray) -> float:
        return float(values.var())

    def best_constant(self, values: np.ndarray, training: np.ndarray) -> np.ndarray:
        if self.metric == "poisson":  # One more example at the training mean keeps the constant above zero.
            return np.array([(values.sum() + (training.mean() or 1)) / (len(values) + 1)])
        return np.array([values.mean() if METRICS[self.metric].squared else np.median(values)])

    def encode(self, values: "Tensor", scale: Scale) -> "Tensor":
        if self.metric == "poisson":
            return (values / _typical_count(scale)).float()[:, None]
        return ((values - scale.mean) / scale.spread).float()[:, None]

    def loss(self, training: np.ndarray, device: "torch.device") -> Loss:
        from torch.nn import functional

        loss: Any = partial(functional.smooth_l1_loss, beta=L1_WIDTH)
        if self.metric == "poisson":
            loss = partial(functional.poisson_nll_loss, log_input=True)
        elif METRICS[self.metric].squared:
            loss = functional.mse_loss
        return lambda outputs, encoded, _: loss(outputs, encoded, reduction="sum")

    def fine_scale(self, values: np.ndarray, scale: Scale) -> Scale:
        """An absolute error is smoothed over a share of the spread, so one outlier must not set that spread."""
        return scale if METRICS[self.metric].squared else _robust_scale(values, scale)

    def least_loss(self, values: np.ndarray, scale: Scale) -> float:
        if self.metric != "poisson":
            return 0.0
        counts = values / _typical_count(scale)
        return float(np.mean(counts - counts * np.log(np.where(counts > 0, counts, 1))))

    def decode(self, outputs: "Tensor", scale: Scale) -> "Tensor":
        if self.metric == "poisson":
            return outputs.clamp(min=LEAST_LOG_COUNT).exp() * _typical_count(scale)
        return outputs * scale.spread + scale.mean

    def to_outputs(self, predictions: np.ndarray, scale: Scale) -> np.ndarray:
        if self.metric == "poisson":
            return np.log(predictions / _typical_count(scale))
        return (predictions - scale.mean) / scale.spread

    def regression_values(self, values: np.ndarray, scale: Scale) -> np.ndarray:
        if self.metric == "poisson":
            return np.log1p(values / _typical_count(scale))[:, None]
        if not METRICS[self.metric].squared:  # Least squares would chase outliers, which the metric hardly counts.
            median, spread = _robust_scale(values, scale)
            values = values.clip(median - OUTLIER * spread, median + OUTLIER * spread)
        return self.to_outputs(values, scale)[:, None]

    def losses(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray, scale: Scale) -> np.ndarray:
        """These are the losses that are trained, except that the absolute error is not smoothed."""
        if self.metric == "poisson":
            return METRICS["poisson"].each(predictions, values) / (2 * _typical_count(scale))
        errors = np.abs(predictions[:, 0] - values) / scale.spread
        return errors**2 if METRICS[self.metric].squared else errors

    def adjustment(self, training: np.ndarray) -> np.ndarray:
        """Under `poisson` it is the least prediction."""
        return np.array([LEAST_SHARE_OF_MEAN * (training.mean() or 1)] if self.metric == "poisson" else [])

    def adjusted(self, predictions: np.ndarray, adjustment: np.ndarray) -> np.ndarray:
        return np.maximum(predictions, adjustment) if len(adjustment) else predictions


@dataclass(frozen=True)
class WholeNumber(Number):
    """A number that can also be judged by `accuracy`, the share of answers that are exactly right."""

    kind = "integer"
    discrete = True

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("accuracy", *super().metrics)

    def best_constant(self, values: np.ndarray, training: np.ndarray) -> np.ndarray:
        if self.metric != "accuracy":
            return super().best_constant(values, training)
        distinct, counts = np.unique(values, return_counts=True)
        return distinct[[counts.argmax()]]

    def loss(self, training: np.ndarray, device: "torch.device") -> Loss:
        return _exact_loss if self.metric == "accuracy" else super().loss(training, device)

    def fine_scale(self, values: np.ndarray, scale: Scale) -> Scale:
        """Where only exact answers count, an error of one is large, however widely the values spread."""
        fine = super().fine_scale(values, scale)
        return Scale(fine.mean, 0.5) if self.metric == "accuracy" else fine

    def answers(self, predictions: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        return predictions[..., 0].round()

    def columns(self, predictions: np.ndarray, spread: np.ndarray, thresholds: np.ndarray | None) -> dict[str, Any]:
        """Only a model that was judged by its exact answers rounds them."""
        columns = super().columns(predictions, spread, thresholds)
        if self.metric == "accuracy" or self.format1:
            columns["prediction"] = self.answers(predictions).astype(np.int64)
        return columns

    def as_scored(self, predictions: np.ndarray) -> np.ndarray:
        """Format 1 rounded the predictions before every metric, and its studies go on doing so."""
        return predictions.round() if self.format1 else predictions


def _robust_scale(values: np.ndarray, scale: Scale) -> Scale:
    """Return the median, and the distance from it that two thirds of the other values stay within."""
    median = float(np.median(values))
    distances = np.abs(values[values != median] - median)
    return Scale(median, float(np.quantile(distances, 2 / 3, method="lower")) if len(distances) else scale.spread)


def _typical_count(scale: Scale) -> float:
    return scale.mean or 1.0


def _exact_loss(outputs: "Tensor", encoded: "Tensor", pace: "Tensor") -> "Tensor":
    """The loss for answers that count only if exact. It is squared at first, and nearly absolute at the end.

    An absolute loss sticks at the commonest answer. A squared loss leaves that answer for the mean, even where the
    network learns nothing.
    """
    from torch.nn import functional

    narrow, wide = EXACT_WIDTHS
    width = narrow + (wide - narrow) * pace
    return functional.huber_loss(outputs / width, encoded / width, reduction="sum") * width.square()
