"""Watching a training on validation data: which epoch to keep, when to stop, and how much that choice flatters."""

import math
from dataclasses import dataclass, field

import numpy as np

from trainables.data import Dataset
from trainables.data.preprocessing import Prepared
from trainables.targets import metrics
from trainables.targets.metrics import METRICS, Scores

MONITORED = 2000  # validation examples that are scored after each epoch


def monitoring(data: Dataset, mc_samples: int) -> tuple[np.ndarray, int]:
    """The validation examples that every trial scores after each epoch, and how many passes to average.

    Past the first, passes stop at half as many as the epoch itself made, so that watching stays cheap.
    """
    examples = np.random.default_rng(0).permutation(data.validation)[:MONITORED]
    return examples, min(mc_samples, max(1, len(data.train) // (2 * len(examples))))


def losses(task: Prepared, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The loss that is trained, for each example. Where training smooths the absolute error, this does not."""
    data, scaling = task.data, task.preprocessing
    if data.kind == "classes":
        labels = targets.astype(int)
        weights = metrics.class_weights(data.metric, data.targets[data.train], len(data.classes))
        each = -np.log(predictions[np.arange(len(targets)), labels].clip(min=1e-30))
        return each if data.format1 else each * weights[labels]
    if data.metric == "poisson":
        return METRICS["poisson"].each(predictions, targets) / (2 * scaling.typical_count)
    errors = np.abs(predictions[:, 0] - targets) / scaling.target_scale
    return errors**2 if METRICS[data.metric].squared else errors


@dataclass
class Monitor:
    """Its fields are part of a checkpoint."""

    best: tuple[float, float] = (
        -math.inf,
        -math.inf,
    )  # the kept epoch's score, higher being better, and minus its loss
    least_loss: float = math.inf
    progressed: int = 0  # the last epoch at which the score or the loss improved
    # For each epoch: its signed score and minus its loss, on each half of the examples and then on all.
    history: list[list[tuple[float, float]]] = field(default_factory=list)

    def observe(self, task: Prepared, epoch: int, examples: np.ndarray, predictions: np.ndarray) -> tuple[Scores, bool]:
        """The epoch's validation scores, and whether its weights are the best so far."""
        data, targets = task.data, task.data.targets[examples]
        each, scored, sign = losses(task, predictions, targets), data.as_scored(predictions), METRICS[data.metric].sign
        scores, loss = metrics.scores(data.kind, scored, targets, data.metric), float(each.mean())
        rank_key = (sign * scores[data.metric], -loss)
        if len(examples) > 1:
            order = targets.argsort(kind="stable")  # so that the halves have like targets
            halves = [
                (sign * metrics.score(data.metric, data.kind, scored[half], targets[half]), -float(each[half].mean()))
                for half in (order[::2], order[1::2])
            ]
            self.history.append([*halves, rank_key])
        improved = rank_key > tuple(self.best)
        if improved:
            self.best, self.progressed = rank_key, epoch
        if loss < self.least_loss:
            self.least_loss, self.progressed = loss, epoch
        return {f"val_{name}": value for name, value in {"loss": loss, **scores}.items()}, improved

    def optimism(self) -> float:
        """By how much the kept epoch's score is too good, because it is the best of many noisy ones.

        Each half of the examples chooses an epoch, and the other half scores it.
        """
        if not self.history:
            return 0.0
        first, second, kept = (max(self.history, key=lambda epoch: tuple(epoch[part])) for part in range(3))
        return max(0.0, (kept[0][0] + kept[1][0] - first[1][0] - second[0][0]) / 2)
