"""Which metric a table's models are trained and judged by, unless the user names one."""

import numpy as np

from trainables.data import LEAST_OF_A_CLASS, Kind, Split
from trainables.data.dataset import count_units
from trainables.targets import TARGETS
from trainables.targets.metrics import METRICS

BALANCED = 1.5  # the most that the commonest class may outnumber the rarest, for accuracy to be the default
MANY_ZEROS = 1 / 3


def default(targets: np.ndarray, classes: int, splits: tuple[Split, ...], groups: np.ndarray) -> str:
    """Return a metric under which a model that ranks the examples well also beats the best constant.

    One metric serves all folds, so it follows the targets of every example that some fold trains or validates on.
    """
    seen = targets[np.unique(np.concatenate([part for split in splits for part in split[:2]]))]
    values, counts = np.unique(seen, return_counts=True)
    if not classes:
        if values[0] == 0 and counts[0] > MANY_ZEROS * len(seen) and targets.min() >= 0:
            return "poisson"
        return "mse" if 2 * counts.max() > len(seen) else "mae"  # the median would be that value for most examples
    if len(counts) == classes and counts.max() <= BALANCED * counts.min():
        return "accuracy"
    # Among many classes, one that is too rare to be judged would rule out a verdict on AUROC.
    tested = np.concatenate([split.test for split in splits])
    counts = count_units(groups[tested], targets[tested].astype(int))
    judged = classes == 2 or counts[counts > 0].min() >= LEAST_OF_A_CLASS
    return "auroc" if judged and _varies_in_every_part(targets, splits) else "log_loss"


def refusal(metric: str, name: str, targets: np.ndarray, kind: Kind, classes: int, splits: tuple[Split, ...]) -> str:
    """Return why the metric cannot score the target column `name`, or "" if it can."""
    if metric not in TARGETS[kind](metric, tuple(map(str, range(classes)))).metrics:
        held = f"{classes} classes" if classes else "whole numbers" if kind == "integer" else "fractions"
        return f'{metric} cannot score "{name}", which holds {held}'
    if metric == "poisson" and targets.min() < 0:
        return f'poisson cannot score "{name}", which holds negative numbers'
    if METRICS[metric].by_class and not _varies_in_every_part(targets, splits):
        return f"{metric} needs two classes in every split, and one is too rare; use fewer folds, or more examples"
    return ""


def _varies_in_every_part(targets: np.ndarray, splits: tuple[Split, ...]) -> bool:
    return all(np.ptp(targets[part]) for split in splits for part in split)
