"""What holds for every network in the catalogue."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from search_spaces.hyperparameters import declared_for
from tests.helpers import CPU, NETWORKS, baseline_scores, dataset, job, sets_of, trained
from trainables.batch import Batch
from trainables.learners.network.cost import cost_per_pass
from trainables.learners.network.evaluation import Evaluator
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.models import Shape
from trainables.targets.base import Scale
from trainables.targets.numbers import Number

SHAPE = Shape(
    vocabularies=(5,), reals=2, outputs=1, typical_elements=4, typical_members=2, largest_set=5, most_members=4
)
POOL = sets_of([[30]])
EXAMPLES = st.lists(st.lists(st.lists(st.integers(0, 29), max_size=5), max_size=4), min_size=1, max_size=5)
every_model = pytest.mark.parametrize("name", NETWORKS)


def build(name, shape=SHAPE, **options):
    torch.manual_seed(0)
    model = NETWORKS[name].build(shape, hidden_size=7, **options, **({"repeats": True} if name == "symmetric" else {}))
    for part, parameter in model.named_parameters():
        # Far from the start, where every model is nearly constant, but not so far that a deep one explodes.
        parameter.data.normal_(std=min(0.7, 1.3 * parameter.shape[-1] ** -0.5))
        if "queries" in part:  # a saturated softmax would leave them no gradient to compare
            parameter.data /= 8
    return model


def batch_of(examples, sets=POOL):
    return Batch.of(examples, torch.from_numpy(sets.tokens), torch.from_numpy(sets.reals))


def evaluator(model, sets, k=None):
    return Evaluator(model, Sampler(sets, k, CPU), Number("mae"), Scale(0.0, 1.0))


def having(hyperparameter):
    return pytest.mark.parametrize("name", [n for n in NETWORKS if hyperparameter in declared_for(n, "network")])


@having("depth")
def test_each_further_layer_is_used_costs_more_and_ignores_padding(name):
    sets, models = sets_of([[3, 0, 5], [1], [2, 2]]), [build(name, depth=depth) for depth in (1, 2, 3)]
    assert np.diff([cost_per_pass(model, SHAPE) for model in models]).min() > 0
    requests = torch.tensor([[1, 0, 2], [5, 6, 7], [15, 16, 17]])
    ragged, static = (models[1](Sampler(sets, None, CPU, static).draw(requests)) for static in (False, True))
    torch.testing.assert_close(ragged, static, atol=1e-4, rtol=1e-4)
    assert all(gradient.any() for gradient in torch.autograd.grad(ragged.sum(), list(models[1].parameters())))


@having("dropout")
def test_dropout_acts_in_training_alone(name):
    plain, dropping, batch = build(name), build(name, dropout=0.5), batch_of([[[0, 1, 2], [3, 4]]] * 8)
    assert not torch.allclose(dropping(batch), dropping(batch))
    torch.testing.assert_close(dropping.eval()(batch), plain.eval()(batch), rtol=0, atol=0)


@every_model
@given(examples=EXAMPLES)
def test_an_output_does_not_depend_on_batch_mates(name, examples):
    model = build(name)
    alone = torch.cat([model(batch_of([example])) for example in examples])
    torch.testing.assert_close(model(batch_of(examples)), alone, atol=1e-4, rtol=1e-4)


@every_model
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["fused", "plain"])
@pytest.mark.parametrize("k", [None, 2])
def test_outputs_and_gradients_do_not_depend_on_padding(name, dtype, k):
    sets, model = sets_of([[3, 0, 5], [1], [], [2, 2], [9, 1, 1, 4]]), build(name).to(dtype)
    requests = torch.tensor([[1, 0, 2, 3, 0, 1], [5, 6, 7, 8, 9, 4], [15, 16, 17, 18, 19, 14]])
    results = []
    for static in (False, True):
        batch = Sampler(sets, k, CPU, static).draw(requests)
        assert (len(batch.reals) > batch.members.offsets[-1]) == static
        outputs = model(replace(batch, reals=batch.reals.to(dtype)))
        results.append([outputs, *torch.autograd.grad(outputs.sum(), list(model.parameters()))])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@every_model
def test_a_batch_of_few_distinct_tokens_gives_what_its_examples_give_alone(name):
    model, sets = build(name, replace(SHAPE, reals=0)), replace(POOL, reals=POOL.reals[:, :0])
    examples = [[list(range(12)), [], [12, 13]], [list(range(14, 30))]]
    alone, together = torch.cat([model(batch_of([e], sets)) for e in examples]), model(batch_of(examples, sets))
    results = ([out, *torch.autograd.grad(out.sum(), list(model.parameters()))] for out in (together, alone))
    for ours, expected in zip(*results, strict=True):
        assert (ours - expected).abs().max() <= 1e-4 * expected.abs().max() + 1e-6


@pytest.mark.parametrize(
    ("name", "key", "choice"),
    [
        (name, key, choice)
        for name in NETWORKS
        for key, declared in declared_for(name, "network").items()
        if declared.stage == "model" and key != "hidden_size"
        for choice in {"depth": [3]}.get(key, declared.default)
    ],
)
def test_every_choice_of_a_model_is_as_invariant_as_it_claims(name, key, choice):
    sets, keys = sets_of([[3, 9, 1], [5, 2]]), fresh_keys(np.random.default_rng(0), 10, 2)
    passes = evaluator(NETWORKS[name].build(SHAPE, hidden_size=7, **{key: choice}), sets).passes(np.arange(2), keys)
    assert (np.ptp(passes, axis=0).max() > 1e-6) == NETWORKS[name].is_random(
        sets, {"truncate_k": "all", "arity": 2, key: choice}
    )


@every_model
def test_one_large_set_does_not_pad_the_others(name):
    sets, model = sets_of([[20_000], *[[2]] * 500]), build(name, replace(SHAPE, largest_set=20_000))
    batch = Sampler(sets, None, CPU).draw(torch.arange(501).repeat(3, 1))
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.numel()) or tensor, lambda x: x):
        model(batch).sum().backward()
    assert max(kept) < 21_000 * 50


@every_model
def test_float32_agrees_with_the_float64_oracle(name):
    model, batch = build(name), batch_of([[[0, 1, 2], [], [3]], [list(range(4, 25))], [], [[25, 26], [27]]])
    oracle = copy.deepcopy(model).double()
    ours, expected = model(batch), oracle(replace(batch, reals=batch.reals.double()))
    ours.sum().backward(), expected.sum().backward()
    gradients = ((a.grad, b.grad) for a, b in zip(model.parameters(), oracle.parameters(), strict=True))
    for a, b in [(ours, expected), *gradients]:
        assert (a - b).abs().max() <= 1e-4 * b.abs().max()


@every_model
@pytest.mark.parametrize("examples", [[[[]]], [[]], [[[0]]], [[[], [0], []], [[1], [2]]]])
def test_empty_and_one_element_sets_give_finite_outputs_and_gradients(name, examples):
    model = build(name)
    outputs = model(batch_of(examples))
    gradients = torch.autograd.grad(outputs.sum(), list(model.parameters()))
    assert outputs.shape == (len(examples), 1)
    assert all(tensor.isfinite().all() for tensor in (outputs, *gradients))


@every_model
@pytest.mark.parametrize(("tokens", "reals"), [(1, 0), (0, 2), (1, 2)])
def test_every_kind_of_input_reaches_the_output(name, tokens, reals):
    model = build(name, replace(SHAPE, vocabularies=(5,) * tokens, reals=reals, outputs=3))
    batch = batch_of([[[0, 1], [2]]], replace(POOL, tokens=POOL.tokens[:, :tokens], reals=POOL.reals[:, :reals]))
    assert model(batch).shape == (1, 3)
    assert torch.equal(model(replace(batch, tokens=batch.tokens % 4 + 1)), model(batch)) == (not tokens)
    assert torch.equal(model(replace(batch, reals=batch.reals + 1)), model(batch)) == (not reals)


@every_model
def test_a_model_is_invariant_exactly_if_it_claims_to_be(name):
    keys = fresh_keys(np.random.default_rng(0), 30, 2)
    passes = evaluator(build(name), sets_of([[3, 4, 1], [5, 2]])).passes(np.arange(2), keys)
    assert np.allclose(passes, passes[0], rtol=1e-5, atol=1e-5) == NETWORKS[name].invariant


@every_model
@pytest.mark.parametrize("mc_samples", [4, 16])
def test_variance_falls_as_one_over_mc_samples(name, mc_samples):
    model = evaluator(build(name), sets_of([[3, 4, 2]]), k=2 if NETWORKS[name].invariant else None)
    rng, repeats = np.random.default_rng(0), np.zeros(3000, np.int64)
    single, averaged = model.predict(repeats, 1, rng).var(), model.predict(repeats, mc_samples, rng).var()
    assert single / averaged == pytest.approx(mc_samples, rel=0.15)


@every_model
@pytest.mark.parametrize("k", [None, 2])
def test_the_monte_carlo_mean_converges_to_equation_2(name, k):
    sets, model, samples = sets_of([[3, 2, 1]]), build(name), 20_000
    orders = [
        [member[:k] for member in members]
        for within in itertools.product(*map(itertools.permutations, [[0, 1, 2], [3, 4], [5]]))
        for members in itertools.permutations(within)
    ]
    assert len(orders) == 6 * (6 * 2 * 1)
    with torch.no_grad():
        outputs = model(batch_of(orders, sets)).double()
    estimate = evaluator(model, sets, k).predict(np.arange(1), samples, np.random.default_rng(0))
    assert estimate.item() == pytest.approx(outputs.mean().item(), abs=4 * outputs.std().item() / samples**0.5 + 1e-5)


@every_model
def test_cost_is_what_torch_counts(name):
    shape = replace(SHAPE, typical_elements=12, typical_members=3)
    model = build(name, shape)
    cost, batch = cost_per_pass(model, shape), batch_of([[range(4)] * 3])
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH), torch.no_grad():
        model.double()(replace(batch, reals=batch.reals.double()))
    tuples = 7 * (3 * 4 * 3 + 3 * 2) * (name == "janossy")  # a sum for each pair and unit, which is no product
    assert cost == counter.get_total_flops() / 2 + tuples


@every_model
@pytest.mark.parametrize("kind", ["real", "classes"])
def test_a_model_learns_an_easy_task(name, kind):
    data = dataset(kind, examples=900)
    scores, constant = (
        trained(data, job(name, epochs=30 if name == "elman" else 8), test=True).outcome.metrics,
        baseline_scores(data),
    )
    if kind == "real":
        assert scores["mae"] < 0.5 * constant["constant_baseline"]
    else:
        assert scores["accuracy"] > 0.85 > constant["constant_baseline"] + 0.2
