"""A small version of benchmarks.verdicts. Each bound has twice the simulation's own standard error to spare."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import verdicts
from benchmarks.verdicts import NARROW, WIDE, Design
from tests.helpers import slow_except

REPETITIONS = 200
DESIGNS = [  # each with a signal at which there is some power, but not full
    Design("balanced", "accuracy", 40, split="folds", grouped=True, inputs=NARROW, seeds=5, signal=0.5),
    Design("balanced", "accuracy", 200, split="given", grouped=False, inputs=NARROW, seeds=2, signal=0.4),
    Design("balanced", "accuracy", 200, split="folds", grouped=True, inputs=WIDE, seeds=3, signal=0.6),
    Design("5%", "auroc", 200, split="folds", grouped=False, inputs=WIDE, seeds=2, signal=0.75),
    Design("5%", "auroc", 2000, split="one", grouped=True, inputs=NARROW, seeds=4, signal=0.2),
    Design("numbers", "mae", 40, split="given", grouped=False, inputs=NARROW, seeds=3, signal=0.5),
    Design("numbers", "mae", 200, split="folds", grouped=True, inputs=NARROW, seeds=2, signal=0.6),
]


def allowance(share):
    return 2 * np.sqrt(share * (1 - share) / REPETITIONS)


@pytest.mark.parametrize(
    "design", slow_except(DESIGNS, DESIGNS[1], DESIGNS[6]), ids=lambda d: f"{d.metric}-{d.tested}-{d.split}"
)
def test_level_coverage_and_power(design):
    noise = verdicts.repeat(replace(design, signal=0), REPETITIONS)
    signal = verdicts.repeat(replace(design, models=1), REPETITIONS)
    assert noise.any_learned.mean() <= 0.05 + allowance(0.05)
    assert min(noise.covered.mean(), signal.covered.mean()) >= 0.92 - allowance(0.92)
    if design.tested >= 200:
        known = verdicts.known_variance_power(signal, noise)
        assert 0.15 < known < 0.98 and signal.learned.mean() >= known - 0.10 - allowance(0.1)


@pytest.mark.parametrize(("target", "metric"), verdicts.DEFAULTS + verdicts.OTHERS)
def test_the_simulations_true_scores_are_those_of_a_large_sample(target, metric):
    design, rng = Design(target, metric, 40_000, "one", False, NARROW, 1, signal=0.6), np.random.default_rng(0)
    inputs, targets, _, _ = verdicts.draw(design, rng)
    model = verdicts.fit(design, inputs[:300], targets[:300], 1, rng)
    sampled = verdicts.target_of(design).score(verdicts.predict(design, inputs, *model).outputs[0], targets)
    assert verdicts.true_scores(design, *model)[0] == pytest.approx(sampled, abs=0.01)
