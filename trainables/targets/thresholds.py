"""Where one predicted class ends and the next begins, for objectives that judge only the order of probabilities.

A model answers with the class whose probability is highest relative to that class's threshold.
"""

import numpy as np

CLEAR_GAIN = 2  # standard errors


def choose(shares: np.ndarray, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a threshold for each class, from the classes' training shares and the validation predictions.

    The shares themselves give the best balanced accuracy if the probabilities are right. With two classes, another
    threshold takes their place only where it does clearly better, since a rare class has few validation examples.
    """
    positive = labels == 1
    if len(shares) > 2 or positive.all() or not positive.any():
        return shares
    levels = np.unique(predictions[:, 1])
    cuts = np.concatenate([[shares[1]], (levels[1:] + levels[:-1]) / 2])
    cuts = cuts[(cuts > 0) & (cuts < 1)]
    sides = [np.sort(predictions[members, 1]) for members in (positive, ~positive)]
    # These are the shares of each class that lie at or below each cut. Their difference is Youden's index.
    missed, rejected = (side.searchsorted(cuts, "right") / len(side) for side in sides)
    best = (rejected - missed).argmax()
    moved = [abs(below[best] - below[0]) for below in (missed, rejected)]
    error = np.sqrt(sum(share / len(side) for share, side in zip(moved, sides, strict=True)))  # as in McNemar's test
    gain = (rejected - missed)[best] - (rejected - missed)[0]
    return np.array([1 - cuts[best], cuts[best]]) if gain > CLEAR_GAIN * error else shares
