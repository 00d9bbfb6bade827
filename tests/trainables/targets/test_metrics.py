import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import (
    accuracy_score,
    average_precision_score,
    balanced_accuracy_score,
    log_loss,
    mean_absolute_error,
    mean_poisson_deviance,
    mean_squared_error,
    roc_auc_score,
)

from study.analysis.predictions import Examples, Predicted
from trainables.targets import Classes, Number, WholeNumber
from trainables.targets.metrics import METRICS


def test_predictions_of_whole_numbers_are_rounded_for_accuracy_alone():
    rng = np.random.default_rng(0)
    targets = rng.integers(9, size=50).astype(float)
    said = np.abs(targets + rng.normal(size=50))
    expected = {
        "accuracy": accuracy_score(targets, np.rint(said)),
        "poisson": mean_poisson_deviance(targets, said),
        "mae": mean_absolute_error(targets, said),
        "mse": mean_squared_error(targets, said),
        "correlation": pearsonr(said, targets).statistic,
    }
    assert WholeNumber("poisson").scores(said[:, None], targets) == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_of_classes_are_scikit_learns_ties_and_all(classes):
    rng = np.random.default_rng(0)
    targets, counts = rng.integers(classes, size=200) * (rng.random(200) < 0.7), rng.integers(1, 4, (200, classes))
    counts[np.arange(200), targets] += 1
    shares = counts / counts.sum(1, keepdims=True)
    target = Classes("log_loss", tuple("abcd"[:classes]))
    got = target.scores(shares, targets.astype(float))
    assert got["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(targets, shares.argmax(1)))
    assert got["auroc"] == pytest.approx(roc_auc_score(np.eye(classes)[targets], shares))
    positives = (targets, shares[:, 1]) if classes == 2 else (np.eye(classes)[targets], shares)
    assert got["average_precision"] == pytest.approx(average_precision_score(*positives))
    assert got["log_loss"] == pytest.approx(log_loss(targets, shares))
    sure = np.eye(classes)[shares.argmax(1)]
    assert target.score(sure, targets) == pytest.approx(log_loss(targets, sure))


@pytest.mark.parametrize("metric", METRICS)
def test_a_standard_error_is_the_spread_over_fresh_samples(metric):
    rng, found, target = np.random.default_rng(0), [], Classes(metric, ("no", "yes"))
    target = target if metric in target.metrics else Number(metric)
    for _ in range(400):
        targets = (rng.random(300) < 0.3) * 1.0
        second = 1 / (1 + np.exp(1 - 2 * targets + rng.normal(size=300)))
        given = (np.column_stack([1 - second, second])[:, -target.outputs :], targets)
        found.append((target.score(*given), target.standard_error(*given)))
    values, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def test_a_metric_without_meaning_is_left_out():
    targets = np.array([0.0, 1, 2])
    assert Classes("accuracy", tuple("abc")).scores(np.eye(3), targets) == pytest.approx(
        {"accuracy": 1, "balanced_accuracy": 1, "auroc": 1, "average_precision": 1, "log_loss": 0}
    )
    assert Number("mae").scores(np.ones((3, 1)), targets).keys() == {"mae", "mse"}


def test_the_variance_of_classes_is_that_of_one_hot_targets():
    targets = np.array([0, 0, 1, 2, 2, 2])
    assert Classes("accuracy", tuple("abc")).variance(targets) == pytest.approx(np.eye(3)[targets].var(0).sum())


def test_a_fold_of_one_class_does_not_lift_balanced_accuracy():
    target, labels = Classes("log_loss", ("no", "yes")), np.array([0, 1, 0, 0, 0, 0.0])
    examples = Examples(target, labels, np.array([0, 0, 0, 1, 1, 1]), np.arange(6))
    assert examples.scores(Predicted.of(target, np.tile([0.9, 0.1], (6, 1))))["balanced_accuracy"] == 0.5
