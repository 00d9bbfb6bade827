"""Both versions of each pooling against NumPy and itertools, and the fused gradients against autograd."""

from itertools import pairwise, permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.trainables.kernels.test_fused import segments
from trainables.batch import Coded
from trainables.kernels import fused, plain

SIZES = st.lists(st.integers(0, 40), min_size=1, max_size=6)


def both(function, x):
    """The fused result, once it and its gradient have been found equal to the float64 oracle's."""
    results = []
    for kernels, values in ((fused, x.clone()), (plain, x.double())):
        out = function(kernels, values.requires_grad_())
        dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out.dtype)
        results.append((out, *torch.autograd.grad(out, values, dout)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4, check_dtype=False)
    return results[0][0].detach().numpy()


def groups_of(x, sizes):
    return [x[a:b].numpy() for a, b in pairwise(np.cumsum([0, *sizes]))]


@given(sizes=SIZES, width=st.integers(1, 35), coded=st.booleans())
def test_statistics(sizes, width, coded):
    x, codes = torch.randn(9 if coded else sum(sizes) + 2, width).round(decimals=1), torch.randint(9, [sum(sizes) + 2])
    got = both(lambda kernels, x: kernels.statistics(Coded(x, codes) if coded else x, segments(sizes)), x)
    for row, g in zip(got, groups_of(x[codes] if coded else x, sizes), strict=True):
        expected = np.concatenate([g.sum(0), g.var(0) * len(g), g.max(0), g.min(0)]) if len(g) else 0
        np.testing.assert_allclose(row, expected, atol=1e-4)


@pytest.mark.parametrize("kernels", [fused, plain])
@pytest.mark.parametrize("row", range(3))
def test_a_nan_shows_in_every_pooling_of_its_group(kernels, row):
    x = torch.ones(5, 2)
    x[row] = torch.nan
    for out in (kernels.statistics(x, segments([3, 2])), kernels.tuple_means(x, segments([3, 2]), 2)):
        assert out[0].isnan().all() and out[1].isfinite().all()


@given(sizes=st.lists(st.integers(0, 300), min_size=1, max_size=4), kernels=st.sampled_from([fused, plain]))
def test_order_within(sizes, kernels):
    x = torch.randn(sum(sizes) + 2, 3).round(decimals=1)
    order = kernels.order_within(x, segments(sizes))
    assert (order.sort(0).values == torch.arange(len(x))[:, None]).all()
    for got, given_ in zip(groups_of(x.gather(0, order), sizes), groups_of(x, sizes), strict=True):
        np.testing.assert_array_equal(got, np.sort(given_, 0))


def over_all_tuples(group, arity):
    parts, tuples = np.split(group, arity, 1), permutations(range(len(group)), min(arity, len(group)))
    return np.mean([np.maximum(sum(part[i] for part, i in zip(parts, t, strict=False)), 0) for t in tuples], 0)


@given(sizes=SIZES, arity=st.integers(1, 3), width=st.integers(1, 20))
def test_tuple_means_are_exact_where_they_claim_to_be(sizes, arity, width):
    x = torch.randn(sum(sizes) + 2, arity * width)
    got = both(lambda kernels, x: kernels.tuple_means(x, segments(sizes), arity), x)
    for row, group in zip(got, groups_of(x, sizes), strict=True):
        if len(group) <= {1: 40, 2: 33, 3: 7}[arity]:
            np.testing.assert_allclose(row, over_all_tuples(group, arity), atol=1e-4)


@pytest.mark.parametrize(("arity", "size"), [(2, 50), (3, 12)])
def test_sampled_tuple_means_are_unbiased(arity, size):
    x, repeats = torch.randn(size, arity * 3), 2000
    draws = fused.tuple_means(
        x[torch.rand(repeats, size).argsort().flatten()], segments([size] * repeats), arity
    ).double()
    error = draws.std(0).numpy() / repeats**0.5
    assert (error > 1e-6).all()
    assert (np.abs(draws.mean(0).numpy() - over_all_tuples(x.double().numpy(), arity)) < 4 * error).all()
