"""Several targets that one model predicts together. The objective is the mean of their scores.

Values are [examples, targets], with NaN for a gap, and answers have a column for each target too. A prediction holds
the targets' own predictions side by side.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trainables.targets.base import Loss, Scale, Target
from trainables.targets.classes import Classes
from trainables.targets.metrics import METRICS, Scores
from trainables.targets.numbers import Number

if TYPE_CHECKING:
    import torch
    from torch import Tensor


class Single(NamedTuple):
    """One of the targets, and where to find it."""

    name: str
    target: Target
    column: int  # of values and answers
    outputs: slice  # of predictions

    def known(self, values: np.ndarray) -> np.ndarray:
        return values[~np.isnan(values[:, self.column]), self.column]

    def scale(self, scale: Any) -> Scale:
        return Scale(float(scale.mean[self.column]), float(scale.spread[self.column]))


def is_scorable(metric: str, values: np.ndarray) -> bool:
    """A metric that compares examples has no meaning where all have the same value."""
    return len(np.unique(values)) > (METRICS[metric].by_class or metric == "correlation")


def spread_over(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Turn the per-example values [..., rows] of some rows into those of all, with the same mean and influences."""
    score = values.mean(-1, keepdims=True)
    result = score.repeat(count, -1)
    result[..., rows] += (values - score) * count / len(rows)
    return result


@dataclass(frozen=True)
class Several(Target):
    """The targets are all classes, or all numbers."""

    kind = "several"

    @cached_property
    def singles(self) -> list[Single]:
        found, start = [], 0
        for column, (name, classes) in enumerate(self.parts):
            target = (Classes if classes else Number)(self.metric, classes)
            found.append(Single(name, target, column, slice(start, start := start + target.outputs)))
        return found

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        return self.has_logits

    @property
    def has_logits(self) -> bool:
        return bool(self.parts[0].classes)

    @property
    def outputs(self) -> int:
        return self.singles[-1].outputs.stop

    @property
    def metrics(self) -> tuple[str, ...]:
        return min((single.target.metrics for single in self.singles), key=len)

    @property
    def estimator_type(self) -> str:
        return "learner of several targets"

    def describe(self, values: np.ndarray) -> str:
        def one(single: Single) -> str:
            text, gaps = single.target.describe(single.known(values)), np.isnan(values[:, single.column]).mean()
            return f"{single.name}: {text}, {gaps:.0%} missing" if gaps else f"{single.name}: {text}"

        return f"the mean over {len(self.parts)} targets ({'; '.join(map(one, self.singles))})"

    def problem(self, values: np.ndarray) -> str:
        return next(filter(None, (single.target.problem(single.known(values)) for single in self.singles)), "")

    def strata(self, values: np.ndarray) -> np.ndarray:
        """Examples go by the rarest class that they have, so that each split gets its share of every rare class."""
        if not self.has_logits:
            ranks = np.where(
                np.isnan(values), np.nan, values.argsort(0).argsort(0) / (~np.isnan(values)).sum(0).clip(1)
            )
            return np.nanmean(ranks, 1)
        keys = np.full(values.shape, np.inf)
        for single in self.singles:
            labels, known = single.known(values).astype(int), ~np.isnan(values[:, single.column])
            # A class is ranked by its number of examples, and among equally rare ones by its place among the outputs.
            keys[known, single.column] = np.bincount(labels)[labels] * self.outputs + single.outputs.start + labels
        return np.unique(keys.min(1), return_inverse=True)[1].astype(np.float64)

    def scale(self, training: np.ndarray) -> Scale:
        """Both of its fields have an entry for each target."""
        return Scale(
            *np.array([single.target.scale(self._known_or_zero(single, training)) for single in self.singles]).T
        )

    def variance(self, values: np.ndarray) -> float:
        return sum(single.target.variance(self._known_or_zero(single, values)) for single in self.singles)

    def best_constant(self, values: np.ndarray, training: np.ndarray) -> np.ndarray:
        constants = []
        for single in self.singles:
            known, trained = single.known(values), self._known_or_zero(single, training)
            constants.append(single.target.best_constant(known if len(known) else trained, trained))
        return np.concatenate(constants)

    def absent(self, values: np.ndarray) -> np.ndarray:
        rows = [np.zeros((0, len(self.parts)))]
        for single in self.singles:
            absent = single.target.absent(single.known(values))
            rows.append(np.where(np.arange(len(self.parts)) == single.column, absent[:, None], np.nan))
        return np.vstack(rows)

    def encode(self, values: "Tensor", scale: Scale) -> "Tensor":
        """Each target's own encoding is one column, which is NaN for a gap."""
        import torch

        columns = [s.target.encode(values[:, s.column].nan_to_num(), s.scale(scale)).flatten() for s in self.singles]
        return torch.stack(columns, 1).float().masked_fill(values.isnan(), torch.nan)

    def loss(self, training: np.ndarray, device: "torch.device") -> Loss:
        """Batches must keep their shapes. So a gap gets a fixed output and target, whose loss is then taken off."""
        import torch

        losses = [single.target.loss(self._known_or_zero(single, training), device) for single in self.singles]
        widths, zero = [single.target.outputs for single in self.singles], torch.zeros(1, 1, device=device)
        filler = zero[0].long() if self.has_logits else zero
        of_a_gap = torch.stack([loss(zero.expand(1, w), filler, zero) for loss, w in zip(losses, widths, strict=True)])
        owners = torch.tensor(np.arange(len(widths)).repeat(widths), device=device)

        def mean_loss(outputs: "Tensor", encoded: "Tensor", pace: "Tensor") -> "Tensor":
            gaps, encoded = encoded.isnan(), encoded.nan_to_num()
            columns = encoded.long().unbind(1) if self.has_logits else encoded.split(1, 1)
            parts = outputs.masked_fill(gaps[:, owners], 0).split(widths, 1)
            each = [loss(own, truth, pace) for loss, own, truth in zip(losses, parts, columns, strict=True)]
            return (torch.stack(each) - gaps.sum(0) * of_a_gap).mean()

        return mean_loss

    def least_loss(self, values: np.ndarray, scale: Scale) -> float:
        each = (
            s.target.least_loss(rows, s.scale(scale)) * len(rows) for s in self.singles if len(rows := s.known(values))
        )
        return sum(each) / values.size

    def decode(self, outputs: "Tensor", scale: Scale) -> "Tensor":
        import torch

        return torch.cat([s.target.decode(outputs[:, s.outputs], s.scale(scale)) for s in self.singles], 1)

    def to_outputs(self, predictions: np.ndarray, scale: Scale) -> np.ndarray:
        each = [s.target.to_outputs(predictions[..., s.outputs], s.scale(scale)) for s in self.singles]
        return np.concatenate(each, -1)

    def losses(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray, scale: Scale) -> np.ndarray:
        total = np.zeros(len(values))
        for single, rows, own, known in self._present(predictions, values):
            total[rows] += single.target.losses(own, known, self._known_or_zero(single, training), single.scale(scale))
        return total / len(self.parts)

    def regression_values(self, values: np.ndarray, scale: Scale) -> np.ndarray:
        """A gap gets its target's mean, which shrinks a fit but does not tilt it."""
        result = np.zeros((len(values), self.outputs))
        for single, rows, _, known in self._present(result, values):
            own = single.target.regression_values(known, single.scale(scale))
            result[rows, single.outputs] = own - own.mean(0)
        return result

    def choose_thresholds(self, predictions: np.ndarray, values: np.ndarray, training: np.ndarray) -> np.ndarray | None:
        if not METRICS[self.metric].ranks:
            return None
        thresholds = np.ones(self.outputs)
        for single, _, own, known in self._present(predictions, values):
            thresholds[single.outputs] = single.target.choose_thresholds(
                own, known, self._known_or_zero(single, training)
            )
        return thresholds

    def answers(self, predictions: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        each = [s.target.answers(predictions[..., s.outputs], _part(thresholds, s)) for s in self.singles]
        return np.stack(each, -1)

    def columns(self, predictions: np.ndarray, spread: np.ndarray, thresholds: np.ndarray | None) -> dict[str, Any]:
        """Each column begins with its target's name."""
        return {
            f"{s.name}_{name}": column
            for s in self.singles
            for name, column in s.target.columns(
                predictions[:, s.outputs], spread[:, s.outputs], _part(thresholds, s)
            ).items()
        }

    @property
    def explained(self) -> str:
        of_classes = "the second of the named target's two classes, or the predicted one of more"
        return of_classes if self.has_logits else "a larger value of the named target"

    def to_explain(self, predictions: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return np.hstack([s.target.to_explain(predictions[:, s.outputs], answers[:, s.column]) for s in self.singles])

    def unit(self, scale: Scale) -> Any:
        return 1.0 if self.has_logits else scale.spread

    def in_units_of_last_output(self, values: np.ndarray) -> None:
        return None

    def per_example(self, predictions: np.ndarray, values: np.ndarray) -> np.ndarray:
        found = [
            spread_over(single.target.per_example(own, known), rows, len(values))
            for single, rows, own, known in self._scored(predictions, values)
        ]
        return np.mean(found, 0)

    def scores(self, predictions: np.ndarray, values: np.ndarray, thresholds: np.ndarray | None = None) -> Scores:
        each = [
            s.target.scores(own, known, _part(thresholds, s)) for s, _, own, known in self._scored(predictions, values)
        ]
        return mean_scores(each, self.metrics)

    def _present(self, predictions: np.ndarray, values: np.ndarray) -> Iterator[tuple[Single, Any, Any, Any]]:
        """Yield each target that has values, with their rows, and with its predictions and values in those rows."""
        for single in self.singles:
            if len(rows := np.flatnonzero(~np.isnan(values[:, single.column]))):
                yield single, rows, predictions[rows, single.outputs], values[rows, single.column]

    def _scored(self, predictions: np.ndarray, values: np.ndarray) -> list[tuple[Single, Any, Any, Any]]:
        present = list(self._present(predictions, values))
        return [found for found in present if is_scorable(self.metric, found[3])] or present

    def _known_or_zero(self, single: Single, values: np.ndarray) -> np.ndarray:
        """A small part of the examples may have no value of a target at all."""
        known = single.known(values)
        return known if len(known) else np.zeros(1)


def mean_scores(each: list[Scores], metrics: tuple[str, ...]) -> Scores:
    """Return each metric's mean over the targets for which it is defined."""
    found = {name: [scores[name] for scores in each if name in scores] for name in metrics}
    return {name: float(np.mean(values)) for name, values in found.items() if values}


def _part(thresholds: np.ndarray | None, single: Single) -> np.ndarray | None:
    return None if thresholds is None else thresholds[single.outputs]
