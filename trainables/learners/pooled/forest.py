"""Decision trees as plain arrays. scikit-learn grows them, and NumPy runs them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainables.data import offsets_of

CHUNK_VISITS = 2**17  # pairs of a row and a tree that are followed at once


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, one tree after another. A prediction is the mean of the trees' leaves."""

    roots: np.ndarray  # [trees]
    children: np.ndarray  # [nodes, 2]: where to go at or below the threshold, and above it; -1 in a leaf
    features: np.ndarray  # [nodes]
    thresholds: np.ndarray  # [nodes]
    values: np.ndarray  # [nodes, outputs]

    @classmethod
    def of(cls, trees: Sequence[Any], values: Sequence[np.ndarray]) -> "Forest":
        """Take scikit-learn's `tree_` objects, each with the values [nodes, outputs] that it is to predict."""
        roots = offsets_of(np.array([tree.node_count for tree in trees]))[:-1]
        children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        children = [np.where(nodes < 0, -1, nodes + root) for nodes, root in zip(children, roots, strict=True)]
        features = np.concatenate([tree.feature for tree in trees]).astype(np.int32)
        thresholds = np.concatenate([tree.threshold for tree in trees])
        return cls(roots, np.vstack(children).astype(np.int32), features, thresholds, np.vstack(values))

    @classmethod
    def leaf(cls, value: np.ndarray) -> "Forest":
        """Return a forest that always predicts this value."""
        return cls(np.zeros(1, int), np.full((1, 2), -1), np.zeros(1, int), np.zeros(1), value[None])

    def predict(self, x: np.ndarray, parts: int = 1) -> np.ndarray:
        """With `parts`, the trees count as that many forests of one size, whose predictions stand side by side."""
        chunks = np.array_split(x.astype(np.float32), len(x) * len(self.roots) // CHUNK_VISITS + 1)
        shape = (-1, parts, len(self.roots) // parts, self.values.shape[1])
        means = [self.values[self._leaves(chunk)].reshape(shape).mean(2, np.float64) for chunk in chunks]
        return np.concatenate(means).reshape(len(x), parts * self.values.shape[1])

    def cost(self) -> float:
        """Return about how many comparisons a prediction takes."""
        return len(self.roots) * float(np.log2(len(self.values) / len(self.roots) + 1))

    def _leaves(self, x: np.ndarray) -> np.ndarray:
        """Return [rows, trees]."""
        leaves, flat, children = np.tile(self.roots, len(x)), x.ravel(), self.children.ravel()
        visits = np.flatnonzero(children[2 * leaves] >= 0)
        nodes, starts = leaves[visits], visits // len(self.roots) * x.shape[1]
        while len(visits):
            nodes = children[2 * nodes + (flat[starts + self.features[nodes]] > self.thresholds[nodes])]
            leaves[visits], going = nodes, children[2 * nodes] >= 0
            visits, nodes, starts = visits[going], nodes[going], starts[going]
        return leaves.reshape(len(x), len(self.roots))
