from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_curve

from tests.helpers import dataset

DATA = replace(dataset("classes", 3000), metric="auroc", targets=(np.arange(3000) % 20 == 0) * 1.0)
TARGETS = DATA.targets[DATA.validation]


def predictions(shift):
    """Calibrated if the shift is zero: the classes' scores are normal, two standard deviations apart."""
    scores = np.random.default_rng(0).normal(size=len(TARGETS)) + 2 * TARGETS
    second = expit(2 * scores - 2 + logit(0.05) + shift)
    return np.column_stack([1 - second, second])


def choose(data, predictions):
    return data.target.choose_thresholds(predictions, data.targets[data.validation], data.targets[data.train])


def test_calibrated_probabilities_are_cut_at_the_share_of_the_class():
    assert choose(DATA, predictions(0)) == pytest.approx([0.95, 0.05])


@pytest.mark.parametrize("shift", [-5, 5])
def test_others_are_cut_where_validation_has_the_best_balanced_accuracy(shift):
    said = predictions(shift)[:, 1] > choose(DATA, predictions(shift))[1]
    false_alarms, hits, _ = roc_curve(TARGETS, predictions(shift)[:, 1])
    assert said[TARGETS == 1].mean() - said[TARGETS == 0].mean() == pytest.approx((hits - false_alarms).max())


def test_test_targets_have_no_say_and_accuracy_takes_the_likeliest_class():
    changed = replace(DATA, targets=np.where(np.isin(np.arange(3000), DATA.test), 1, DATA.targets))
    np.testing.assert_array_equal(*(choose(data, predictions(5)) for data in (DATA, changed)))
    assert choose(replace(DATA, metric="accuracy"), predictions(5)) is None
