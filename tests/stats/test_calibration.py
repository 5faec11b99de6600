import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from reviewdesk import fit_temperature
from reviewdesk.errors import UsageError
from reviewdesk.stats.calibration import calibration_figures

THREE_OF_FOUR = [[2, 0]] * 4, [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("logits", "labels", "temperature"), [(*THREE_OF_FOUR, 1.820478), ([[0.5, 0]] * 10, [0] * 9 + [1], 0.227560)]
)
def test_the_temperature_makes_confidence_equal_accuracy(logits, labels, temperature):
    fit = fit_temperature(logits, labels)
    assert fit.temperature == pytest.approx(temperature, abs=1e-6)
    assert fit.after.calibration_error == pytest.approx(0, abs=1e-9)
    assert not fit.at_limit


@pytest.mark.parametrize(
    ("name", "confident", "wrong", "temperature", "before", "after"),
    [
        ("cifar10_vgg16", 9291, 312, 1.6863, 0.2571, 0.2006),
        ("cifar10_wideresnet16_4", 8973, 397, 2.0525, 0.3782, 0.2745),
        ("imdb_binary", 19_907, 964, 1.7182, 0.3006, 0.2625),
    ],
)
def test_real_outputs_get_their_known_temperatures(shared, name, confident, wrong, temperature, before, after):
    table = pq.read_table(shared / "data" / "scores" / f"{name}.parquet")
    fit = fit_temperature(np.log(np.column_stack(table.drop_columns("label").columns)), table["label"])
    found = fit.temperature, fit.before.log_loss, fit.after.log_loss
    assert found == pytest.approx((temperature, before, after), abs=1e-4)
    assert (fit.before.high_confidence_cases, fit.before.high_confidence_errors) == (confident, wrong)
    assert fit.top_classes_unchanged
    assert fit.after.accuracy == fit.before.accuracy


@pytest.mark.parametrize(
    ("cases", "classes", "scale"), [(50, 2, 0.05), (300, 1000, 3), (500, 5, 60), (500, 3, 0.03), (50_000, 3, 2)]
)
def test_the_fit_agrees_with_a_general_optimiser(cases, classes, scale):
    rng = np.random.default_rng(0)
    calibrated = rng.normal(0, 3, (cases, classes))
    labels, logits = (calibrated + rng.gumbel(size=calibrated.shape)).argmax(axis=1), scale * calibrated + 1000

    def loss(log_temperature):
        return -log_softmax(logits / np.exp(log_temperature), axis=1)[np.arange(cases), labels].mean()

    best, fit = minimize_scalar(loss, bounds=(-6, 6), options={"xatol": 1e-8}), fit_temperature(logits, labels)
    assert (fit.temperature, fit.after.log_loss) == pytest.approx((np.exp(best.x), best.fun), rel=1e-5)


@pytest.mark.parametrize(
    ("logits", "labels"),
    [
        ([[2, 0], [0, 1]], [0, 1]),
        ([[2, 0], [0, 1]], [1, 0]),
        ([[2, 1.9, -9]], [1]),
        ([[0, -np.inf]], [0]),
        ([[0, -np.inf]], [1]),
        ([[1, 1], [0, 0]], [0, 1]),
        ([[1e308, -1e308], [1e4, 0], [1e4, 0]], [0, 0, 1]),
        ([[1e-5, 0]] * 4, [0, 0, 0, 1]),
    ],
)
def test_a_fit_that_the_labels_do_not_pin_down_is_finite_and_flagged(logits, labels):
    fit = fit_temperature(logits, labels)
    assert fit.at_limit
    assert 0 < fit.temperature < np.inf
    assert np.isfinite(fit.after.log_loss)


def test_with_every_case_right_confidences_keep_their_order():
    logits = np.array([[gap, 0] for gap in (1, 3, 6, 9)])
    confidence = softmax(logits / fit_temperature(logits, [0] * 4).temperature, axis=1)[:, 0]
    assert (np.diff([*confidence, 1]) > 0).all()


def test_a_probability_of_zero_is_accepted_even_for_the_true_class():
    fit = fit_temperature([[2, 0, -np.inf]] * 5, [0, 0, 0, 1, 2])
    assert fit.temperature == pytest.approx(2 / np.log(3))
    assert fit.after.accuracy == 0.6
    assert fit.after.log_loss < fit.before.log_loss < np.inf


def test_cases_that_cannot_be_scored_are_counted_and_harm_no_others():
    logits = np.array([*THREE_OF_FOUR[0], [0, np.nan], [np.inf, 0], [-np.inf, -np.inf]])
    given = logits.copy()
    fit = fit_temperature(logits, [*THREE_OF_FOUR[1], 0, 0, 0])
    assert fit.temperature == pytest.approx(2 / np.log(3))
    assert (fit.after.cases, fit.after.unscored) == (4, 3)
    assert np.array_equal(logits, given, equal_nan=True)


def test_the_figures_of_a_slice_match_a_hand_calculation():
    found = calibration_figures(np.log([[0.95, 0.05], [0.1, 0.9], [0.65, 0.35], [0.61, 0.39]]), [0, 0, 0, 0])
    assert found.log_loss == pytest.approx(-np.log(0.95 * 0.1 * 0.65 * 0.61) / 4)
    assert found.calibration_error == pytest.approx(((0.925 - 0.5) + (1 - 0.63)) / 2)
    assert (found.accuracy, found.high_confidence_cases, found.high_confidence_errors) == (0.75, 2, 1)
    assert [each.cases for each in found.bins] == [0, 0, 0, 0, 0, 0, 2, 0, 0, 2]
    assert (found.bins[9].confidence, found.bins[9].accuracy) == pytest.approx((0.925, 0.5))
    assert found.bins[0].accuracy is None


def test_the_figures_are_at_the_given_temperature():
    logits = [[2.8, 0.3, -0.4], [0.5, 2.1, 0.1], [0.9, 1.1, 0.3], [0.2, 0.8, 1.7], [1.6, 0.9, 0.1], [0.3, 1.2, 0.6]]
    bins = calibration_figures(logits, [0, 1, 2, 2, 0, 1], 1.43).bins[4:8]
    expected = [(0.4097 + 0.4566) / 2, (0.5310 + 0.5094) / 2, 0.6355, 0.7808]
    assert [each.confidence for each in bins] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("cases", "thin"), [(0, True), (99, True), (100, False)])
def test_a_slice_too_thin_to_judge_is_marked(cases, thin):
    assert calibration_figures([[2, 0]] * cases, [0] * cases).thin == thin


def test_an_empty_slice_has_no_figures_rather_than_zeros():
    found = calibration_figures(np.empty((0, 3)), [])
    assert (found.accuracy, found.log_loss, found.calibration_error) == (None, None, None)


@pytest.mark.parametrize(
    ("logits", "labels", "message"),
    [
        ([], [], "No case has usable logits"),
        ([[np.nan, 0]], [0], "No case has usable logits"),
        ([0.3, 0.7], [0, 1], r"the row \(0, z\)"),
        ([[1, 0], [1]], [0, 0], "one row a case"),
        ([[1, 0]], [0, 1], "logits has 1 cases"),
        ([[1, 0]], [2], r"labels\[0\] is 2.*0 to 1"),
        ([[1, 0]], [-1], r"labels\[0\] is -1"),
        ([[1, 0]], [0.5], r"labels\[0\] is 0.5"),
        ([[1, 0]], [None], r"labels\[0\] is nan"),
        ([[1, 0]], ["blurred"], "position among the logits"),
    ],
)
def test_bad_input_is_refused_with_its_cause(logits, labels, message):
    with pytest.raises(UsageError, match=message):
        fit_temperature(logits, labels)
