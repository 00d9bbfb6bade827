"""Each model against its paper's equations, written out one element at a time in NumPy."""

from dataclasses import replace
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
import torch

from tests.helpers import NETWORKS
from tests.trainables.models.test_contract import POOL, SHAPE, batch_of, build
from trainables.batch import Batch
from trainables.data.preprocessing import UNSEEN
from trainables.models import Shape
from trainables.models.set_transformer import LARGE_SET
from trainables.models.symmetric import shares

EXAMPLES = [[[0, 1, 2], [3], [4, 5, 6, 7, 8]], [[9, 10]], [[11], [12, 13]]]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def linear(w, name, x):
    return w[f"{name}.weight"] @ x + w[f"{name}.bias"]


def perceptron(w, name, x):
    return linear(w, f"{name}.2", np.maximum(linear(w, f"{name}.0", x), 0))


def lstm(w, name, sequence):
    h = c = np.zeros(7)
    states = []
    for x in sequence:
        pre = w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.weight_hh_l0"] @ h
        i, f, g, o = np.split(pre + w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"], 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
    return states


def annotations(w, name, sequence):
    """Equations 4 and 5."""
    forward, backward = lstm(w, f"{name}.directions.0", sequence), lstm(w, f"{name}.directions.1", sequence[::-1])
    return [np.concatenate(pair) for pair in zip(forward, backward[::-1], strict=True)]


def softmax_sum(scores, states):
    return sum(np.exp(score) / np.exp(scores).sum() * h for score, h in zip(scores, states, strict=True))


def attention(w, name, states):
    """Equation 6."""
    return softmax_sum([np.tanh(linear(w, name, h)) @ w[f"{name}.context"] for h in states], states)


def hats(w, members):
    h = [attention(w, "lower_pool", annotations(w, "lower", member)) for member in members]
    return linear(w, "head", attention(w, "upper_pool", annotations(w, "upper", h)))


def h_lstm(w, members):
    def last(states):
        return np.concatenate([states[-1][:7], states[0][7:]])

    h = [last(annotations(w, "lower", member)) for member in members]
    return linear(w, "head", last(annotations(w, "upper", h)))


def j_lstm(w, members):
    sequence = [x for member in members for x in [*member, w["separator"]]]
    return perceptron(w, "head", lstm(w, "lstm.directions.0", sequence)[-1])


def deepsets(w, members):
    return perceptron(w, "rho", sum(perceptron(w, "phi", x) for m in members for x in m) / SHAPE.typical_elements)


def mi_cnn(w, members):
    states = [np.maximum(perceptron(w, "features.0", x), 0) for member in members for x in member]
    scores = [w["w.weight"][0] @ (np.tanh(linear(w, "v", h)) * sigmoid(linear(w, "u", h))) for h in states]
    return perceptron(w, "head", softmax_sum(scores, states))


def logistic_states(w, name, members):
    h = np.zeros(len(w[f"{name}.from_h"]))
    for x in (x for member in members for x in member):
        h = sigmoid(w[f"{name}.from_x"] @ x + w[f"{name}.from_h"] @ h + w[f"{name}.bias"])
    return h


def elman(w, members):
    return 6 * sigmoid(linear(w, "head", logistic_states(w, "hidden.directions.0", members))) - 3


def williams_zipser(w, members):
    return 6 * logistic_states(w, "units.directions.0", members)[7:] - 3


def lstm97(w, members):
    h = c = np.zeros(7)
    for x in (x for member in members for x in member):
        from_x, from_h, bias = (w[f"cells.directions.0.{name}"] for name in ("from_x", "from_h", "bias"))
        i, g, o = np.split(sigmoid(from_x @ x + from_h @ h + bias), 3)
        c = c + i * (4 * g - 2)
        h = o * (2 * sigmoid(c) - 1)
    return 6 * sigmoid(linear(w, "head", h)) - 3


def janossy(w, members):
    def level(name, rows):
        places = [np.split(linear(w, f"{name}.places", x), 2) for x in rows]
        f = [np.maximum(a[0] + b[1], 0) for a, b in permutations(places, 2)] or [np.maximum(places[0][0], 0)]
        return perceptron(w, f"{name}.rho", np.mean(f, 0) * len(rows) / 2)

    return level("upper", [level("lower", member) for member in members])


def set_transformer(w, members):
    def block(name, x, others):
        keys, values = zip(*(np.split(linear(w, f"{name}.keys_values", y), 2) for y in others), strict=True)
        attended = softmax_sum([linear(w, f"{name}.queries", x) @ key / 7**0.5 for key in keys], values)
        h = x + linear(w, f"{name}.mix", attended)
        return h + np.maximum(linear(w, f"{name}.feed", h), 0)

    def level(name, rows):
        rows = others = [linear(w, f"{name}.lift", x) for x in rows]
        if f"{name}.points" in w:
            others = [block(f"{name}.induce", point, rows) for point in w[f"{name}.points"][0]]
        return block(f"{name}.pool", w[f"{name}.seed"][0, 0], [block(f"{name}.encode", x, others) for x in rows])

    assert "lower.points" in w and "upper.points" not in w
    return linear(w, "head", level("upper", [level("lower", member) for member in members]))


def symmetric(w, members):
    def level(name, rows):
        h = np.array([perceptron(w, f"{name}.phi", np.concatenate([x, x - np.mean(rows, 0)])) for x in rows])
        along = np.array([w[f"{name}.pairs.directions.weight"] @ x for x in rows] * (1 + (len(rows) == 1)))
        sums, gaps = np.array([(a + b, abs(a - b)) for a, b in combinations(along, 2)]).transpose(1, 0, 2)
        widest = np.max([b - a for a, b in pairwise(np.sort(along, 0))], 0)
        pooled = [h, np.array(rows)][: 1 + (name == "upper")]
        blocks = [b for v in pooled for b in (v.sum(0) / 2, v.mean(0), np.sqrt(v.var(0) + 1e-4), v.max(0), v.min(0))]
        return np.concatenate([*blocks, sums.max(0), widest, sums.min(0), np.arcsinh(4 * gaps.min(0))])

    def with_shares(x, member):
        """Equal tokens have equal embeddings."""
        groups = (member, [other for each in members for other in each])
        return np.append(x, [1 / sum((other[:-2] == x[:-2]).all() for other in group) for group in groups])

    members = [[with_shares(x, member) for x in member] for member in members]
    return perceptron(w, "head", level("upper", [level("lower", member) for member in members]))


def test_unseen_tokens_are_not_taken_for_repeats_of_each_other():
    tokens = torch.tensor([[UNSEEN, 1], [UNSEEN, 1], [2, 1], [2, 3], [2, 1]])
    found = shares(tokens, batch_of([[range(4), range(1)]]).members)
    torch.testing.assert_close(1 / found, torch.tensor([[1.0, 3], [1, 3], [2, 3], [2, 1], [1, 1]]))


def test_the_early_networks_start_as_the_paper_says():
    start = {
        name: NETWORKS[name].build(SHAPE, hidden_size=30).state_dict()
        for name in ("elman", "williams_zipser", "lstm97")
    }
    gates = start["lstm97"]["cells.directions.0.bias"].view(3, 30)[::2]
    assert gates.tolist() == [[-0.5 * (i + 1) for i in range(30)]] * 2
    gates.zero_()
    for name, bound in {"elman": 0.5, "williams_zipser": 0.5, "lstm97": 0.2}.items():
        weights = torch.cat([value.flatten() for key, value in start[name].items() if "tables" not in key])
        assert 0.98 * bound < weights.abs().max() <= bound


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize("name", ["j_lstm", "h_lstm"])
def test_the_middle_of_a_long_set_reaches_an_untrained_output(name, cell):
    """With the usual gates its gradient is under a millionth of the last element's, and the model stays at chance."""
    model = NETWORKS[name].build(Shape((), 1, 1, 400, 1, 400, 1), hidden_size=24, cell=cell)
    reals = torch.randn(400, 1, requires_grad=True)
    output = model(Batch.of([[list(range(400))]], torch.zeros(400, 0, dtype=torch.int64), reals))
    gradient = torch.autograd.grad(output.sum(), reals)[0].abs()
    assert gradient[190:210].mean() > 1e-4 * gradient[-1]


def test_the_1997_gradient_flows_back_through_the_cell_state_alone():
    """So an input acts as if no later gate saw its effect on h."""
    layer, x = build("lstm97").cells, torch.randn(4, 7, requires_grad=True)
    (got,) = torch.autograd.grad(layer(x, batch_of([[range(4)]]).flat).sum(), x)
    from_h, from_x, bias = layer.directions[0].weights()
    h = c = torch.zeros(7)
    for element in x:
        i, g, o = torch.sigmoid(from_x @ element + from_h @ h.detach() + bias).chunk(3)
        c = c + i * (4 * g - 2)
        h = o * (2 * c.sigmoid() - 1)
    torch.testing.assert_close(got, torch.autograd.grad(h.sum(), x)[0], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_model_is_its_equations(name):
    equations, model = globals()[name], build(name, replace(SHAPE, largest_set=LARGE_SET + 1))
    w = {name: value.double().numpy() for name, value in model.state_dict().items()}
    vectors = np.concatenate([w["elements.tables.0"][POOL.tokens[:, 0]], POOL.reals], axis=1)
    expected = [equations(w, [list(vectors[member]) for member in example]) for example in EXAMPLES]
    with torch.no_grad():
        np.testing.assert_allclose(model(batch_of(EXAMPLES)), expected, rtol=1e-4, atol=1e-5)
