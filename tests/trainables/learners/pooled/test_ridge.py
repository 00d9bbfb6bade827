import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from trainables.learners.pooled import ridge


@given(st.lists(st.integers(1, 9), min_size=3, max_size=6), st.sampled_from([0.01, 1.0]))
def test_left_out_predictions_are_those_of_refitting_without_each_group(sizes, penalty):
    rng = np.random.default_rng(0)
    units = rng.permutation(np.arange(len(sizes)).repeat(sizes))
    kernel, y = rbf_kernel(rng.normal(size=(len(units), 3))), rng.normal(size=(len(units), 2))
    found, model = (
        ridge.solve(kernel, np.arange(len(y)), y, units, [penalty]),
        KernelRidge(penalty, kernel="precomputed"),
    )
    expected = cross_val_predict(model, kernel + ridge.INTERCEPT, y, groups=units, cv=LeaveOneGroupOut())
    np.testing.assert_allclose(found.left_out[0], expected, atol=1e-6)
    np.testing.assert_allclose(found.weights[0], model.fit(kernel + ridge.INTERCEPT, y).dual_coef_, atol=1e-6)


@pytest.mark.parametrize("group_size", [1, 20])
def test_with_landmarks_it_is_ridge_regression_on_nystroms_features(group_size):
    rng = np.random.default_rng(0)
    x, y, units, landmarks = (
        rng.normal(size=(60, 3)),
        rng.normal(size=(60, 1)),
        np.arange(60) // group_size,
        np.arange(8),
    )
    kernel = rbf_kernel(x, x[landmarks]) + ridge.INTERCEPT
    features = kernel @ np.linalg.inv(np.linalg.cholesky(kernel[landmarks])).T
    found, model = ridge.solve(kernel - ridge.INTERCEPT, landmarks, y, units, [0.3]), Ridge(0.3, fit_intercept=False)
    expected = cross_val_predict(model, features, y[:, 0], groups=units, cv=LeaveOneGroupOut())
    np.testing.assert_allclose(found.left_out[0, :, 0], expected, atol=1e-6)
    np.testing.assert_allclose(
        kernel @ found.weights[0, :, 0], model.fit(features, y[:, 0]).predict(features), atol=1e-6
    )
