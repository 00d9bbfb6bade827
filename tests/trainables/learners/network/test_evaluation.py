"""Order sensitivity of models simple enough to work it out by hand."""

import numpy as np
import pytest
from torch import nn

from tests.helpers import CPU, sets_of
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.permutation import Sampler
from trainables.targets import TARGETS
from trainables.targets.base import Scale

EXAMPLES = np.arange(200)
SETS = sets_of([[4, 4, 4]] * 200)


class FirstElement(nn.Module):
    def forward(self, batch):
        return batch.reals[batch.flat.offsets[:-1]]


def evaluator(kind, sets=SETS):
    model = FirstElement() if kind == "classes" else nn.Sequential(FirstElement(), nn.ConstantPad1d((0, -1), 0))
    return Evaluator(model, Sampler(sets, None, CPU), TARGETS[kind]("mae"), Scale(5.0, 3.0))


def test_variances_are_those_of_one_pass_in_units_of_the_targets_variance():
    values = 3 * SETS.reals[:, 0].reshape(200, 3, 4)
    found = evaluator("real").order_sensitivity(EXAMPLES, 4.0, 5, np.random.default_rng(0))
    single = values.var(axis=(1, 2)).mean() / 4
    assert found == {
        "permutation_variance": pytest.approx(single, rel=0.06),
        "permutation_variance_averaged": pytest.approx(single / 5, rel=0.2),
        "permutation_variance_elements": pytest.approx(values.var(axis=2).mean() / 4, rel=0.15),
        "permutation_variance_members": pytest.approx(values.var(axis=1).mean() / 4, rel=0.15),
    }


def test_plain_sets_have_no_member_level_and_one_element_never_flips():
    model = evaluator("integer", sets_of([[1], [30]] * 100))
    found = model.order_sensitivity(EXAMPLES, 4.0, 1, np.random.default_rng(0))
    assert "permutation_variance_members" not in found
    assert found["flip_share"] == 0.5


def test_classes_average_probabilities_not_logits():
    logits = SETS.reals[:12].astype(np.float64)
    expected = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True)).mean(0)
    found = evaluator("classes").predict(EXAMPLES[:1], 50_000, np.random.default_rng(0))
    np.testing.assert_allclose(found[0], expected, atol=0.004)
