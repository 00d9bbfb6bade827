import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from trainables.learners.calibration import CLASS_PRIOR, Calibrator, decoded
from trainables.targets import Classes, Number, WholeNumber
from trainables.targets.base import Scale

TWO = Classes("auroc", ("no", "yes"))
RNG = np.random.default_rng(0)
SIGNAL, NOISE = RNG.normal(size=(2, 2000)), RNG.normal(size=2000)
LABELS = (RNG.random(2000) < expit(SIGNAL.sum(0))) * 1.0


def both_classes(scores):
    return np.stack([-scores, scores], -1) / 2


def test_two_classes_are_calibrated_as_by_logistic_regression():
    x, y = SIGNAL[0, :60], LABELS[:60]
    scores, standard = both_classes(7 * x + 3)[None], ((x - x.mean()) / x.std())[:, None]
    found = decoded(TWO, Scale(0, 1), Calibrator(TWO, Scale(0, 1), y).calibrate(scores)(scores)[0])
    expected = LogisticRegression(C=2 / CLASS_PRIOR).fit(standard, y).predict_proba(standard)
    np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize(("metric", "model"), [("mse", LinearRegression()), ("poisson", PoissonRegressor(alpha=0))])
def test_numbers_are_calibrated_under_their_own_loss(metric, model):
    y, x = np.random.default_rng(1).poisson(np.exp(SIGNAL[0] / 2)) * 1.0, SIGNAL[0][:, None]
    target, scale = Number(metric), Scale(y.mean(), y.std())
    found = decoded(target, scale, Calibrator(target, scale, y).calibrate(x[None])(x[None])[0])
    np.testing.assert_allclose(found[:, 0], model.fit(x, y).predict(x), rtol=5e-3, atol=5e-3)


def test_scores_that_point_the_wrong_way_are_flattened_and_not_turned_round():
    assert 0 < Calibrator(TWO, Scale(0, 1), LABELS).calibrate(both_classes(-SIGNAL[:1])).slopes[0] < 0.05


def test_a_blend_joins_what_differs_drops_noise_and_is_nearer_a_plain_mean_on_few_examples():
    scores = both_classes(np.array([*SIGNAL, NOISE]))
    many, few = (Calibrator(TWO, Scale(0, 1), LABELS[:n]).stack(scores[:, :n], least=0.05) for n in (2000, 20))
    assert many.weights == pytest.approx([0.5, 0.5, 0], abs=0.06) and few.weights.min() > 0.15
    np.testing.assert_allclose(decoded(TWO, Scale(0, 1), many(scores))[:, 1], expit(SIGNAL.sum(0)), atol=0.1)


def test_an_average_of_variants_leans_to_the_best_as_evidence_grows():
    scores = both_classes(np.array([SIGNAL.sum(0), SIGNAL.sum(0) + NOISE]))
    many, few = (Calibrator(TWO, Scale(0, 1), LABELS[:n]).average(scores[:, :n]).weights[0] for n in (2000, 20))
    assert many > 0.95 and 0.1 < few < 0.9


def test_a_member_that_is_nearly_exact_is_not_diluted():
    y = SIGNAL[0, :200]
    scores = np.array([y + 1e-3 * NOISE[:200], y + SIGNAL[1, :200] / 3])[..., None]
    blend = Calibrator(Number("mse"), Scale(0, 1), y).stack(scores, are_outputs=True, least=0.02)
    assert blend.weights.tolist() == [1, 0] and np.abs(blend(scores)[:, 0] - y).mean() < 2e-3


def test_one_outlier_does_not_spoil_a_calibration_under_the_absolute_error():
    y = np.append(SIGNAL[0, :299], 1e5)
    target, scale = Number("mae"), Scale(y.mean(), y.std())
    scores = target.regression_values(y, scale)[None] + NOISE[:300, None] / 10 / y.std()
    found = decoded(target, scale, Calibrator(target, scale, y).average(scores)(scores))
    assert np.abs(found[:-1, 0] - y[:-1]).mean() < 0.1


def test_calibration_keeps_exact_answers_exact():
    exact = np.arange(400) % 40.0
    y, target = exact + 3 * (np.arange(400) % 7 < 2), WholeNumber("accuracy")
    scale = Scale(y.mean(), y.std())
    outputs = target.to_outputs(exact[None, :, None], scale)
    found = decoded(target, scale, Calibrator(target, scale, y).calibrate(outputs, are_outputs=True)(outputs)[0])
    assert (target.answers(found) == exact).all()


def test_a_class_that_does_not_occur_is_not_ruled_out():
    calibrator = Calibrator(Classes("log_loss", ("a", "b", "c")), Scale(0, 1), LABELS[:100])
    scores = np.column_stack([both_classes(SIGNAL.sum(0)[:100]), np.full(100, -3)])[None]
    assert decoded(calibrator.target, Scale(0, 1), calibrator.calibrate(scores)(scores))[..., 2].mean() > 0.005
    assert calibrator.calibrate(scores, are_outputs=True)(np.array([[[0, 0, 3]]])).argmax() == 2


def test_scores_without_spread_give_the_constant():
    found = Calibrator(Number("mse"), Scale(0, 1), SIGNAL[0]).calibrate(1e-12 * NOISE[None, :, None])
    assert found.slopes == 0 and found.shifts[0, 0] == pytest.approx(SIGNAL[0].mean(), abs=1e-3)
