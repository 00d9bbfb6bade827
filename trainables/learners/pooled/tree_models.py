"""Extremely randomised trees (Geurts et al. 2006), on a bag's statistics or on its single elements.

A forest is grown without each part of the examples, and predicts that part. The model is all those forests together.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trainables.data import Sets
from trainables.data.preprocessing import Prepared
from trainables.learners.calibration import Blend, Calibrator, decoded
from trainables.learners.one_step import CrossFitter
from trainables.learners.pooled.features import Moments
from trainables.learners.pooled.forest import Forest
from trainables.learners.pooled.pooling import BLOCK_VALUES, Vectors, pool, sample_elements
from trainables.learners.training import Params, Recipe
from trainables.storage import Arrays, prefixed, under
from trainables.targets import Target
from trainables.targets.base import Scale

MOST_ELEMENTS = 5000  # A forest on elements is grown on a sample of about this many, or else ten for each bag.
MOST_LEAVES, MOST_VALUES = 2000, 40_000  # Leaves grow with the data and the classes, to keep a tree within both.


@dataclass(frozen=True)
class TreeModel:
    features: Moments
    forest: Forest
    parts: int  # The trees are this many forests, one after another.
    on_elements: bool
    blend: Blend
    target: Target
    scale: Scale

    def predict(self, sets: Sets, examples: np.ndarray) -> np.ndarray:
        if self.on_elements:
            scores = _pooled_votes(self.forest, self.parts, Vectors(self.features.tokens), sets, examples)
        else:
            scores = self.forest.predict(self.features.views(sets, examples)[0])[None]
        return decoded(self.target, self.scale, self.blend(scores))

    def arrays(self) -> Arrays:
        parts = {"features": self.features.arrays(), "forest": vars(self.forest), "blend": vars(self.blend)}
        saved = {name: array for part, arrays in parts.items() for name, array in prefixed(part, arrays).items()}
        return saved | {"forest_parts": np.array(self.parts)}

    def cost(self, elements: float, reals: int) -> float:
        if self.on_elements:
            return elements * self.forest.cost()
        return elements * self.features.cost(reals) + self.forest.cost()


@dataclass(frozen=True)
class TreeLearner(CrossFitter):
    on_elements: bool  # Each element then takes its bag's target, and the trees' votes are pooled over a bag.

    family = "trees"

    def cross_fit(
        self, task: Prepared, examples: np.ndarray, parts: np.ndarray, recipe: Recipe
    ) -> tuple[TreeModel, np.ndarray]:
        sets, target, scale = task.data.sets, task.data.target, task.preprocessing.scale
        rng, values = np.random.default_rng(recipe.seed), task.data.targets[examples]
        features = Moments.fit(sets, examples, {"statistics": "all"}, rng)
        y, vectors, count = target.regression_values(values, scale), Vectors(features.tokens), parts.max() + 1
        x = np.zeros(0) if self.on_elements else features.views(sets, examples)[0]

        scores, all_trees = np.zeros((2 if self.on_elements else 1, *y.shape)), []
        for part in range(count):
            inside, outside = np.flatnonzero(parts != part), np.flatnonzero(parts == part)
            if self.on_elements:
                rows, owners = sample_elements(sets, examples[inside], max(MOST_ELEMENTS, 10 * len(inside)), rng)
                trees = _grow(vectors(sets, rows), y[inside[owners]], target, recipe.model_params, count, rng)
                scores[:, outside] = _pooled_votes(_forest(trees), 1, vectors, sets, examples[outside])
            else:
                trees = _grow(x[inside], y[inside], target, recipe.model_params, count, rng)
                scores[0, outside] = _forest(trees).predict(x[outside])
            all_trees += trees
        blend = Calibrator(target, scale, values).stack(scores)
        model = TreeModel(features, _forest(all_trees), count, self.on_elements, blend, target, scale)
        return model, decoded(target, scale, blend(scores))

    def from_arrays(self, arrays: Arrays, target: Target, scale: Scale) -> TreeModel:
        features, forest = Moments(**under("features", arrays)), Forest(**under("forest", arrays))
        return TreeModel(
            features,
            forest,
            int(arrays["forest_parts"]),
            self.on_elements,
            Blend(**under("blend", arrays)),
            target,
            scale,
        )


def _grow(
    x: np.ndarray, y: np.ndarray, target: Target, params: Params, forests: int, rng: np.random.Generator
) -> list[Any]:
    """Grow one forest's share of the trees. They are grown one by one, which spares checking the input each time."""
    import sklearn
    from sklearn.tree import ExtraTreeRegressor

    x, y = np.asfortranarray(x, np.float32), np.ascontiguousarray(y)
    state = np.random.RandomState(rng.integers(2**32))
    # As is usual, a number gets more features to choose from than classes do, and larger leaves.
    has_classes = target.has_logits and y.shape[1] > 1
    share, leaf_size = ("sqrt", params["leaf_size"]) if has_classes else (1 / 3, 3 * params["leaf_size"])
    leaf_size = max(leaf_size, len(x) // min(MOST_LEAVES, MOST_VALUES // y.shape[1]))
    with sklearn.config_context(skip_parameter_validation=True):
        return [
            ExtraTreeRegressor(min_samples_leaf=leaf_size, max_features=share, random_state=state)
            .fit(x, y, check_input=False)
            .tree_
            for _ in range(-(-params["trees"] // forests))
        ]


def _forest(trees: list[Any]) -> Forest:
    return Forest.of(trees, [tree.value[..., 0].astype(np.float32) for tree in trees])


def _pooled_votes(forest: Forest, parts: int, vectors: Vectors, sets: Sets, examples: np.ndarray) -> np.ndarray:
    """Return [2, examples, outputs]: the mean and the maximum of the elements' votes.

    Each part's forest is pooled by itself, as it was for calibration. All trees together would give lower maxima.
    """

    def votes_of(rows: np.ndarray) -> np.ndarray:
        """The elements' vectors are made a few at a time, since they can be far wider than their votes."""
        chunks = np.array_split(rows, len(rows) * vectors.width(sets) // BLOCK_VALUES + 1)
        return np.concatenate([forest.predict(vectors(sets, chunk), parts) for chunk in chunks])

    votes = pool(sets, examples, votes_of, parts * forest.values.shape[1])
    return np.stack([votes.mean, votes.high]).reshape(2, len(examples), parts, -1).mean(2)
