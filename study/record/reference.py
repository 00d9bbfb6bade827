"""What the record keeps of a task's data: its tested examples, fold after fold, and the baselines' predictions.

Format 1 kept only `targets`, `sizes` and the baselines' two scores. A launch adds the rest.
"""

import numpy as np

from study.analysis.predictions import BASELINES, Examples, Predicted
from trainables.data import Dataset, as_scored
from trainables.learners.baselines import baselines, constant_on_validation
from trainables.learners.bundle import Target
from trainables.storage import Arrays, as_array
from trainables.targets.metrics import answers


def make(data: Dataset, target: Target) -> Arrays:
    folds = [data.fold(number) for number in range(len(data.folds))] or [data]
    test, predictions = np.concatenate([fold.test for fold in folds]), list(map(baselines, folds))
    reference = {
        "targets": data.targets[test],
        "sizes": data.sets.elements()[test],
        "folds": np.arange(len(folds)).repeat([len(fold.test) for fold in folds]),
        "units": np.unique(data.units[test], return_inverse=True)[1],
        "names": as_array(list(map(str, test if data.names is None else np.asarray(data.names)[test]))),
        "groups": as_array([] if data.groups is None else list(map(str, np.asarray(data.groups)[test]))),
        "constant_on_validation": np.array(list(map(constant_on_validation, folds))),
    }
    for name in BASELINES:
        outputs = reference[f"predictions/{name}"] = np.concatenate([fold[name] for fold in predictions])
        reference[name] = np.array(examples(reference, target).values(predicted(target, outputs)).mean())
    return reference


def is_whole(reference: Arrays) -> bool:
    return "folds" in reference


def examples(reference: Arrays, target: Target) -> Examples:
    targets, folds, units = (reference[name] for name in ("targets", "folds", "units"))
    return Examples(target.kind, target.metric, targets, folds, units, target.classes)


def predicted(target: Target, outputs: np.ndarray, thresholds: np.ndarray | None = None) -> Predicted:
    """One network's or baseline's stored predictions, as the task scores them."""
    outputs = as_scored(outputs, target.kind, target.format1)[None]
    return Predicted(outputs, answers(target.kind, outputs, thresholds))
