from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics.pairwise import rbf_kernel

from tests.helpers import Job, sets_of, trained
from trainables.data import Dataset, Sets
from trainables.learners import LEARNERS
from trainables.learners.pooled.features import EMBEDDING_WIDTHS, MeanEmbedding, Moments
from trainables.learners.pooled.forest import Forest
from trainables.learners.training import Recipe

PARAMS = {"statistics": "blend", "penalty": "blend", "trees": 40, "leaf_size": 2}


def test_a_forest_predicts_what_scikit_learns_does():
    rng = np.random.default_rng(0)
    x, y, new = rng.normal(size=(200, 5)), rng.normal(size=(200, 2)), rng.normal(size=(50, 5))
    fitted = ExtraTreesRegressor(7, random_state=0).fit(x, y)
    trees = [tree.tree_ for tree in fitted.estimators_]
    np.testing.assert_allclose(
        Forest.of(trees, [tree.value[..., 0] for tree in trees]).predict(new), fitted.predict(new)
    )


def test_the_product_of_two_embeddings_is_the_mean_similarity_of_their_elements():
    sets = sets_of([[4, 2], [9], [3]])
    sets = replace(sets, tokens=sets.tokens[:, :0])
    bags, distance = np.split(sets.reals, [6, 15]), 2 * sets.reals.var(0).sum()
    views = MeanEmbedding.fit(sets, np.arange(3), {}, np.random.default_rng(0)).views(sets, np.arange(3))
    for view, width in zip(views, EMBEDDING_WIDTHS, strict=True):
        exact = np.array([[rbf_kernel(a, b, width / distance).mean() for b in bags] for a in bags])
        np.testing.assert_allclose(
            view @ view.T, exact / np.sqrt(np.outer(exact.diagonal(), exact.diagonal())), atol=0.06
        )


def test_statistics_tell_apart_how_elements_are_divided_into_member_sets():
    x = np.float32([[0], [1], [0], [1], [0], [0], [1], [1]])
    sets = Sets.of(np.full(4, 2), np.full(2, 2), reals=x)
    means, everything = Moments.fit(sets, np.arange(2), PARAMS, None).views(sets, np.arange(2))
    assert (means[0] == means[1]).all() and np.abs(everything[0] - everything[1]).max() == 0.5


@pytest.mark.parametrize("name", ["pooled_kernel", "element_trees", "mean_embedding"])
def test_models_of_single_elements_see_what_column_statistics_cannot(name):
    """In a positive bag the two columns have the same sign more often. Each column by itself says nothing."""
    rng = np.random.default_rng(0)
    y, x = np.arange(300) % 2.0, rng.normal(size=(300, 20, 2))
    x[..., 1] = np.abs(x[..., 1]) * np.sign(x[..., 0]) * np.where(rng.random((300, 20)) < 0.3 + 0.4 * y[:, None], 1, -1)
    x -= x.mean(1, keepdims=True)
    sets = Sets.of(np.full(300, 20), np.ones(300, int), reals=x.reshape(-1, 2))
    data = Dataset(sets, y, "classes", "auroc", *np.split(np.arange(300), [150, 180]), ("no", "yes"))
    score = trained(data, Job(LEARNERS[name], Recipe({}, PARAMS, 1, None, 0)), test=True).outcome.metrics["auroc"]
    assert score < 0.75 if name == "pooled_kernel" else score > 0.85
