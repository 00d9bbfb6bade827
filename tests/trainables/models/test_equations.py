"""Each model against its paper's equations, written out one element at a time in NumPy."""

import numpy as np
import pytest
import torch

from tests.trainables.models.test_contract import POOL, SHAPE, batch_of, build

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


@pytest.mark.parametrize("equations", [hats, h_lstm, j_lstm, deepsets, mi_cnn])
def test_a_model_is_its_equations(equations):
    model = build(equations.__name__)
    w = {name: value.double().numpy() for name, value in model.state_dict().items()}
    vectors = np.concatenate([w["elements.tables.0"][POOL.tokens[:, 0]], POOL.reals], axis=1)
    expected = [equations(w, [list(vectors[member]) for member in example]) for example in EXAMPLES]
    with torch.no_grad():
        np.testing.assert_allclose(model(batch_of(EXAMPLES)), expected, rtol=1e-4, atol=1e-5)
