"""Intervals, comparisons and verdicts, on tables of predictions that are made up directly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from study.analysis import intervals, verdicts
from study.analysis.estimates import estimate
from study.analysis.predictions import Examples, Predicted
from trainables.targets import TARGETS, Classes
from trainables.targets.metrics import METRICS


def examples_of(metric, targets, units=None, folds=1):
    count, kind = len(targets), "classes" if metric in Classes(metric).metrics else "real"
    units = np.arange(count) if units is None else units
    classes = ("no", "yes") if kind == "classes" else ()
    return Examples(TARGETS[kind](metric, classes), targets * 1.0, np.arange(count) * folds // count, units)


def estimate_of(examples, said):
    """From [seeds, examples] numbers, or probabilities of the second class."""
    said = np.atleast_2d(said) * 1.0
    outputs = np.stack([1 - said, said], -1) if examples.classes else said[..., None]
    return estimate(examples, Predicted(outputs, examples.target.answers(outputs)))


def right(targets, shares, rng):
    """For each share, a seed that answers right so often."""
    return np.array([np.where(rng.permutation(len(targets)) < s * len(targets), targets, 1 - targets) for s in shares])


def test_with_one_seed_a_difference_of_errors_has_students_paired_interval():
    a, b = np.abs(np.random.default_rng(0).normal(size=(2, 30)))
    examples = examples_of("mae", np.zeros(30))
    found = intervals.of_difference(examples, estimate_of(examples, a), estimate_of(examples, b))
    assert found[1:] == pytest.approx(stats.ttest_rel(a, b).confidence_interval())
    of_three = intervals.of_difference(examples, estimate_of(examples, a), estimate_of(examples, b), 3)
    assert of_three[1:] == pytest.approx(stats.ttest_rel(a, b).confidence_interval(1 - 0.05 / 3))


@pytest.mark.parametrize("share", [0.5, 0.9, 1])
def test_an_accuracy_has_wilsons_interval(share):
    targets = np.arange(400) % 2
    examples = examples_of("accuracy", targets)
    found = intervals.of_score(examples, estimate_of(examples, right(targets, [share], np.random.default_rng(0))))
    expected = stats.binomtest(round(400 * share), 400).proportion_ci(method="wilson")
    assert found[1:] == pytest.approx(expected, abs=3e-4)


@pytest.mark.parametrize("metric", METRICS)
@given(seed=st.integers(0, 10**6), folds=st.integers(1, 3), seeds=st.integers(1, 3), copies=st.integers(2, 5))
def test_copies_of_an_example_within_its_group_add_no_certainty(metric, seed, folds, seeds, copies):
    rng, targets = np.random.default_rng(seed), np.arange(36) % 3 == 0
    said = rng.uniform(0.05, 0.95, (seeds, 36))
    once = examples_of(metric, targets, folds=folds)
    copied = examples_of(metric, targets.repeat(copies), np.arange(36).repeat(copies), folds)
    first = intervals.of_score(once, estimate_of(once, said))
    second = intervals.of_score(copied, estimate_of(copied, said.repeat(copies, 1)))
    assert first.low <= first.value <= first.high and first.value == pytest.approx(second.value)
    if metric != "average_precision":  # its allowance for small samples goes by examples
        assert first == pytest.approx(second)


def test_a_small_steady_lead_over_a_baseline_is_clear_because_the_comparison_is_paired():
    rng = np.random.default_rng(0)
    targets, errors = rng.normal(size=200), np.abs(rng.normal(size=200)) / 2
    examples = examples_of("mae", targets)
    model, constant, size = (
        estimate_of(examples, said) for said in (targets + 0.95 * errors, 0 * targets, targets + errors)
    )
    assert intervals.of_score(examples, model).high > size.score
    assert verdicts.judge(examples, model, constant, size, 1).verdict == "learned"


def test_a_lead_over_a_noisy_baseline_is_not_clear_although_the_model_is_steady():
    rng = np.random.default_rng(0)
    targets = 10 * rng.normal(size=60)
    examples = examples_of("mae", targets)
    errors = np.where(np.arange(60) < 2, 25, 0.5)  # the baseline is better but for two examples
    model, constant, size = (estimate_of(examples, said) for said in (targets + 1, 0 * targets, targets + errors))
    assert intervals.of_score(examples, model).high < size.score
    assert verdicts.judge(examples, model, constant, size, 1).verdict != "learned"


@pytest.mark.parametrize("worse", [(0.73, 0.75), (0.70, 0.78), (0.68, 0.80)])
def test_two_seeds_tell_a_far_better_model_from_a_worse(worse):
    rng, targets = np.random.default_rng(0), np.arange(2000) % 2
    examples = examples_of("accuracy", targets)
    a, b = (estimate_of(examples, right(targets, shares, rng)) for shares in ((0.975, 0.985), worse))
    found = intervals.of_difference(examples, a, b, comparisons=2, of_methods=True)
    assert found.value == pytest.approx(0.24) and intervals.side("accuracy", found) == 1


@pytest.mark.parametrize(("seeds", "spread", "least"), [(3, 0.1, 0.01), (2, 0.1, 0.005), (2, 1, 0.01), (5, 1, 0.01)])
def test_equal_models_are_seldom_told_apart_though_seeds_differ(seeds, spread, least):
    rng, examples = np.random.default_rng(0), examples_of("mae", np.zeros(200))

    def model(shared):
        luck = rng.normal(size=200) + spread * rng.normal(size=(seeds, 1)) + rng.normal(size=(seeds, 200))
        return estimate_of(examples, 20 + shared + luck)

    found = [intervals.of_difference(examples, model(row), model(row), 1, True) for row in rng.normal(size=(1500, 200))]
    assert least < np.mean([intervals.side("mae", each) != 0 for each in found]) < 0.07


@pytest.mark.parametrize(
    ("model", "size", "verdict"),
    [
        (0.50, 0.50, "learned nothing"),
        (0.45, 0.80, "learned nothing"),
        (0.52, 0.50, "within noise"),
        (0.65, 0.80, "below set size"),
        (0.80, 0.80, "only set size"),
        (0.62, 0.58, "within noise"),  # it may well have learned more than set size
        (0.90, 0.80, "learned"),
    ],
)
def test_a_verdict_says_what_the_comparisons_show(model, size, verdict):
    rng, targets = np.random.default_rng(0), np.arange(600) % 2
    examples = examples_of("accuracy", targets)
    found = (
        estimate_of(examples, said)
        for said in (right(targets, [model] * 2, rng), 0 * targets, right(targets, [size], rng))
    )
    assert verdicts.judge(examples, *found, models=2).verdict == verdict


@pytest.mark.parametrize("metric", ["mae", "mse"])
def test_a_constant_that_happens_to_suit_the_tested_targets_has_not_learned(metric):
    rng, learned = np.random.default_rng(0), []
    for _ in range(200):
        examples = examples_of(metric, rng.normal(size=200))
        model, constant = (
            estimate_of(examples, 0.1 * rng.normal() + spread * rng.normal(size=200)) for spread in (1e-3, 0)
        )
        learned.append(verdicts.judge(examples, model, constant, constant, 1).verdict == "learned")
    assert np.mean(learned) <= 0.05


def test_a_good_models_lead_over_the_constant_is_covered_although_it_varies_with_the_targets():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        examples = examples_of("mse", rng.normal(size=200))
        model, constant = (
            estimate_of(examples, said) for said in (examples.targets + 0.2 * rng.normal(size=200), np.zeros(200))
        )
        _, low, high = verdicts.judge(examples, model, constant, constant, 1).over_constant
        covered.append(low <= 0.04 - 1 <= high)
    assert np.mean(covered) >= 0.92


def test_a_random_ranking_does_not_beat_the_constant_on_average_precision():
    """Its average precision is above the share of positives, which is a constant's, in every small sample."""
    rng, examples = np.random.default_rng(0), examples_of("average_precision", np.arange(400) % 20 == 0, folds=10)
    constant, models = (
        estimate_of(examples, np.full(400, 0.05)),
        [estimate_of(examples, rng.random((3, 400))) for _ in range(60)],
    )
    assert np.mean([model.score for model in models]) > 2 * constant.score
    assert np.mean([verdicts.judge(examples, m, constant, constant, 1).verdict == "learned" for m in models]) <= 0.05


@pytest.mark.parametrize(
    ("metric", "positives", "group_size", "reason"),
    [
        ("auroc", 3, 1, 'only 3 examples are tested of class "yes"'),
        ("auroc", 30, 10, 'only 3 groups are tested of class "yes"'),
        ("accuracy", 1, 1, "only 1 example is tested with another target"),
        ("mae", 100, 40, "only 5 groups are tested"),
        ("auroc", 5, 1, ""),
    ],
)
def test_too_little_data_gets_no_verdict(metric, positives, group_size, reason):
    examples = examples_of(metric, np.arange(200) < positives, np.arange(200) // group_size)
    perfect, constant = estimate_of(examples, examples.targets), estimate_of(examples, np.zeros(200))
    assert reason in verdicts.shortage(examples)
    assert verdicts.judge(examples, perfect, constant, constant, 1).verdict == (
        "too few examples" if reason else "learned"
    )
