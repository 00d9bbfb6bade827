from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from tests.helpers import Job, dataset, sets_of, trained
from trainables.data.preprocessing import prepare
from trainables.errors import InputError
from trainables.learners.estimator import Estimator
from trainables.learners.pooled import pooling
from trainables.learners.training import Recipe
from trainables.storage import under

PIPELINE = make_pipeline(SelectKBest(k=5), LogisticRegression())
WITH_CODE = make_pipeline(FunctionTransformer(func=np.require), Ridge())


def by_pandas(sets):
    elements = pd.concat([pd.DataFrame(sets.reals), pd.get_dummies(sets.tokens[:, 0], prefix="token")], axis=1)
    bags = elements.astype(float).groupby(np.arange(len(sets.counts)).repeat(sets.elements()))
    return (
        pd.concat([bags.mean(), bags.min(), bags.max()], axis=1).reindex(range(len(sets.counts)), fill_value=0).values
    )


@given(st.lists(st.lists(st.integers(0, 6), max_size=3), min_size=2, max_size=6), st.integers(1, 40))
def test_features_are_each_columns_mean_minimum_and_maximum_in_blocks_of_any_size(sizes, block):
    sets = sets_of(sizes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pooling, "BLOCK_VALUES", block)
        features = pooling.Pooling.fit(sets, np.arange(len(sizes)))[1]
    np.testing.assert_allclose(features, StandardScaler().fit_transform(by_pandas(sets)), atol=1e-4)


def test_an_estimator_predicts_what_scikit_learn_does_on_those_features():
    data = dataset()
    job = Job(Estimator("sklearn.linear_model:Ridge"), Recipe({}, {"alpha": 3}, 1, None, 0))
    features = by_pandas(prepare(data).data.sets)
    expected = make_pipeline(StandardScaler(), Ridge(3)).fit(features[data.train], data.targets[data.train])
    found = trained(data, job, test=True).predictions["test"][:, 0]
    np.testing.assert_allclose(found, expected.predict(features[data.test]), rtol=1e-6)


@pytest.mark.parametrize(
    "path",
    [
        f"{__name__}:PIPELINE",
        "sklearn.ensemble:HistGradientBoostingClassifier",
        "sklearn.ensemble:GradientBoostingClassifier",
        "sklearn.neighbors:KNeighborsClassifier",
        "sklearn.neural_network:MLPClassifier",
    ],
)
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer", "ignore:Features", "ignore:invalid value")
def test_common_estimators_load_again_without_pickle(path):
    data, learner = dataset("classes"), Estimator(path)
    training = trained(data, Job(learner, Recipe({}, {}, 1, None, 0)), test=True)
    model = learner.from_arrays(under("network", training.arrays()), data.target, training.scale)
    np.testing.assert_array_equal(model.predict(training.data.sets, data.test), training.predictions["test"])


def test_an_estimator_that_holds_a_function_fails_when_it_is_saved():
    training = trained(dataset(), Job(Estimator(f"{__name__}:WITH_CODE"), Recipe({}, {}, 1, None, 0)), test=True)
    with pytest.raises(InputError, match=r"holds numpy\.require, which is no estimator"):
        training.arrays()


@pytest.mark.parametrize("path", ["sklearn.linear_model:LogisticRegression", "sklearn.svm:LinearSVC"])
def test_classes_are_weighed_once_under_balanced_accuracy(path):
    data = replace(dataset("classes", 900), metric="balanced_accuracy", targets=(np.arange(900) % 10 == 0) * 1.0)
    for arguments in ({}, {"class_weight": "balanced"}):
        learner = Estimator(path, arguments=arguments | {"C": 1e-4})
        predictions = trained(data, Job(learner, Recipe({}, {}, 1, None, 0))).predictions["validation"]
        assert predictions[:, 1].mean() == pytest.approx(0.5, abs=0.1)  # Unweighed it is 0.1, and weighed twice 0.9.
