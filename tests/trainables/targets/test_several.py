import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

from trainables.targets import Several
from trainables.targets.base import Part

rng = np.random.default_rng(0)
CLASSES = Several("auroc", parts=(Part("a", ("no", "yes")), Part("b", ("x", "y", "z"))))
NUMBERS = Several("mse", parts=(Part("a", ()), Part("b", ())))
GAPS = np.where(rng.random((200, 2)) < [0.4, 0.1], np.nan, 0)
GAPS[np.isnan(GAPS).all(1), 0] = 0
VALUES = {CLASSES: rng.integers([2, 3], size=(200, 2)) + GAPS, NUMBERS: rng.normal([5, 0], [100, 0.1], (200, 2)) + GAPS}


def test_a_score_is_the_mean_of_the_targets_own_on_the_examples_that_have_them():
    values, (a, b) = VALUES[CLASSES], ~np.isnan(GAPS.T)
    said = CLASSES.decode(torch.randn(200, 5).double(), CLASSES.scale(values)).numpy()
    auroc = roc_auc_score(values[a, 0], said[a, 1]) + roc_auc_score(values[b, 1], said[b, 2:], multi_class="ovr")
    scores = CLASSES.scores(said, values)
    assert scores["auroc"] == pytest.approx(auroc / 2) == CLASSES.score(said, values)
    assert 2 * scores["log_loss"] == pytest.approx(
        log_loss(values[a, 0], said[a, :2]) + log_loss(values[b, 1], said[b, 2:])
    )


def test_a_target_with_one_class_among_the_examples_does_not_pull_the_mean_to_chance():
    values = np.column_stack([np.zeros(6), np.arange(6) % 3])
    assert CLASSES.score(np.hstack([np.full((6, 2), 0.5), np.eye(3)[np.arange(6) % 3]]), values) == 1


@pytest.mark.parametrize("target", VALUES, ids=["classes", "numbers"])
def test_a_gap_adds_nothing_to_the_loss_and_has_no_gradient(target):
    values, outputs = VALUES[target], torch.randn(200, target.outputs, requires_grad=True)
    scale = target.scale(values)
    loss = target.loss(values, torch.device("cpu"))(outputs, target.encode(torch.tensor(values), scale), None)
    said = target.decode(outputs.detach().double(), scale).numpy()
    assert loss.item() == pytest.approx(target.losses(said, values, values, scale).sum(), rel=1e-5)
    gradient = torch.autograd.grad(loss, outputs)[0][:, [0, -1]].numpy()
    assert ((gradient == 0) == np.isnan(GAPS)).all()


def test_numbers_in_unlike_units_count_alike():
    values = VALUES[NUMBERS]
    encoded = NUMBERS.encode(torch.tensor(values), NUMBERS.scale(values)).numpy()
    np.testing.assert_allclose([np.nanmean(encoded, 0), np.nanstd(encoded, 0)], [[0, 0], [1, 1]], atol=1e-6)
