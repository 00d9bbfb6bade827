"""The cost of layers that a user's model may hold, against their equations."""

import pytest
import torch
from torch import nn

from trainables.batch import Batch
from trainables.learners.network.cost import multiply_adds
from trainables.models.janossy import TupleMeans
from trainables.models.layers import AttentionPool, Recurrent

N, W, H = 10, 8, 6  # elements, their width, and a layer's
ATTENTION = 4 * N * W * W + 2 * N * N * W


class Using(nn.Module):
    def __init__(self, layer, call):
        super().__init__()
        self.layer, self.call = layer, call

    def forward(self, batch):
        return self.call(self.layer, batch.reals, batch.members)


def on_rows(layer, x, _):
    return layer(x[None])


def on_groups(layer, x, segments):
    return layer(x, segments=segments)


LAYERS = {
    "convolution": (nn.Conv1d(W, H, 3, padding=1), lambda layer, x, _: layer(x.T[None]), N * W * H * 3),
    "parameter": (nn.Parameter(torch.ones(W, H)), lambda weight, x, _: x @ weight, N * W * H),
    "vector": (nn.Parameter(torch.ones(W)), lambda weight, x, _: x @ weight, N * W),
    "dot": (nn.Parameter(torch.ones(W)), lambda weight, x, _: x[0] @ weight, W),
    "bilinear": (nn.Bilinear(W, W, H), lambda layer, x, _: layer(x, x), N * H * (W * W + W)),
    "distances": (nn.Parameter(torch.ones(H, W)), lambda centres, x, _: torch.cdist(x, centres), N * W * H),
    "lstm": (nn.LSTM(W, H, batch_first=True), on_rows, N * 4 * H * (W + H)),
    "deep lstm": (nn.LSTM(W, H, 2, bidirectional=True), on_rows, 2 * N * 4 * H * (W + H + 2 * H + H)),
    "gru": (nn.GRU(W, H, batch_first=True), on_rows, N * 3 * H * (W + H)),
    "attention": (
        None,
        lambda _, x, __: nn.functional.scaled_dot_product_attention(*[x[None, None]] * 3),
        2 * N * N * W,
    ),
    "heads": (nn.MultiheadAttention(W, 2, batch_first=True), lambda f, x, _: f(*[x[None]] * 3), ATTENTION),
    "learned query": (
        nn.ModuleList([nn.ParameterList([torch.ones(1, 1, W)]), nn.MultiheadAttention(W, 2, batch_first=True)]),
        lambda parts, x, _: parts[1](parts[0][0].expand(1, 1, W), x[None], x[None]),
        2 * (N + 1) * W * W + 2 * N * W,
    ),
    "transformer": (nn.TransformerEncoderLayer(W, 2, H, batch_first=True), on_rows, ATTENTION + 2 * N * W * H),
    "our lstm": (Recurrent(W, H, bidirectional=True, last=False), on_groups, 2 * N * 4 * H * (W + H)),
    "our gru": (Recurrent(W, H, bidirectional=False, last=True, cell="gru"), on_groups, N * 3 * H * (W + H)),
    "our lstm97": (Recurrent(W, H, bidirectional=False, last=True, cell="lstm97"), on_groups, N * 3 * H * (W + H)),
    "our logistic": (Recurrent(W, H, bidirectional=False, last=True, cell="logistic"), on_groups, N * H * (W + H)),
    "our attention": (AttentionPool(W), on_groups, N * W * W),
    "our pairs": (TupleMeans(2), on_groups, N * (N - 1) * W // 2),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["fused", "plain"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_costs_the_products_of_its_equation(name, dtype):
    layer, call, expected = LAYERS[name]
    batch = Batch.of([[range(N)]], torch.zeros(N, 0, dtype=torch.int64), torch.randn(N, W, dtype=dtype))
    model = Using(layer, call).to(dtype).eval()
    assert multiply_adds(model, batch) == expected and all(weight.requires_grad for weight in model.parameters())
    assert torch.backends.mha.get_fastpath_enabled()
