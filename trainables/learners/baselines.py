"""What can be scored without looking at any element: the best constant, and the best predictor from set sizes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from trainables.data import Dataset, Sets
from trainables.targets.metrics import METRICS, class_weights, score

LEAF_SHARES = (1 / 4, 1 / 16, 1 / 64, 1 / 256, 0)  # the least share of the training examples in a tree's leaf


def baselines(data: Dataset) -> dict[str, np.ndarray]:
    """Both baselines' predictions for the test examples. They are fitted on training data, and chosen on validation."""

    def rank_key(predictions: np.ndarray) -> float:
        return METRICS[data.metric].sign * _validation_score(data, predictions)

    constant = _constant(data)
    by_size = max(chain([constant], _size_predictors(data)), key=rank_key)
    return {"constant_baseline": constant[data.test], "size_baseline": by_size[data.test]}


def constant_on_validation(data: Dataset) -> float:
    return _validation_score(data, _constant(data))


def best_constant(metric: str, targets: np.ndarray, classes: int, training: np.ndarray) -> np.ndarray:
    """The one prediction that does best on `targets`, which are some or all of the `training` targets."""
    if classes:
        shares = class_weights(metric, training, classes) * np.bincount(targets.astype(int), minlength=classes)
        if metric == "log_loss":  # a class that was not seen must not be impossible
            shares = shares + 1 / classes
        return shares / shares.sum()
    if metric == "accuracy":
        values, counts = np.unique(targets, return_counts=True)
        return values[[counts.argmax()]]
    if metric == "poisson":  # one more example at the training mean keeps it above zero
        return np.array([(targets.sum() + (training.mean() or 1)) / (len(targets) + 1)])
    return np.array([targets.mean() if METRICS[metric].squared else np.median(targets)])


def _constant(data: Dataset) -> np.ndarray:
    training = data.targets[data.train]
    return np.tile(best_constant(data.metric, training, len(data.classes), training), (len(data.targets), 1))


def _validation_score(data: Dataset, predictions: np.ndarray) -> float:
    return score(data.metric, data.kind, data.as_scored(predictions[data.validation]), data.targets[data.validation])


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
        by_leaf = np.split(targets[order], starts[1:])
        values = np.array([best_constant(data.metric, leaf, len(data.classes), targets) for leaf in by_leaf])
        yield values[np.searchsorted(names, leaves)]
