from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import somersd

from trainables.targets import Survival
from trainables.targets.base import Scale
from trainables.targets.concordance import has_comparable_pair
from trainables.targets.survival import values_of

TARGET, SCALE = Survival("c_index"), Scale(0, 1)


def simulated(count, seed=0):
    """Return the true log hazards, and times of which about a third are censored."""
    rng = np.random.default_rng(seed)
    risks = 0.5 * rng.normal(size=count)
    times, ends = rng.exponential(np.exp(-risks)) ** 0.5, rng.exponential(2, count) ** 0.5
    return risks[:, None], values_of(np.minimum(times, ends), times <= ends)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 3)), min_size=1, max_size=25))
def test_the_index_is_harrells_with_ties_in_times_and_in_risks(rows):
    pairs = [
        (risk > other_risk) + (risk == other_risk) / 2
        for (time, event, risk), (other_time, other_event, other_risk) in permutations(rows, 2)
        if event and (time < other_time or (time == other_time and not other_event))
    ]
    times, events, risks = np.array(rows, float).T
    assert TARGET.score(risks[:, None], values_of(times, events)) == pytest.approx(np.mean(pairs or [0.5]))
    assert has_comparable_pair(values_of(times, events)) == bool(pairs)


def test_without_censoring_it_is_scipys_somers_d():
    times, risks = np.random.default_rng(0).integers(1, 30, (2, 500)) * 1.0
    assert TARGET.score(risks[:, None] - times[:, None], times) == pytest.approx(
        (1 - somersd(times, risks - times).statistic) / 2
    )


def test_its_standard_error_is_the_spread_over_samples():
    samples = [simulated(200, seed) for seed in range(300)]
    spread = np.std([TARGET.score(*sample) for sample in samples])
    assert np.mean([TARGET.standard_error(*sample) for sample in samples]) == pytest.approx(spread, rel=0.1)


def test_the_loss_is_least_near_the_true_hazard_ratio_and_is_the_one_that_validation_takes():
    risks, values = simulated(20_000)
    best = minimize_scalar(lambda slope: TARGET.losses(slope * risks, values, values, SCALE).mean())
    assert best.x == pytest.approx(1, abs=0.2)
    loss = TARGET.loss(values[:100], torch.device("cpu"))
    trained = loss(torch.tensor(risks).float(), TARGET.encode(torch.tensor(values), SCALE), None)
    assert trained.item() == pytest.approx(TARGET.losses(risks, values, values[:100], SCALE).sum(), rel=1e-5)


def test_the_constant_is_a_risk_of_zero_and_a_group_that_dies_early_gets_more():
    risks, values = simulated(2000)
    assert TARGET.best_constant(values, values) == pytest.approx(0, abs=1e-3)
    assert TARGET.best_constant(values[risks[:, 0] > 0.5], values) > 0.5
