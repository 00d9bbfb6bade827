"""What can be scored without looking at any element: the best constant, and the best predictor from set sizes."""

from collections.abc import Iterator

import numpy as np

from trainables.data import Dataset, Sets
from trainables.metrics import METRICS

LEAF_SHARES = (1 / 4, 1 / 16, 1 / 64, 1 / 256, 0)  # the least share of the training examples in a tree's leaf


def baselines(data: Dataset) -> dict[str, float]:
    """Both test scores. They are fitted on training data, and the size predictor is chosen on validation data."""
    metric = METRICS[data.metric]

    def score(said: np.ndarray, examples: np.ndarray) -> float:
        return float(metric.each(said[examples], data.targets[examples]).mean())

    constant = np.full(len(data.targets), metric.best_constant(data.targets[data.train]))
    by_size = max([constant, *_size_predictors(data)], key=lambda said: metric.sign * score(said, data.validation))
    return {"constant_baseline": score(constant, data.test), "size_baseline": score(by_size, data.test)}


def _size_features(sets: Sets) -> np.ndarray:
    """Per example: member sets, elements, and the sizes of its smallest and largest member set."""
    owner = np.arange(len(sets.counts)).repeat(sets.counts)
    smallest, largest = np.full(len(sets.counts), sets.max_size), np.zeros(len(sets.counts), np.int64)
    np.minimum.at(smallest, owner, sets.sizes)
    np.maximum.at(largest, owner, sets.sizes)
    return np.column_stack([sets.counts, sets.elements(), smallest, largest])


def _size_predictors(data: Dataset) -> Iterator[np.ndarray]:
    """Answers for all examples, from ever finer decision trees whose leaves give the metric's best constant."""
    features = _size_features(data.sets)
    if not np.ptp(features[data.train], axis=0).any():
        return
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor  # a second to import

    targets = data.targets[data.train]
    tree = DecisionTreeClassifier if data.metric == "accuracy" else DecisionTreeRegressor
    for share in LEAF_SHARES:
        fitted = tree(min_samples_leaf=max(1, int(share * len(targets))), random_state=0)
        leaves = fitted.fit(features[data.train], targets).apply(features)
        order = leaves[data.train].argsort()
        names, starts = np.unique(leaves[data.train][order], return_index=True)
        values = np.array([METRICS[data.metric].best_constant(leaf) for leaf in np.split(targets[order], starts[1:])])
        yield values[np.searchsorted(names, leaves)]
