"""The two learners that look at no element: the best constant, and the best predictor from set sizes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from trainables.data import Dataset, Sets
from trainables.data.preprocessing import Prepared
from trainables.learners.one_step import OneStepLearner
from trainables.learners.pooled.forest import Forest
from trainables.learners.training import Recipe
from trainables.storage import Arrays, prefixed, under
from trainables.targets import Target
from trainables.targets.base import Scale
from trainables.targets.metrics import METRICS

LEAF_SHARES = (1 / 4, 1 / 16, 1 / 64, 1 / 256, 0)  # the least share of the training examples in a tree's leaf


@dataclass(frozen=True)
class SizeTree:
    """A decision tree over the sizes of an example. A constant is a tree with one leaf."""

    tree: Forest

    def predict(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        return self.tree.predict(_size_features(sets)[examples])

    def arrays(self) -> Arrays:
        return prefixed("tree", vars(self.tree))

    def cost(self, elements: float, reals: int) -> float:
        return self.tree.cost()


@dataclass(frozen=True)
class Constant(OneStepLearner):
    family = "baseline"

    def fit(self, task: Prepared, examples: np.ndarray, recipe: Recipe) -> SizeTree:
        return _constant(task.data, examples)

    def from_arrays(self, arrays: Arrays, target: Target, scale: Scale) -> SizeTree:
        return SizeTree(Forest(**under("tree", arrays)))


@dataclass(frozen=True)
class SetSizes(Constant):
    """Of the constant and ever finer trees, it takes the one that scores best on the validation examples."""

    def fit(self, task: Prepared, examples: np.ndarray, recipe: Recipe) -> SizeTree:
        data = task.data

        def score(tree: SizeTree) -> float:
            predictions = tree.predict(data.sets, data.validation)
            return METRICS[data.metric].sign * data.target.score(predictions, data.targets[data.validation])

        # Even in a refit it leaves out the validation examples. If it had seen them, the finest tree would always win.
        return max(chain([_constant(data, data.train)], _trees(data)), key=score)


def _constant(data: Dataset, examples: np.ndarray) -> SizeTree:
    values = data.targets[examples]
    return SizeTree(Forest.leaf(data.target.best_constant(values, values)))


def _size_features(sets: Sets) -> np.ndarray:
    """Return each example's numbers of member sets and elements, and the sizes of its smallest and largest set."""
    owner = np.arange(len(sets.counts)).repeat(sets.counts)
    smallest, largest = np.full(len(sets.counts), np.iinfo(np.int32).max), np.zeros(len(sets.counts), np.int64)
    np.minimum.at(smallest, owner, sets.sizes)
    np.maximum.at(largest, owner, sets.sizes)
    return np.column_stack([sets.counts, sets.elements(), np.minimum(smallest, largest), largest])


def _trees(data: Dataset) -> Iterator[SizeTree]:
    """Yield ever finer trees. Each leaf predicts the best constant for its training examples."""
    sizes, values, target = _size_features(data.sets)[data.train], data.targets[data.train], data.target
    if not np.ptp(sizes, axis=0).any():
        return
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor  # It takes a second to import.

    exact = not target.parts and (target.estimator_type == "classifier" or METRICS[target.metric].of_answers)
    goals = target.regression_values(values, target.scale(values)) if target.parts else target.for_estimator(values)
    kind = DecisionTreeClassifier if exact else DecisionTreeRegressor
    for share in LEAF_SHARES:
        fitted = kind(min_samples_leaf=max(1, int(share * len(values))), random_state=0).fit(sizes, goals)
        leaves, tree = fitted.apply(sizes), fitted.tree_
        order = leaves.argsort()
        names, starts = np.unique(leaves[order], return_index=True)
        predictions = np.zeros((tree.node_count, target.outputs))
        predictions[names] = [target.best_constant(leaf, values) for leaf in np.split(values[order], starts[1:])]
        yield SizeTree(Forest.of([tree], [predictions]))
