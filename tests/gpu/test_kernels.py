"""The Triton kernels against plain torch in float64. Without a GPU, Triton's interpreter runs the small cases."""

import copy
import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from trainables.batch import Segments
from trainables.data import offsets_of
from trainables.kernels import plain
from trainables.kernels.cells import CELLS
from trainables.models.layers import AttentionPool, Recurrent

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
functions = pytest.importorskip("trainables.kernels.gpu.functions")

pytestmark = pytest.mark.skipif(DEVICE == "cpu" and "TRITON_INTERPRET" not in os.environ, reason="no GPU")
large = pytest.mark.skipif(DEVICE == "cpu", reason="no GPU, and the interpreter is slow")
RAGGED = [3, 0, 1, 4, 0, 2]
MANY = np.random.default_rng(0).integers(0, 9, 231).tolist()


def results(kernels, layer, x, segments):
    x = x.clone().requires_grad_()
    if isinstance(layer, Recurrent):
        out = kernels.recur(layer.cell, layer.directions, x, segments, layer.last)
    else:
        out = kernels.attend(x, segments, layer.weight, layer.bias, layer.context)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return [result.cpu() for result in (out, *torch.autograd.grad(out, [*layer.parameters(), x], dout))]


def on_device(layer, x, segments):
    moved = replace(segments, offsets=segments.offsets.to(DEVICE))
    return results(functions, copy.deepcopy(layer).to(DEVICE), x.to(DEVICE), moved)


def segments_of(sizes):
    return Segments(torch.from_numpy(offsets_of(np.array(sizes))), max(sizes))


def assert_matches_oracle(layer, width, sizes, scale=1.0):
    uniform = min(sizes) == max(sizes) > 0
    x, segments = scale * torch.randn(sum(sizes) + (0 if uniform else 3), width), segments_of(sizes)
    got = on_device(layer, x, replace(segments, uniform=uniform))
    for ours, oracle in zip(got, results(plain, layer.double(), x.double(), segments), strict=True):
        assert ours.shape == oracle.shape
        assert (ours - oracle).abs().max() <= 1e-4 * oracle.abs().max() + 1e-12


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("sizes", "width", "hidden", "bidirectional"),
    [
        (RAGGED, 3, 7, True),
        ([2] * 17, 33, 35, False),
        pytest.param([0, 0], 1, 1, True, marks=large),
        pytest.param(MANY, 11, 20, True, marks=large),
        pytest.param(MANY, 300, 67, True, marks=large),
        pytest.param([1, 300, 2], 16, 16, True, marks=large),
        pytest.param([10] * 512, 40, 128, True, marks=large),
    ],
)
def test_recurrence(cell, last, sizes, width, hidden, bidirectional):
    assert_matches_oracle(Recurrent(width, hidden, bidirectional=bidirectional, last=last, cell=cell), width, sizes)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("scale", [1e-4, 300])
def test_tiny_inputs_and_saturated_gates(scale):
    assert_matches_oracle(Recurrent(5, 13, bidirectional=True, last=False), 5, RAGGED, scale)


@pytest.mark.parametrize("sizes", [RAGGED, [40, 40], [0, 0], pytest.param([*MANY, 3000], marks=large)])
@pytest.mark.parametrize("width", [2, 40, pytest.param(263, marks=large)])
def test_attention(sizes, width):
    assert_matches_oracle(AttentionPool(width), width, sizes)


def test_attention_with_saturated_units_and_large_scores():
    layer = AttentionPool(22)
    layer.context.data *= 100
    assert_matches_oracle(layer, 22, [*RAGGED, 70], scale=10)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("layer", [AttentionPool(9), Recurrent(9, 5, bidirectional=True, last=True)])
def test_a_nan_shows_in_its_own_group_only(layer):
    x = torch.randn(9, 9)
    x[4, 0] = torch.nan
    out, *weights, dx = on_device(layer, x, segments_of([3, 4, 2]))
    assert out.isnan().any(1).tolist() == [False, True, False]
    assert dx.isnan().any(1).tolist() == [False] * 3 + [True] * 4 + [False] * 2
    assert all(gradient.isnan().any() for gradient in weights)
