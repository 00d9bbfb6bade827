"""Where one predicted class ends and the next begins, for objectives that judge only the order of probabilities.

A model answers with the class whose probability is highest relative to that class's threshold.
"""

import numpy as np

from trainables.data import Dataset
from trainables.targets.metrics import METRICS

CLEAR_GAIN = 2  # standard errors


def class_shares(data: Dataset) -> np.ndarray:
    """Among the training examples; a class that has none counts as having one."""
    counts = np.bincount(data.targets[data.train].astype(int), minlength=len(data.classes)).clip(min=1)
    return counts / counts.sum()


def choose(data: Dataset, predictions: np.ndarray) -> np.ndarray | None:
    """From the predictions for the validation examples; None where the likeliest class is the answer.

    The classes' shares give the best balanced accuracy if the probabilities are right. Of two classes, another
    threshold takes their place only where it does clearly better, since a rare class has few validation examples.
    """
    if not METRICS[data.metric].ranks or data.format1:
        return None
    shares, positive = class_shares(data), data.targets[data.validation] == 1
    if len(shares) > 2 or not np.ptp(positive * 1):
        return shares
    levels = np.unique(predictions[:, 1])
    cuts = np.concatenate([[shares[1]], (levels[1:] + levels[:-1]) / 2])
    cuts = cuts[(cuts > 0) & (cuts < 1)]
    sides = [np.sort(predictions[members, 1]) for members in (positive, ~positive)]
    # Of each class, the share at or below each cut. Their difference is Youden's index.
    missed, rejected = (side.searchsorted(cuts, "right") / len(side) for side in sides)
    best = (rejected - missed).argmax()
    moved = [abs(below[best] - below[0]) for below in (missed, rejected)]
    error = np.sqrt(sum(share / len(side) for share, side in zip(moved, sides, strict=True)))  # McNemar's
    gain = (rejected - missed)[best] - (rejected - missed)[0]
    return np.array([1 - cuts[best], cuts[best]]) if gain > CLEAR_GAIN * error else shares
