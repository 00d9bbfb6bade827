"""Watching a training on validation data: which epoch to keep, when to stop, and how much that choice flatters."""

import math
from dataclasses import dataclass, field

import numpy as np

from trainables.data.preprocessing import Prepared
from trainables.learners.calibration import recalibrated
from trainables.targets.metrics import METRICS, Scores, epoch_key

SLOPES = (0.7, 0.5, 0.35, 0.25, 0.15)  # With `by_loss`, outputs are also scaled by these, and the least loss counts.
MONITORED = 2000  # At most this many validation examples are scored after each epoch.


def monitoring(validation: np.ndarray, training: int, mc_samples: int) -> tuple[np.ndarray, int]:
    """Return the places in `validation` that every trial scores after each epoch, and how many passes to average.

    Watching must stay cheap. So there is one pass, or as many as predict half as many examples as the epoch trained on.
    """
    places = np.random.default_rng(0).permutation(len(validation))[:MONITORED]
    return places, min(mc_samples, max(1, training // (2 * len(places))))


def _softened_losses(task: Prepared, predictions: np.ndarray, values: np.ndarray, slope: float) -> np.ndarray:
    """A network grows too sure of itself long before it stops learning. Calibration will undo that, so allow for it."""
    data, scale = task.data, task.preprocessing.scale
    softened = recalibrated(data.target, scale, predictions, np.array([slope, 0]))
    return data.target.losses(softened, values, data.targets[data.train], scale)


@dataclass
class Monitor:
    """A checkpoint saves these fields, in this order. A pair is what `epoch_key` returns."""

    best: tuple[float, float] = (-math.inf, -math.inf)  # the pair of the kept epoch
    least_loss: float = math.inf
    progressed: int = 0  # the last epoch at which the score or the loss improved
    history: list[list[tuple[float, float]]] = field(default_factory=list)  # each epoch's pair on each half, and on all
    by_loss: bool = False

    def observe(self, task: Prepared, epoch: int, examples: np.ndarray, predictions: np.ndarray) -> tuple[Scores, bool]:
        """Return the epoch's validation scores, and whether its weights are the best so far."""
        data, target = task.data, task.data.target
        values, sign = data.targets[examples], METRICS[data.metric].sign
        losses = target.losses(predictions, values, data.targets[data.train], task.preprocessing.scale)
        if self.by_loss:
            losses = min((losses, *(_softened_losses(task, predictions, values, s) for s in SLOPES)), key=np.mean)
        scores, loss = target.scores(predictions, values), float(losses.mean())
        rank_key = epoch_key(sign * scores[data.metric], loss, self.by_loss)
        if len(examples) > 1:
            order = target.strata(values).argsort(kind="stable")  # This gives the two halves like targets.
            halves = [
                epoch_key(
                    sign * target.score(predictions[half], values[half]), float(losses[half].mean()), self.by_loss
                )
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
        """Estimate by how much the kept epoch's score (or loss) is too good, because it is the best of many noisy ones.

        Each half of the examples chooses an epoch, and the other half scores it.
        """
        if not self.history:
            return 0.0
        first, second, kept = (max(self.history, key=lambda epoch: tuple(epoch[part])) for part in range(3))
        return max(0.0, (kept[0][0] + kept[1][0] - first[1][0] - second[0][0]) / 2)
