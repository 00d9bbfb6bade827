"""A target that is one of several classes. Its values are places in `classes`, and predictions are probabilities."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from trainables.targets import thresholds as threshold_choice
from trainables.targets.base import Loss, Scale, Target
from trainables.targets.metrics import METRICS

if TYPE_CHECKING:
    import torch
    from torch import Tensor

DESCRIBED_CLASSES = 8
LEAST_PROBABILITY = 1e-7  # Below it, a calibration takes all probabilities for the same.


@dataclass(frozen=True)
class Classes(Target):
    kind = "classes"
    discrete = True

    @property
    def outputs(self) -> int:
        return len(self.classes)

    @property
    def metrics(self) -> tuple[str, ...]:
        names = ("accuracy", "balanced_accuracy", "auroc", "average_precision", "log_loss")
        # Three classes have no order that a prediction could be correlated with.
        return names if len(self.classes) > 2 else (*names, "correlation")

    @property
    def has_logits(self) -> bool:
        return True

    def unit(self, scale: Scale) -> float:
        return 1.0

    def describe(self, values: np.ndarray) -> str:
        shares = self._counts(values) / len(values)
        listed = [f"{self.classes[i]} {shares[i]:.1%}" for i in (-shares).argsort(kind="stable")[:DESCRIBED_CLASSES]]
        if len(shares) > DESCRIBED_CLASSES:
            listed.append("...")
        return f"{len(shares)} classes ({', '.join(listed)})"

    def problem(self, values: np.ndarray) -> str:
        if np.isin(values, range(len(self.classes))).all():
            return ""
        return "targets must number the classes, if and only if kind is classes"

    def variance(self, values: np.ndarray) -> float:
        """The variance of the one-hot target, summed over the classes."""
        return float(1 - np.square(np.unique(values, return_counts=True)[1] / len(values)).sum())

    def best_constant(self, values: np.ndarray, training: np.ndarray) -> np.ndarray:
        shares = self.weights(training) * self._counts(values)
        if self.metric == "log_loss":  # A class that was not seen must not be impossible.
            shares = shares + 1 / len(self.classes)
        return shares / shares.sum()

    def weights(self, training: np.ndarray) -> np.ndarray:
        """Return how much an example of each class counts. Under balanced accuracy, all classes weigh the same."""
        if self.metric != "balanced_accuracy":
            return np.ones(len(self.classes))
        return len(training) / (len(self.classes) * self._counts(training).clip(min=1))

    def encode(self, values: "Tensor", scale: Scale) -> "Tensor":
        return values.long()

    def loss(self, training: np.ndarray, device: "torch.device") -> Loss:
        import torch

        weights = torch.tensor(self.weights(training), dtype=torch.float32).to(device)
        return lambda outputs, labels, _: torch.nn.functional.cross_entropy(outputs, labels, weights, reduction="sum")

    def decode(self, outputs: "Tensor", scale: Scale) -> "Tensor":
        return outputs.softmax(1)

    def to_outputs(self, predictions: np.ndarray, scale: Scale) -> np.ndarray:
        logits = np.log(predictions.clip(min=LEAST_PROBABILITY))
        return logits - logits.mean(-1, keepdims=True)

    def regression_values(self, values: np.ndarray, scale: Scale) -> np.ndarray:
        return np.eye(len(self.classes))[values.astype(int)] - 1 / len(self.classes)

    def losses(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray, scale: Scale) -> np.ndarray:
        labels = values.astype(int)
        each = -np.log(predictions[np.arange(len(values)), labels].clip(min=1e-30))
        return each if self.format1 else each * self.weights(training)[labels]

    @property
    def estimator_type(self) -> str:
        return "classifier"

    def for_estimator(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.int64)

    def from_estimator(self, estimator: Any, features: np.ndarray) -> np.ndarray:
        """An estimator has no column for a class that none of its training examples had."""
        probabilities = np.zeros((len(features), len(self.classes)))
        probabilities[:, np.asarray(estimator.classes_, int)] = estimator.predict_proba(features)
        return probabilities

    def adjustment(self, training: np.ndarray) -> np.ndarray:
        return self.weights(training) if self.metric == "balanced_accuracy" else np.zeros(0)

    def adjusted(self, predictions: np.ndarray, adjustment: np.ndarray) -> np.ndarray:
        """Weighting the probabilities has the effect that weighting the training examples would have had."""
        if not len(adjustment):
            return predictions
        weighted = predictions * adjustment
        return weighted / weighted.sum(-1, keepdims=True)

    def choose_thresholds(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray) -> np.ndarray | None:
        if not METRICS[self.metric].ranks or self.format1:
            return None
        counts = self._counts(training).clip(min=1)
        return threshold_choice.choose(counts / counts.sum(), predictions, values)

    def answers(self, predictions: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        """Return the class that is likeliest, relative to its threshold if there are thresholds."""
        return (predictions if thresholds is None else predictions / thresholds).argmax(-1)

    def labels(self, answers: np.ndarray) -> np.ndarray:
        return np.array(self.classes, object)[answers.astype(int)]

    def in_units_of_last_output(self, values: np.ndarray) -> np.ndarray:
        return values == len(self.classes) - 1

    @property
    def explained(self) -> str:
        return f'the class "{self.classes[1]}"' if len(self.classes) == 2 else "the example's predicted class"

    def to_explain(self, predictions: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """The log odds of the second of two classes, or of the example's predicted class of more."""
        wanted = np.ones(len(answers), int) if len(self.classes) == 2 else answers
        is_wanted = np.arange(len(self.classes)) == wanted[:, None]
        own, others = (np.where(side, predictions, 0).sum(1, keepdims=True) for side in (is_wanted, ~is_wanted))
        return np.log(own.clip(min=1e-300)) - np.log(others.clip(min=1e-300))

    def columns(self, predictions: np.ndarray, spread: np.ndarray, thresholds: np.ndarray | None) -> dict[str, Any]:
        """Classes whose names are all whole numbers are given as numbers."""
        answers = self.answers(predictions, thresholds)
        numeric = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in self.classes)
        return {
            "prediction": np.array([int(name) if numeric else name for name in self.classes])[answers],
            "permutation_std": spread[np.arange(len(answers)), answers],
            **{f"probability_{name}": predictions[:, i] for i, name in enumerate(self.classes)},
        }

    def _counts(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(values.astype(int), minlength=len(self.classes))
