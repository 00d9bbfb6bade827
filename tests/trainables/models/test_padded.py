from dataclasses import replace

import pytest
import torch
from torch import nn

from tests.helpers import CPU, sets_of
from trainables.errors import InputError
from trainables.learners.network.learner import PaddedNetwork
from trainables.learners.network.permutation import Sampler
from trainables.models import Shape, padded

SHAPE = Shape((), reals=2, outputs=2, typical_elements=4, typical_members=2, largest_set=5, most_members=3)


class Summing(nn.Module):
    """As in torchmil: a shape for its input, a lazy layer, and one logit for each bag."""

    def __init__(self, in_shape, reads_mask="right"):
        super().__init__()
        self.head, self.reads_mask, self.widest = nn.LazyLinear(1), reads_mask, 0
        assert in_shape == [2]

    def forward(self, x, return_att=False, mask=None):
        self.widest = max(self.widest, mask.numel())
        mask = {"right": mask, "inverted": ~mask, "ignored": torch.ones_like(mask)}[self.reads_mask]
        return self.head(((x + 1) * mask[..., None]).sum(1))[:, 0]


def build(shape=SHAPE, **arguments):
    return PaddedNetwork(f"{__name__}:Summing", True, arguments={"in_shape": ["$features"], **arguments}).build(shape)


@pytest.mark.parametrize("static", [False, True])
def test_a_module_gets_each_examples_elements_and_its_logit_is_the_second_classs(static):
    sets, model = sets_of([[3, 1], [2], [1, 1, 4]]), build()
    batch = Sampler(sets, None, CPU, static).draw(torch.arange(3).repeat(3, 1))
    sums = torch.stack([(bag + 1).sum(0) for bag in torch.tensor(sets.reals).split([4, 2, 6])])
    torch.testing.assert_close(model(batch), torch.cat([torch.zeros(3, 1), model.module.head(sums)], 1))


def test_one_large_bag_does_not_pad_the_others(monkeypatch):
    batch, model = Sampler(sets_of([[5000], *[[2]] * 99]), None, CPU).draw(torch.arange(100).repeat(3, 1)), build()
    expected, model.module.widest = model(batch), 0
    monkeypatch.setattr(padded, "MOST_PADDING", 10_000)
    torch.testing.assert_close(model(batch), expected)
    assert model.module.widest == 5000


@pytest.mark.parametrize("reads_mask", ["inverted", "ignored"])
def test_a_module_that_padding_would_mislead_is_refused(reads_mask):
    with pytest.raises(InputError, match="padding changes the module's output"):
        build(reads_mask=reads_mask)


def test_too_few_outputs_are_named():
    with pytest.raises(InputError, match=r"expected the module to return \[2, 3\], got \[2\]"):
        build(replace(SHAPE, outputs=3))
