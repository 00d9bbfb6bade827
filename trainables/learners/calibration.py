"""Calibrating out-of-fold scores, and blending several sets of them by how well they do.

A score is a row for each example, on any scale. Calibration turns it into outputs, which are what a network's last
layer gives. It minimises the target's own loss, so it needs no code for particular targets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from trainables.targets import Target
from trainables.targets.base import Scale

if TYPE_CHECKING:  # The driver imports this module, and needs no torch.
    from torch import Tensor

SHRINKAGE = 10  # A blend's weights are pulled towards a plain mean about as strongly as by this many examples.
MOST_EXAMPLES = 10_000  # A handful of coefficients needs no more.
LEAST_SPREAD = 1e-6  # Scores that vary less are only rounding, and get a slope of zero.
LEAST_SLOPE = 0.02  # Scores that look useless are flattened, but keep their order. They are never turned round.
CLASS_PRIOR = 2.0  # This penalty on the squared slope keeps classes that are told apart without error from certainty.


@dataclass(frozen=True)
class Calibration:
    """outputs = slope * scores + shift, for each of several sets of scores."""

    slopes: np.ndarray  # [sets]
    shifts: np.ndarray  # [sets, outputs]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.slopes[:, None, None] * scores + self.shifts[:, None]


@dataclass(frozen=True)
class Calibrator:
    """It holds the true values of the examples whose scores it is given."""

    target: Target
    scale: Scale
    values: np.ndarray

    def calibrate(self, scores: np.ndarray, are_outputs: bool = False) -> Calibration:
        """Fit each set of scores [sets, examples, outputs]. If they `are_outputs` already, lean towards no change."""
        sample, (origin, unit) = self._sample(), self._frame
        scores, (sets, _, width) = scores[:, sample], scores.shape
        centres = scores.mean(1)
        spreads = (scores - centres[:, None]).std((1, 2))
        varies = spreads > LEAST_SPREAD * unit
        standard = (scores - centres[:, None]) / np.where(varies, spreads, np.inf)[:, None, None]
        # A class that does not occur must not become impossible. It counts once, with middling scores.
        absent = self.target.absent(self.values[sample])
        padded = _tensor(np.pad(standard, ((0, 0), (0, len(absent)), (0, 0))))
        loss = self._loss(np.concatenate([self.values[sample], absent]), sets)

        # Each set has a slope on its standardised scores, and then a shift for each output.
        unchanged = np.column_stack([spreads, centres - origin]) / unit
        start = unchanged if are_outputs or not self.target.has_logits else np.eye(1, 1 + width).repeat(sets, 0) / 2
        pulled_to = _tensor(unchanged * are_outputs)
        pull = _tensor(np.array([self.target.has_logits, *[are_outputs and len(absent) > 0] * width]) * CLASS_PRIOR)

        def objective(given: "Tensor") -> "Tensor":
            """The sets do not interact, so one call of the optimiser serves all."""
            outputs = given[:, None, :1] * padded + given[:, None, 1:]
            return (loss(outputs.flatten(0, 1)) + (pull * (given - pulled_to).square()).sum()) / len(sample)

        least = np.column_stack([np.minimum(start[:, 0], LEAST_SLOPE), np.full((sets, width), -np.inf)])
        found = unit * _minimum(objective, start, least)
        slopes = found[:, 0] / np.where(varies, spreads, np.inf)
        return Calibration(slopes, origin + found[:, 1:] - slopes[:, None] * centres)

    def average(self, scores: np.ndarray, least: float = 0) -> "Blend":
        """Blend variants of one model, with more weight on those that have less loss by themselves.

        The more examples there are, the faster a weight falls with the loss. So little evidence leaves nearly a plain
        mean, and much evidence leaves the best variant alone.
        """
        each, sample = self.calibrate(scores), self._sample()
        outputs, loss = each(scores), self._loss(self.values[sample], 1)
        losses = np.array([loss(self._framed(rows[sample])).item() for rows in outputs]) / len(sample)
        losses = (losses - self.target.least_loss(self.values[sample], self.scale)).clip(min=1e-12)
        return self._blend(each, outputs, (losses.min() / losses) ** np.sqrt(len(sample)), least)

    def stack(self, scores: np.ndarray, are_outputs: bool = False, least: float = 0) -> "Blend":
        """Blend unlike models, with the weights that give the least loss together.

        The weights are shrunk towards a plain mean, from which only enough evidence moves them. The loss enters by
        its logarithm, so that this holds at any scale.
        """
        each, sample = self.calibrate(scores, are_outputs), self._sample()
        outputs = each(scores)
        sampled = self._framed(outputs[:, sample])
        loss, floor = self._loss(self.values[sample], 1), self.target.least_loss(self.values[sample], self.scale)

        def objective(logits: "Tensor") -> "Tensor":
            mean_loss = loss((logits.softmax(0)[:, None, None] * sampled).sum(0)) / len(sample)
            unevenness = logits.softmax(0) @ logits.log_softmax(0)
            return (mean_loss - floor).clamp(min=1e-12).log() + SHRINKAGE * unevenness / len(sample)

        logits = _minimum(objective, np.zeros(len(scores)))
        return self._blend(each, outputs, np.exp(logits - logits.max()), least)

    def _blend(self, each: Calibration, outputs: np.ndarray, weights: np.ndarray, least: float) -> "Blend":
        """Calibrate the weighted mean of the outputs.

        The largest of `weights` is 1. Those under `least` of their total are dropped, but never the largest.
        """
        weights = np.where(weights < min(least * weights.sum(), 1), 0, weights)
        weights /= weights.sum()
        whole = self.calibrate(np.tensordot(weights, outputs, 1)[None], are_outputs=True)
        slope, shift = whole.slopes[0], whole.shifts[0]
        return Blend(weights, slope * weights * each.slopes, slope * weights @ each.shifts + shift)

    @cached_property
    def _frame(self) -> tuple[float, float]:
        """The origin and the unit, in outputs, of the scale on which losses are taken."""
        fine = self.target.fine_scale(self.values, self.scale)
        if fine is self.scale:
            return 0.0, 1.0
        return (fine.mean - self.scale.mean) / self.scale.spread, fine.spread / self.scale.spread

    def _framed(self, outputs: np.ndarray) -> "Tensor":
        return _tensor((outputs - self._frame[0]) / self._frame[1])

    def _sample(self) -> np.ndarray:
        """Take examples evenly along their sorted values, so that a rare class keeps its share."""
        count = min(len(self.values), MOST_EXAMPLES)
        order = self.target.strata(self.values).argsort(kind="stable")
        return order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]

    def _loss(self, values: np.ndarray, copies: int) -> Callable[["Tensor"], "Tensor"]:
        """Return the summed loss of framed outputs for so many copies of these values, one after another."""
        import torch

        fine = self.target.fine_scale(self.values, self.scale)
        encoded = torch.cat([self.target.encode(torch.tensor(values), fine)] * copies)
        loss = self.target.loss(self.values, torch.device("cpu"))
        return lambda outputs: loss(outputs, encoded, torch.zeros(()))


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # [sets]: each set's share; they add up to one
    slopes: np.ndarray  # [sets]
    shift: np.ndarray  # [outputs]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores [sets, examples, outputs] into outputs [examples, outputs]."""
        return np.tensordot(self.slopes, scores, 1) + self.shift


def _tensor(array: np.ndarray) -> "Tensor":
    import torch

    return torch.tensor(array, dtype=torch.float32)


def _minimum(
    objective: Callable[["Tensor"], "Tensor"], start: np.ndarray, least: np.ndarray | None = None
) -> np.ndarray:
    """Return the array, of the shape of `start`, that minimises the objective."""
    import torch
    from scipy.optimize import Bounds, minimize

    def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        given = _tensor(flat.reshape(start.shape)).requires_grad_()
        value = objective(given)
        return value.item(), torch.autograd.grad(value, given)[0].double().numpy().ravel()

    bounds, options = None if least is None else Bounds(least.ravel()), {"maxiter": 40, "ftol": 1e-6}
    found = minimize(value_and_gradient, start.ravel(), method="L-BFGS-B", jac=True, bounds=bounds, options=options)
    return found.x.reshape(start.shape)


def decoded(target: Target, scale: Scale, outputs: np.ndarray) -> np.ndarray:
    """Turn outputs [..., outputs] into predictions."""
    import torch

    rows = torch.tensor(outputs.reshape(-1, outputs.shape[-1]), dtype=torch.float64)
    return target.decode(rows, scale).numpy().reshape(outputs.shape)


def recalibrated(target: Target, scale: Scale, predictions: np.ndarray, calibration: np.ndarray | None) -> np.ndarray:
    """Apply a saved calibration, which is a slope followed by the shifts, to predictions [..., outputs]."""
    if calibration is None:
        return predictions
    return decoded(target, scale, calibration[0] * target.to_outputs(predictions, scale) + calibration[1:])
