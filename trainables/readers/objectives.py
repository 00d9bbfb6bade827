"""Which metric a table's models are trained and judged by, unless the user names one."""

from itertools import product

import numpy as np

from trainables.data import LEAST_OF_A_CLASS, Split
from trainables.data.dataset import count_units
from trainables.readers.target_values import Encoded
from trainables.targets.concordance import has_comparable_pair
from trainables.targets.metrics import METRICS

BALANCED = 1.5  # the most that the commonest class may outnumber the rarest, for accuracy to be the default
MANY_ZEROS = 1 / 3


def default(encoded: Encoded, splits: tuple[Split, ...], groups: np.ndarray) -> str:
    """Return a metric under which a model that ranks the examples well also beats the best constant.

    One metric serves all folds, so it follows the targets of every example that some fold trains or validates on.
    """
    targets, classes = encoded.values, len(encoded.classes)
    if encoded.kind == "survival":
        return "c_index"
    if encoded.parts:  # Neither depends on a target's units or on the balance of its classes, so a mean is fair.
        return "auroc" if encoded.parts[0].classes else "correlation"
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


def refusal(metric: str, name: str, encoded: Encoded, splits: tuple[Split, ...]) -> str:
    """Return why the metric cannot score the target column `name`, or "" if it can."""
    targets, kind = encoded.values, encoded.kind
    classes = max(len(names) for names in (encoded.classes, *(part.classes for part in encoded.parts)))
    if metric not in encoded.target(metric).metrics:
        held = f"{classes} classes" if classes else "whole numbers" if kind == "integer" else "fractions"
        held = "numbers" if encoded.parts and not classes else held
        return f'{metric} cannot score "{name}", which holds {held}'
    if metric == "poisson" and np.nanmin(targets) < 0:
        return f'poisson cannot score "{name}", which holds negative numbers'
    for (column, part), (fold, split) in product(enumerate(encoded.parts), enumerate(splits)):
        trained, untested = (targets[rows, column] for rows in (split.train, np.concatenate(split[:2])))
        if np.isnan(trained).all() or np.nanmin(untested) == np.nanmax(untested):
            where = f"fold {fold} has" if len(splits) > 1 else "there are"
            return (
                f'{where} no two values of "{part.name}" to learn from; leave it out, or divide the examples otherwise'
            )
    if kind == "survival" and not _has_events_in_every_part(targets, splits):
        return (
            "c_index needs an event in every split, and among the tested examples one that another outlasts; "
            "there are too few, so use fewer folds, or more examples"
        )
    if METRICS[metric].by_class and not encoded.parts and not _varies_in_every_part(targets, splits):
        return f"{metric} needs two classes in every split, and one is too rare; use fewer folds, or more examples"
    return ""


def _varies_in_every_part(targets: np.ndarray, splits: tuple[Split, ...]) -> bool:
    return all(np.ptp(targets[part]) for split in splits for part in split)


def _has_events_in_every_part(targets: np.ndarray, splits: tuple[Split, ...]) -> bool:
    has_events = all((targets[part] > 0).any() for split in splits for part in split)
    return has_events and all(has_comparable_pair(targets[split.test]) for split in splits)
