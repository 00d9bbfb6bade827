"""The fused kernels against plain torch in float64."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence

from trainables.batch import Coded, Segments
from trainables.data import offsets_of
from trainables.kernels.cells import CELLS
from trainables.models.layers import AttentionPool, Recurrent

SIZES = {
    "ragged": [3, 0, 1, 7, 0, 2, 11, 5],
    "several tiles": np.random.default_rng(0).integers(0, 9, 231).tolist(),
    "one long": [1, 300, 2],
    "all empty": [0, 0],
}


def segments(sizes):
    return Segments(torch.from_numpy(offsets_of(np.array(sizes))), max(sizes))


def results(layer, x, groups, needs_dx):
    x = x.clone().requires_grad_(needs_dx)
    out = layer(x, groups)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out.dtype)
    return out, *torch.autograd.grad(out, [*layer.parameters(), *[x] * needs_dx], dout)


def assert_matches_oracle(layer, width, sizes, slack=0, needs_dx=True, scale=1.0):
    x, groups = scale * torch.randn(sum(sizes) + slack, width), segments(sizes)
    got = results(layer, x, groups, needs_dx)
    expected = results(copy.deepcopy(layer).double(), x.double(), groups, needs_dx)
    for ours, oracle in zip(got, expected, strict=True):
        assert ours.shape == oracle.shape
        if ours.numel():
            assert (ours - oracle).abs().max() <= 1e-4 * oracle.abs().max() + 1e-12
    with torch.no_grad():
        assert torch.equal(layer(x, groups), got[0])


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize(("width", "hidden"), [(1, 1), (3, 7), (11, 20), (16, 16), (300, 67)])
def test_recurrence(cell, last, sizes, width, hidden):
    assert_matches_oracle(Recurrent(width, hidden, bidirectional=True, last=last, cell=cell), width, sizes)


@given(
    cell=st.sampled_from(list(CELLS)),
    sizes=st.lists(st.integers(0, 9), min_size=1, max_size=15),
    width=st.integers(1, 40),
    hidden=st.integers(1, 40),
    flags=st.tuples(st.booleans(), st.booleans(), st.booleans()),
    slack=st.integers(0, 3),
)
def test_recurrence_of_any_shape(cell, sizes, width, hidden, flags, slack):
    bidirectional, last, needs_dx = flags
    layer = Recurrent(width, hidden, bidirectional=bidirectional, last=last, cell=cell)
    assert_matches_oracle(layer, width, sizes, slack, needs_dx)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("hidden", [3, 16, 21])
def test_coded_rows_give_what_their_values_give(cell, last, hidden):
    layer, groups = Recurrent(5, hidden, bidirectional=True, last=last, cell=cell), segments(SIZES["several tiles"])
    table, codes = torch.randn(7, 5), torch.randint(7, [groups.offsets[-1] + 2])
    results = []
    for module, values in ((layer, table), (copy.deepcopy(layer).double(), table.double())):
        out = module(Coded(values.requires_grad_(), codes), groups)
        results.append([out, *torch.autograd.grad(out.square().sum(), [values, *module.parameters()])])
        table.requires_grad_(False)
    for ours, oracle in zip(*results, strict=True):
        assert (ours - oracle).abs().max() <= 1e-4 * oracle.abs().max()
    with pytest.raises(ValueError, match="codes below 7"):
        layer(Coded(table, codes + 1), groups)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("scale", [1e-4, 30, 300])
def test_tiny_inputs_and_saturated_gates(cell, scale):
    layer = Recurrent(5, 13, bidirectional=True, last=False, cell=cell)
    assert_matches_oracle(layer, 5, SIZES["several tiles"], scale=scale)


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
@pytest.mark.parametrize("width", [2, 7, 40, 64, 263])
@pytest.mark.parametrize("slack", [0, 3])
def test_attention(sizes, width, slack):
    assert_matches_oracle(AttentionPool(width), width, sizes, slack)


def test_attention_with_saturated_units_and_large_scores():
    layer = AttentionPool(22)
    layer.context.data *= 100
    assert_matches_oracle(layer, 22, SIZES["several tiles"], scale=10)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_oracle_is_torchs_own_packed_bidirectional_layer(cell):
    sizes = [3, 1, 7, 2]
    layer = Recurrent(4, 6, bidirectional=True, last=False, cell=cell).double()
    stock = type(layer.directions[0])(4, 6, bidirectional=True).double()
    forward, backward = (direction.state_dict() for direction in layer.directions)
    stock.load_state_dict(forward | {f"{name}_reverse": value for name, value in backward.items()})
    x = torch.randn(sum(sizes), 4, dtype=torch.float64)
    packed, final = stock(pack_sequence(x.split(sizes), enforce_sorted=False))
    states = pad_packed_sequence(packed, batch_first=True)[0]
    torch.testing.assert_close(layer(x, segments(sizes)), torch.cat([states[i, :n] for i, n in enumerate(sizes)]))
    layer.last = True
    torch.testing.assert_close(layer(x, segments(sizes)), torch.cat(list(final[0] if cell == "lstm" else final), 1))


def layers():
    return [AttentionPool(9), *(Recurrent(9, 5, bidirectional=True, last=True, cell=cell) for cell in CELLS)]


@pytest.mark.parametrize("index", range(1 + len(CELLS)))
def test_a_nan_shows_in_its_own_group_only(index):
    x = torch.randn(9, 9)
    x[4, 0] = torch.nan
    out, *weights, dx = results(layers()[index], x, segments([3, 4, 2]), True)
    assert out.isnan().all(1).tolist() == out.isnan().any(1).tolist() == [False, True, False]
    assert dx.isnan().any(1).tolist() == [False] * 3 + [True] * 4 + [False] * 2
    assert all(gradient.isnan().any() for gradient in weights)


@pytest.mark.parametrize("index", range(1 + len(CELLS)))
def test_a_nan_in_any_weight_shows(index):
    for which in range(len(list(layers()[index].parameters()))):
        layer = layers()[index]
        list(layer.parameters())[which].data.view(-1)[-1] = torch.nan
        assert layer(torch.randn(5, 9), segments([2, 3])).isnan().any(1).all()


@pytest.mark.parametrize("index", range(1 + len(CELLS)))
def test_shapes_that_would_read_outside_the_input_are_refused(index):
    layer = layers()[index]
    with pytest.raises(ValueError, match="at most 4"):
        layer(torch.randn(4, 9), segments([2, 3]))
    with pytest.raises(ValueError, match=r"\[rows, 9\], got \[5, 8\]"):
        layer(torch.randn(5, 8), segments([2, 3]))
