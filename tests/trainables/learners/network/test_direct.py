"""The gradient without autograd, against autograd through the plain layers in float64."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import CPU, requests, sets_of
from trainables.learners import LEARNERS
from trainables.learners.network.direct import Direct, can_take
from trainables.learners.network.optimizers import OPTIMIZERS
from trainables.learners.network.permutation import Sampler
from trainables.models import Shape
from trainables.models.hats import HATS

MODELS = [("mi_cnn", {}), *((name, {"cell": cell}) for name in ("hats", "h_lstm") for cell in ("lstm", "gru"))]


@pytest.mark.parametrize(("name", "options"), MODELS)
@given(
    sizes=st.lists(st.lists(st.integers(0, 12), max_size=4), min_size=1, max_size=6).filter(lambda s: any(map(sum, s))),
    columns=st.sampled_from([(1, 0), (0, 2), (2, 2)]),  # of tokens and of reals; many lone tokens are coded
    hidden=st.integers(1, 21),
    depth=st.integers(1, 2),
    optimizer=st.sampled_from(list(OPTIMIZERS)),
)
def test_the_gradient_is_autograds(name, options, sizes, columns, hidden, depth, optimizer):
    torch.manual_seed(0)
    (tokens, reals), sets = columns, sets_of(sizes)
    sets = replace(sets, tokens=np.hstack([sets.tokens, 4 - sets.tokens])[:, :tokens], reals=sets.reals[:, :reals])
    batch = Sampler(sets, None, CPU).draw(requests(np.arange(len(sizes))))
    model = LEARNERS[name].build(Shape((5,) * tokens, reals, 3, 1, 1, 1, 1), hidden_size=hidden, depth=depth, **options)
    oracle, flat = copy.deepcopy(model).double(), OPTIMIZERS[optimizer](list(model.parameters()), 0)
    direct = Direct(model, flat.weights, flat.gradient)

    def loss_of(outputs):
        return (outputs - torch.arange(3)).square().sum()

    expected = loss_of(oracle(replace(batch, reals=batch.reals.double())))
    for _ in range(2):  # The parts of a batch add up.
        assert direct.add_gradient(batch, loss_of).item() == pytest.approx(expected.item(), rel=1e-5)
    found = dict(zip(flat.parameters, flat.gradients, strict=True))
    gradients = torch.autograd.grad(2 * expected, list(oracle.parameters()))
    largest = max(gradient.abs().max() for gradient in gradients)
    for parameter, gradient in zip(model.parameters(), gradients, strict=True):
        assert (found[parameter] - gradient).abs().max() <= 1e-4 * gradient.abs().max() + 1e-6 * largest


def test_what_the_kernels_would_skip_is_left_to_autograd():
    class Own(HATS):
        pass

    shape = Shape((), 2, 1, 1, 1, 1, 1)
    assert can_take(HATS(shape, 4))
    assert not any(map(can_take, [Own(shape, 4), HATS(shape, 4, dropout=0.1), HATS(shape, 4).to("meta")]))
