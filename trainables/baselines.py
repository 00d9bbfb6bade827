"""What can be scored without looking at any element: the best constant, and the best predictor from set sizes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from trainables.data import Dataset, Sets
from trainables.metrics import METRICS, class_weights, score

LEAF_SHARES = (1 / 4, 1 / 16, 1 / 64, 1 / 256, 0)  # the least share of the training examples in a tree's leaf


def baselines(data: Dataset) -> dict[str, float]:
    """Both test scores, over all folds. They are fitted on training data, and chosen on validation data."""
    parts = [data.fold(i) for i in range(len(data.folds))] or [data]
    found = [
        {
            name: score(data.metric, data.kind, rows, data.targets[part.test])
            for name, rows in _predictions(part).items()
        }
        for part in parts
    ]
    weights = [len(part.test) for part in parts]
    return {name: float(np.average([scores[name] for scores in found], weights=weights)) for name in found[0]}


def _predictions(data: Dataset) -> dict[str, np.ndarray]:
    """Both baselines' predictions for the test examples."""

    def standing(predictions: np.ndarray) -> float:
        found = score(data.metric, data.kind, predictions[data.validation], data.targets[data.validation])
        return METRICS[data.metric].sign * found

    constant = np.tile(_best_constant(data, data.targets[data.train]), (len(data.targets), 1))
    by_size = max(chain([constant], _size_predictors(data)), key=standing)
    return {"constant_baseline": constant[data.test], "size_baseline": by_size[data.test]}


def _best_constant(data: Dataset, targets: np.ndarray) -> np.ndarray:
    """The one prediction that does best on `targets`."""
    if data.kind == "classes":
        weights = class_weights(data.metric, data.targets[data.train], len(data.classes))
        shares = weights * np.bincount(targets.astype(int), minlength=len(data.classes))
        return shares / shares.sum()
    if data.metric == "accuracy":
        values, counts = np.unique(targets, return_counts=True)
        return values[[counts.argmax()]]
    return np.array([targets.mean() if METRICS[data.metric].squared else np.median(targets)])


def _size_features(sets: Sets) -> np.ndarray:
    """Per example: member sets, elements, and the sizes of its smallest and largest member set."""
    owner = np.arange(len(sets.counts)).repeat(sets.counts)
    smallest, largest = np.full(len(sets.counts), sets.max_size), np.zeros(len(sets.counts), np.int64)
    np.minimum.at(smallest, owner, sets.sizes)
    np.maximum.at(largest, owner, sets.sizes)
    return np.column_stack([sets.counts, sets.elements(), smallest, largest])


def _size_predictors(data: Dataset) -> Iterator[np.ndarray]:
    """Predictions for all examples, from ever finer decision trees whose leaves give the metric's best constant."""
    features = _size_features(data.sets)
    if not np.ptp(features[data.train], axis=0).any():
        return
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor  # a second to import

    targets = data.targets[data.train]
    tree = DecisionTreeClassifier if data.classes or data.metric == "accuracy" else DecisionTreeRegressor
    for share in LEAF_SHARES:
        fitted = tree(min_samples_leaf=max(1, int(share * len(targets))), random_state=0)
        leaves = fitted.fit(features[data.train], targets).apply(features)
        order = leaves[data.train].argsort()
        names, starts = np.unique(leaves[data.train][order], return_index=True)
        values = np.array([_best_constant(data, leaf) for leaf in np.split(targets[order], starts[1:])])
        yield values[np.searchsorted(names, leaves)]
