import numpy as np
import pytest
import torch

from tests.helpers import job, trained
from trainables.learners.network import optimizers
from trainables.learners.network.optimizers import MEMORY, REFRESH, Soap
from trainables.tasks import TASKS

RATE = torch.tensor(0.01)


class Reference:
    """Algorithm 3 of Vyas et al. for one matrix, in float64, with the first moment in the original basis."""

    def __init__(self, weights, longest):
        self.weights, self.steps, self.longest = weights.astype(np.float64), 0, longest
        self.bases = [np.eye(side) for side in weights.shape]
        self.statistics = [0 * basis for basis in self.bases]
        self.mean = self.square = 0 * self.weights

    def step(self, gradient):
        self.steps += 1
        (left, right), count = self.bases, max(self.steps - 1, 1)
        self.mean = MEMORY * self.mean + (1 - MEMORY) * gradient
        self.square = MEMORY * self.square + (1 - MEMORY) * (left.T @ gradient @ right) ** 2
        bias = 1 - MEMORY**count
        change = left @ (left.T @ self.mean @ right / bias / (np.sqrt(self.square / bias) + 1e-8)) @ right.T
        self.weights = self.weights * (1 - 0.1 * 0.01) - 0.01 * change
        for side, matrix in enumerate((gradient, gradient.T)):
            self.statistics[side] = MEMORY * self.statistics[side] + (1 - MEMORY) * matrix @ matrix.T
            if len(matrix) <= self.longest and (self.steps in (1, 2, 4, 8, 16) or self.steps % REFRESH == 0):
                self.renew(side)
        if self.steps == 1:
            self.mean = self.square = 0 * self.weights

    def renew(self, side):
        if self.steps == 1:
            self.bases[side] = np.linalg.eigh(self.statistics[side])[1][:, ::-1]
            return
        product = self.statistics[side] @ self.bases[side]
        order = (-(self.bases[side] * product).sum(0)).argsort()
        self.square, self.bases[side] = self.square.take(order, side), np.linalg.qr(product[:, order])[0]


def test_soap_is_the_papers_algorithm_and_leaves_a_long_side_unrotated(monkeypatch):
    monkeypatch.setattr(optimizers, "LONGEST_SIDE", 4)
    parameters = [torch.randn(shape) for shape in [(4, 4), (3, 9), (4, 3), (4, 4), (9, 2)]]
    references = {id(parameter): Reference(parameter.numpy(), 4) for parameter in parameters}
    soap = Soap(parameters, weight_decay=0.1)
    for _ in range(45):
        norm = soap.gradient.normal_().norm().item()
        for parameter, gradient in zip(soap.parameters, soap.gradients, strict=True):
            references[id(parameter)].step(gradient.double().numpy() / norm)
        soap.update(RATE)
        soap.after_update()
    for parameter in parameters:
        np.testing.assert_allclose(parameter, references[id(parameter)].weights, atol=2e-4)


@pytest.mark.parametrize("value", [0, torch.nan, torch.inf])
def test_a_gradient_without_any_direction_does_not_break_the_bases(value):
    soap = Soap([torch.ones(3, 2), torch.ones(5)], weight_decay=0)
    for _ in range(3):
        soap.gradient.fill_(value)
        soap.update(RATE)
        soap.after_update()
    assert (soap.weights == 1).all() if value == 0 else soap.weights.isnan().all()


def test_an_update_allocates_nothing_as_large_as_a_matrix():
    """It changes the gradient and the moments in place, so it could not start again after running out of memory."""
    soap = Soap([torch.ones(30, 20), torch.ones(300, 20), torch.ones(20, 300)] * 2, weight_decay=0.1, networks=2)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        soap.update(RATE)
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 100


def test_with_soap_hats_learns_to_count_distinct_digits_in_a_few_epochs():
    """Adam is still below 0.5 after as many."""
    data = TASKS["unique_count"](m=3, examples=5000).load(np.random.default_rng(0))
    wanted = job(
        epochs=12, optimizer="soap", learning_rate=0.03, hidden_size=24, batch_size=64, cell="gru", mc_samples=1
    )
    assert trained(data, wanted).outcome.val_score > 0.95
