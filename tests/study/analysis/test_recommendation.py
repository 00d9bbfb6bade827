import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.analysis.recommendation import ranked
from trainables.learners.export_file import Candidate


@pytest.mark.parametrize(
    ("metric", "best", "other", "chosen"),
    [
        ("auroc", Candidate(0.91, 1e6, 0.02), Candidate(0.89, 1e3, 0.02), "other"),
        ("auroc", Candidate(0.91, 1e6, 0.002), Candidate(0.89, 1e3, 0.002), "best"),  # the lead is no noise
        ("auroc", Candidate(0.91, 1e6, 0.1), Candidate(0.80, 1e3, 0.1), "best"),  # unproven, but not small
        ("auroc", Candidate(0.91, 1100, 0.02), Candidate(0.90, 1000, 0.02), "best"),  # it would save nothing
        ("auroc", Candidate(0.91, 1000, 0.02, invariant=False), Candidate(0.905, 1500, 0.02), "other"),
        ("mae", Candidate(100, 1e6, 4), Candidate(104, 1e3, 4), "other"),
        ("mae", Candidate(100, 1e6, 20), Candidate(130, 1e3, 20), "best"),
    ],
)
def test_of_practically_equal_models_the_cheaper_and_the_invariant_one_is_recommended(metric, best, other, chosen):
    assert ranked(metric, {"best": best, "other": other})[0] == chosen


CANDIDATES = st.builds(Candidate, st.floats(0.5, 1), st.floats(0, 1e9), st.floats(0, 0.1), st.booleans())


@given(st.lists(CANDIDATES, min_size=1, max_size=6), st.randoms())
def test_the_order_of_the_models_has_no_say(candidates, rng):
    named = [(f"model {i}", candidate) for i, candidate in enumerate(candidates)]
    order = ranked("accuracy", dict(named))
    assert sorted(order) == sorted(dict(named)) and order == ranked("accuracy", dict(rng.sample(named, len(named))))


@pytest.mark.parametrize(("error", "expected"), [(0.05, "ensemble"), (0.002, "member")])
def test_a_cheap_model_replaces_an_ensemble_only_where_it_is_shown_to_match_it(error, expected):
    candidates = {
        "ensemble": Candidate(0.9, 1e6, error, loss=0.300, combines=True),
        "member": Candidate(0.9, 1e4, error, loss=0.301),
        "coarsely best": Candidate(0.95, 1e4, error, loss=0.4),
    }
    assert ranked("accuracy", candidates)[0] == expected


def test_an_ensemble_that_has_kept_one_member_is_never_recommended():
    lone = Candidate(0.91, 100, 0.02, combines=True, one_member=True)
    assert ranked("accuracy", {"ensemble": lone, "member": Candidate(0.9, 100, 0.02)}) == ["member", "ensemble"]
