from dataclasses import replace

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

from tests.helpers import baseline_scores, dataset
from trainables.data.preprocessing import UNSEEN, prepare
from trainables.targets.metrics import METRICS, score, scores, standard_error, target_variance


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
    assert scores("integer", said[:, None], targets, "poisson") == pytest.approx(expected)


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_of_classes_are_scikit_learns_ties_and_all(classes):
    rng = np.random.default_rng(0)
    targets, counts = rng.integers(classes, size=200) * (rng.random(200) < 0.7), rng.integers(1, 4, (200, classes))
    counts[np.arange(200), targets] += 1
    shares = counts / counts.sum(1, keepdims=True)
    got = scores("classes", shares, targets.astype(float))
    assert got["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(targets, shares.argmax(1)))
    assert got["auroc"] == pytest.approx(roc_auc_score(np.eye(classes)[targets], shares))
    positives = (targets, shares[:, 1]) if classes == 2 else (np.eye(classes)[targets], shares)
    assert got["average_precision"] == pytest.approx(average_precision_score(*positives))
    assert got["log_loss"] == pytest.approx(log_loss(targets, shares))
    sure = np.eye(classes)[shares.argmax(1)]
    assert score("log_loss", "classes", sure, targets) == pytest.approx(log_loss(targets, sure))


@pytest.mark.parametrize("metric", METRICS)
def test_a_standard_error_is_the_spread_over_fresh_samples(metric):
    rng, kind, found = np.random.default_rng(0), METRICS[metric].kinds[0], []
    for _ in range(400):
        targets = (rng.random(300) < 0.3) * 1.0
        second = 1 / (1 + np.exp(1 - 2 * targets + rng.normal(size=300)))
        given = (metric, kind, np.column_stack([1 - second, second])[:, -1 - (kind == "classes") :], targets)
        found.append((score(*given), standard_error(*given)))
    values, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def test_a_metric_without_meaning_is_left_out():
    targets = np.array([0.0, 1, 2])
    assert scores("classes", np.eye(3), targets) == pytest.approx(
        {"accuracy": 1, "balanced_accuracy": 1, "auroc": 1, "average_precision": 1, "log_loss": 0}
    )
    assert scores("real", np.ones((3, 1)), targets).keys() == {"mae", "mse"}


def test_the_variance_of_classes_is_that_of_one_hot_targets():
    targets = np.array([0, 0, 1, 2, 2, 2])
    assert target_variance("classes", targets) == pytest.approx(np.eye(3)[targets].var(0).sum())


def test_the_constant_comes_from_training_data():
    data = dataset("real")
    expected = np.abs(data.targets[data.test] - np.median(data.targets[data.train])).mean()
    assert baseline_scores(data)["constant_baseline"] == pytest.approx(expected)
    data = dataset("classes")
    data.targets[data.train], data.targets[data.test] = 0, 1
    assert baseline_scores(data)["constant_baseline"] == 0


@pytest.mark.parametrize("kind", ["integer", "real"])
def test_the_size_baseline_solves_a_task_of_sizes_and_no_other(kind):
    data = dataset(kind, examples=3000)
    unrelated, solved = (
        baseline_scores(data),
        baseline_scores(replace(data, targets=data.sets.elements() % 3 + data.sets.counts)),
    )
    assert unrelated["size_baseline"] == pytest.approx(unrelated["constant_baseline"], rel=0.1)
    assert solved["size_baseline"] == pytest.approx(float(kind == "integer"), abs=0.01)


def test_scaling_and_vocabularies_are_fitted_on_training_data():
    data = dataset()
    rows = data.sets.elements()[data.train].sum()
    data.sets.tokens[-1], data.sets.reals[rows:] = 77, 1000
    data.sets.reals[:rows, 1] = 0.1
    sets = prepare(data).data.sets
    np.testing.assert_allclose([sets.reals[:rows].mean(0), sets.reals[:rows].std(0)], [[0, 0], [1, 0]], atol=1e-6)
    assert (sets.tokens[:, 0] == UNSEEN).nonzero()[0].tolist() == [len(sets.tokens) - 1]
