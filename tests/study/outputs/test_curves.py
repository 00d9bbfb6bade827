from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from study.analysis.intervals import Interval
from study.analysis.summary import short
from study.outputs.html import curves, formats

TIED = st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=2, max_size=60)


@given(TIED.filter(lambda rows: len({yes for yes, _ in rows}) == 2))
def test_the_areas_under_the_curves_are_scikit_learns_scores(rows):
    yes, scores = map(np.array, zip(*rows, strict=True))
    area = np.trapezoid(curves.roc(yes, scores), curves.GRID)
    assert area == pytest.approx(metrics.roc_auc_score(yes, scores), abs=0.006)
    mean = curves.precision(yes, scores)[1:].mean()
    assert mean == pytest.approx(metrics.average_precision_score(yes, scores), abs=0.011)


@given(TIED)
def test_kaplan_meier_is_scipys(rows):
    events, times = map(np.array, zip(*rows, strict=True))
    expected = stats.ecdf(stats.CensoredData.right_censored(times, ~events)).sf
    found = np.array(curves.kaplan_meier(times, events))
    np.testing.assert_allclose(found[:, 1], expected.evaluate(found[:, 0]))


def test_calibrated_probabilities_lie_on_the_diagonal():
    rng = np.random.default_rng(0)
    probabilities = rng.random(20_000)
    found = np.array(curves.calibration(rng.random(20_000) < probabilities, probabilities, 10))
    np.testing.assert_allclose(found, np.linspace([0.05, 0.05], [0.95, 0.95], 10), atol=0.03)


def test_an_everyday_number_has_no_exponent():
    assert list(map(formats.count, [999.7, 1070, 999_700, 2.5e12])) == ["1k", "1.07k", "1M", "2,500G"]
    assert list(map(short, [1070.4, 100.0, 0.012345, 1234])) == ["1070", "100", "0.0123", "1234"]


@pytest.mark.parametrize(
    ("interval", "sign", "shown"),
    [
        ((600, -0.3, 1200), -1, "+600 [-0.3, +1,200]"),
        ((0.002, 0.00002, 0.004), 1, "+0.0020 [+2e-05, +0.0040]"),
        ((0.002, -0.00002, 0.004), 1, "+0.0020 [-2e-05, +0.0040]"),
    ],
)
def test_rounding_never_hides_on_which_side_of_zero_an_interval_ends(interval, sign, shown):
    assert formats.difference(Interval(*interval), SimpleNamespace(sign=sign)) == shown
