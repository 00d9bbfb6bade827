"""A time to an event, which is censored for some examples. A prediction is a risk: the log of a relative hazard.

A value is the time of the event, or minus the time of censoring. So sorting values also groups them by event, which
stratifies every split.

The model is Cox's, with the baseline hazard fixed at the training examples' Nelson-Aalen estimate. Each example then
has a loss of its own, that of a Poisson count, so batches can be of any size and no risk set has to fit into one.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from trainables.targets.base import Loss, Scale, Target

if TYPE_CHECKING:
    import torch
    from torch import Tensor

LEAST_TIME = 1e-30  # It stands for a time of zero, which has no sign.
MOST_RISK = 20


def values_of(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    return np.where(events, 1, -1) * np.maximum(times, LEAST_TIME)


@dataclass(frozen=True)
class Survival(Target):
    kind = "survival"

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("c_index",)

    @property
    def has_logits(self) -> bool:
        return True

    @property
    def explained(self) -> str:
        return "a higher risk"

    def describe(self, values: np.ndarray) -> str:
        return f"a time of up to {np.abs(values).max():.4g}, with {(values > 0).sum():,} events"

    def problem(self, values: np.ndarray) -> str:
        return "" if values.all() and (values > 0).any() else "survival needs an event, and no value may be zero"

    def scale(self, training: np.ndarray) -> Scale:
        return Scale(0.0, 1.0)

    def variance(self, values: np.ndarray) -> float:
        """No true risk is known, so permutation_variance is the plain variance of the log hazard."""
        return 1.0

    def best_constant(self, values: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Half an event is added to both sides, so that examples without any have a finite risk."""
        return np.log([((values > 0).sum() + 0.5) / (_expected(values, training).sum() + 0.5)])

    def encode(self, values: "Tensor", scale: Scale) -> "Tensor":
        return values[:, None]

    def loss(self, training: np.ndarray, device: "torch.device") -> Loss:
        import torch

        times, hazards = (torch.tensor(array).to(device) for array in _baseline(training))
        log_hazards = hazards.log().float()

        def deviance(risks: "Tensor", values: "Tensor", _: "Tensor") -> "Tensor":
            log_expected = log_hazards[torch.searchsorted(times, values.abs(), right=True)] + risks
            return (log_expected.clamp(max=MOST_RISK).exp() - (values > 0) * (1 + log_expected)).sum()

        return deviance

    def decode(self, outputs: "Tensor", scale: Scale) -> "Tensor":
        return outputs

    def to_outputs(self, predictions: np.ndarray, scale: Scale) -> np.ndarray:
        return predictions

    def losses(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray, scale: Scale) -> np.ndarray:
        log_expected = np.log(_expected(values, training)) + predictions[:, 0]
        return np.exp(log_expected.clip(max=MOST_RISK)) - (values > 0) * (1 + log_expected)

    def regression_values(self, values: np.ndarray, scale: Scale) -> np.ndarray:
        """The martingale residuals, scaled so that a least-squares fit is one Newton step from equal risks."""
        expected = _expected(values, values)
        return ((values > 0) - expected)[:, None] / expected.mean()

    def for_estimator(self, values: np.ndarray) -> np.ndarray:
        return self.regression_values(values, self.scale(values))[:, 0]

    def truth_columns(self, values: np.ndarray) -> dict[str, Any]:
        return {"target": np.where(np.abs(values) > LEAST_TIME, np.abs(values), 0), "event": (values > 0) * 1}

    def in_units_of_last_output(self, values: np.ndarray) -> None:
        return None


def _baseline(training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the times of events, and the cumulative hazard before the first and from each on. It is never zero."""
    times, events = np.unique(training[training > 0], return_counts=True)
    at_risk = len(training) - np.sort(np.abs(training)).searchsorted(times)
    return times, np.concatenate([[0.5 / len(training)], np.cumsum(events / at_risk)])


def _expected(values: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Return how many events each example would have had by its time, at a risk of zero."""
    times, hazards = _baseline(training)
    return hazards[times.searchsorted(np.abs(values), "right")]
