import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch

from tests.helpers import CPU, baseline_scores, nested
from trainables.learners.network.permutation import Sampler, fresh_keys
from trainables.tasks import TASKS

FUNCTIONS = {
    "max": max,
    "max_abs": lambda x: max(map(abs, x)),
    "norm": lambda x: math.hypot(*x),
    "mean_norm": lambda x: math.hypot(*x) / len(x),
    "sum_max2": lambda x: max(a + b for a, b in combinations(x, 2)),
    "sum_max2_abs": lambda x: max(abs(a) + abs(b) for a, b in combinations(x, 2)),
    "sum": sum,
    "min_dist": lambda x: min(abs(a - b) for a, b in combinations(x, 2)),
}


def load(name, **options):
    return TASKS[name](**options).load(np.random.default_rng(0))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("equalized", [False, True, "strict"])
def test_targets_are_the_papers_functions_scaled_by_its_equation_3(name, equalized):
    data = load(name, equalized=equalized, examples=100)
    sets = [part.tolist() for part in np.split(data.sets.reals[:, 0], data.sets.member_offsets[1:-1])]
    raw = np.array(list(map(FUNCTIONS[name], sets)))
    np.testing.assert_allclose(data.targets, (raw - raw[:100].mean()) / (6 * raw[:100].std()) + 0.5, atol=1e-8)
    assert set(map(len, sets)) == set(range(15, 31))
    assert len(set(map(tuple, sets))) == 300 and 0.49 < np.abs(data.sets.reals).max() <= 0.5


def size_correlation(data):
    """Of the target with its mean over the examples of the same size."""
    frame = pd.DataFrame({"size": data.sets.sizes, "target": data.targets})
    return frame.target.corr(frame.groupby("size").target.transform("mean"))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_after_strict_equalising_size_says_nothing(name):
    data = load(name, equalized="strict")
    assert size_correlation(data) < 0.03
    assert abs(baseline_scores(data)["size_baseline"]) < 0.03


def test_size_explains_the_papers_40_percent_of_min_dist_and_its_scheme_leaves_some():
    assert baseline_scores(load("min_dist")) == {"constant_baseline": 0, "size_baseline": pytest.approx(0.39, abs=0.03)}
    equalized = load("min_dist", equalized=True)
    assert 0.1 < size_correlation(equalized) < 0.25
    assert set(np.bincount(equalized.sets.sizes[equalized.test])[15:]) == {625}


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("k", [None, 12])
def test_sets_are_presented_sorted_only_if_asked(order, static, k):
    requests = torch.from_numpy(np.stack([np.arange(8), *fresh_keys(np.random.default_rng(0), 8)]))
    sets = load("sum", order=order, examples=10).sets
    drawn = [example[0] for example in nested(Sampler(sets, k, CPU, static).draw(requests))]
    assert {values == sorted(values) for values in drawn} == {order == "sorted"}
    assert list(map(len, drawn)) == sets.elements(k)[:8].tolist()
