import numpy as np
import pytest
from scipy.stats import binom, binomtest

from reviewdesk import certify
from reviewdesk.errors import UsageError


def draw(count, seed=0):
    """Uniform confidence; the true risk at cutoff c is (1 - c)² / 10, which is 2% at c = .553."""
    rng = np.random.default_rng(seed)
    confidence = rng.random(count)
    return confidence, rng.random(count) < 0.3 * (1 - confidence) ** 2


@pytest.mark.parametrize("piloted", [False, True])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("max_risk", "count"), [(0.01, 299), (0.02, 149), (0.05, 59)])
def test_with_no_errors_the_known_count_certifies_and_one_fewer_does_not(max_risk, count, tied, piloted):
    def threshold(count):
        confidence = np.full(count, 0.8) if tied else np.linspace(0.8, 1, count)
        pilot = (np.linspace(0.81, 1, 100), np.zeros(100)) if piloted else None
        return certify(confidence, np.zeros(count), max_risk, pilot=pilot).threshold

    assert threshold(count - 1) is None
    assert {threshold(more) for more in range(count, 10 * count, count // 7)} == {0.8}


def test_six_cases_certify_nothing():
    found = certify([0.7808, 0.6355, 0.4097, 0.5310, 0.5094, 0.4566], [0, 0, 1, 0, 0, 0], 0.02)
    assert (found.threshold, found.coverage, found.risk, found.bound) == (None, None, None, None)
    assert found.grid.accepted.tolist() == [6, 5, 4, 3, 2, 1]


@pytest.mark.parametrize("wrong", range(10, 16))
@pytest.mark.parametrize("assurance", [0.9, 0.95])
def test_with_one_confidence_it_is_the_exact_binomial_test(wrong, assurance):
    found = certify(np.ones(1000), np.arange(1000) < wrong, 0.02, assurance)
    assert (found.threshold == 1) == (binom.cdf(wrong, 1000, 0.02) <= 1 - assurance)


def test_the_evidence_is_what_each_cutoff_accepts():
    confidence, errors = draw(3000)
    confidence = confidence.round(2)
    found = certify(confidence, errors, 0.02, pilot=draw(2000, seed=1))
    grid = found.grid
    for index in range(0, len(grid.cutoff), 20):
        accepted = errors[confidence >= grid.cutoff[index]]
        exact = binomtest(accepted.sum(), len(accepted), alternative="less").proportion_ci().high
        assert grid.accepted[index] == len(accepted)
        assert (grid.coverage[index], grid.risk[index]) == pytest.approx((len(accepted) / 3000, accepted.mean()))
        assert grid.bound[index] == pytest.approx(exact)
    assert (grid.bound[grid.certified] <= 0.02).all()
    assert found.threshold == grid.cutoff[grid.certified].min()
    assert found.coverage == np.mean(confidence >= found.threshold)
    assert (found.guarantee, found.cases, found.receipts) == ("exact", 3000, 3000)


def test_stricter_cutoffs_are_certified_too_for_a_caller_with_other_limits():
    found = certify(*draw(50_000), 0.02, pilot=draw(30_000, seed=1))
    assert found.grid.coverage[found.grid.certified].min() < found.coverage / 3


@pytest.mark.parametrize("pilot", [None, "honest", "misleading"])
def test_all_certified_cutoffs_hold_together_even_when_risk_is_flat_just_over_the_target(pilot):
    rng, wrongly = np.random.default_rng(0), 0
    for _ in range(400):
        other = pilot and (rng.random(2000), rng.random(2000) < (0.0201 if pilot == "honest" else 0.001))
        wrongly += certify(rng.random(2000), rng.random(2000) < 0.0201, 0.02, pilot=other).grid.certified.any()
    assert wrongly <= binom.ppf(0.95, 400, 0.05)


def test_row_order_changes_nothing():
    confidence, errors = draw(6000)
    columns = np.array([confidence.round(1), errors, np.arange(6000) % 4000, np.arange(6000) % 3])

    def grid(confidence, errors, groups, devices):
        names = np.array(["a", "b", "c"])[devices.astype(int)]
        return certify(confidence, errors, 0.02, groups=groups, devices=names, mix={"a": 5, "b": 3, "c": 2}).grid

    first, second = grid(*columns), grid(*columns[:, np.argsort(errors)])
    assert first.certified.any()
    assert np.array_equal(first.cutoff, second.cutoff)
    assert np.array_equal(first.certified, second.certified)
    assert first.bound == pytest.approx(second.bound)


def test_tied_cases_are_accepted_or_referred_together():
    assert certify([0.9] * 1000, [0] * 900 + [1] * 100, 0.02).threshold is None
    assert certify([0.9] * 1000, [0] * 900 + [1] * 100, 0.02, empirical=True).threshold is None


def test_a_selection_score_on_any_scale_accepts_the_same_cases():
    (confidence, errors), pilot = draw(3000), draw(3000, seed=1)
    plain = certify(confidence, errors, 0.02, pilot=pilot)
    scaled = certify(1000 * np.log(confidence), errors, 0.02, pilot=(1000 * np.log(pilot[0]), pilot[1]))
    assert scaled.threshold == pytest.approx(1000 * np.log(plain.threshold))


def test_a_nan_confidence_counts_as_referred():
    found = certify([0.9] * 150 + [np.nan] * 25 + [None] * 25, [0] * 150 + [1] * 25 + [None] * 25, 0.02)
    assert (found.threshold, found.coverage, found.risk) == (0.9, 0.75, 0)


def test_an_infinite_score_is_never_the_threshold():
    found = certify([np.inf] * 200 + [5] * 200 + [-np.inf] * 100, [0] * 500, 0.02)
    assert (found.threshold, found.coverage) == (5, 0.8)


@pytest.mark.parametrize("confidence", [[], [np.nan] * 3])
@pytest.mark.parametrize("options", [{}, {"empirical": True}, {"pilot": draw(100)}])
def test_no_scored_cases_certify_nothing(confidence, options):
    assert certify(confidence, [0] * len(confidence), 0.02, **options).threshold is None


def test_a_pilot_too_small_to_guide_is_ignored():
    assert certify(*draw(3000), 0.02, pilot=([0.99, 0.2], [0, 1])).threshold == certify(*draw(3000), 0.02).threshold


def test_identical_captures_certify_what_their_receipts_do():
    confidence, errors = draw(2000)
    groups, pilot = np.tile(np.arange(2000), 5), draw(2000, seed=1)
    once = certify(confidence, errors, 0.02, pilot=pilot)
    fivefold = certify(confidence[groups], errors[groups], 0.02, pilot=pilot, groups=[f"r{id}" for id in groups])
    assert (fivefold.threshold, fivefold.bound) == pytest.approx((once.threshold, once.bound))
    assert (fivefold.guarantee, fivefold.cases, fivefold.receipts) == ("exact", 10_000, 2000)


def test_the_minimum_coverage_is_met_or_there_is_no_threshold():
    assert certify(*draw(5000), 0.02, min_coverage=0.3).coverage >= 0.3
    assert certify(*draw(5000), 0.02, min_coverage=0.6).threshold is None


@pytest.mark.parametrize("piloted", [False, True])
def test_confident_errors_do_not_stop_a_laxer_cutoff_from_being_certified(piloted):
    cases = np.linspace(1, 0.5, 5000), np.arange(5000) < 40
    assert certify(*cases, 0.02, pilot=cases if piloted else None).threshold == 0.5


def test_the_empirical_rule_takes_the_lowest_cutoff_whose_observed_risk_meets_the_target():
    found = certify([0.9, 0.8, 0.7, 0.6, 0.5], [1, 0, 0, 0, 1], 0.25, empirical=True)
    assert (found.threshold, found.coverage, found.risk, found.guarantee) == (0.6, 0.8, 0.25, "none")
    assert not found.grid.certified.any()


def test_the_empirical_rule_finds_a_cutoff_that_lies_between_the_steps_of_the_grid():
    errors = np.arange(10_000) >= 2513
    found = certify(-np.arange(10_000), errors, 0.0001, min_coverage=0.251, empirical=True)
    assert found.threshold == -2512


def two_devices(wrong_on_b=0, **options):
    """Of 1,900 cases of a, none is wrong; b has 100."""
    return certify(np.ones(2000), np.arange(2000) < wrong_on_b, 0.02, devices=["b"] * 100 + ["a"] * 1900, **options)


def test_a_bad_device_counts_by_its_share_of_the_traffic():
    assert two_devices(6).threshold == 1
    busy = two_devices(6, mix={"a": 0.6, "b": 0.4})
    assert (busy.threshold, busy.guarantee) == (None, "approximate")
    assert busy.grid.risk == pytest.approx([0.024])


def test_a_mix_like_that_of_the_labels_keeps_the_guarantee_exact():
    assert two_devices(6, mix={"a": 95, "b": 5}).guarantee == "exact"


def test_devices_may_be_numbers():
    assert certify(np.ones(200), np.zeros(200), 0.02, devices=np.arange(200) % 2, mix={0: 5, 1: 5}).threshold == 1


def test_an_always_reviewed_device_is_no_evidence_and_counts_against_coverage():
    found = two_devices(100, always_review=["b"])
    assert (found.risk, found.coverage, found.cases) == (0, 0.95, 1900)
    assert two_devices(100, always_review=["b"], mix={"a": 6, "b": 4}).coverage == pytest.approx(0.6)
    assert two_devices(always_review=["a"]).threshold is None
    assert two_devices(always_review=["b"], mix={"b": 1}).threshold is None


def test_a_busy_device_without_labels_stops_any_certificate():
    mix = {"a": 85, "b": 5, "new": 10}
    found = two_devices(mix=mix)
    assert (found.threshold, found.unlabelled) == (None, {"new": 0.1})
    assert two_devices(mix=mix, always_review=["new"]).coverage == pytest.approx(0.9)


def test_a_few_stray_devices_are_named_and_stop_nothing_but_many_do():
    found = two_devices(mix={"a": 94, "b": 5, "new": 1})
    assert (found.threshold, found.unlabelled, found.stray) == (1, {}, {"new": 0.01})
    assert two_devices(mix={"a": 85, "b": 5} | {f"new {index}": 1 for index in range(10)}).threshold is None


def test_one_label_of_a_stray_device_is_no_worse_than_none():
    found = certify(np.ones(2000), np.zeros(2000), 0.02, devices=["b"] + ["a"] * 1999, mix={"a": 98, "b": 2})
    assert (found.threshold, found.stray) == (1, {"b": 0.02})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"errors": [0]}, r"errors has shape \(1,\), and confidence has 2"),
        ({"errors": [0, 2]}, r"errors\[1\] is 2"),
        ({"errors": [None, 0]}, r"errors\[0\] is nan"),
        ({"confidence": [[0.1, 0.9], [0.2, 0.8]]}, "one number for each case"),
        ({"confidence": ["high", "low"]}, "one number for each case"),
        ({"max_risk": 2}, "max_risk is 2"),
        ({"max_risk": np.nan}, "max_risk is nan"),
        ({"assurance": 1}, "assurance is 1"),
        ({"min_coverage": 25}, "min_coverage is 25"),
        ({"groups": ["a"]}, "groups has shape"),
        ({"groups": ["a", None]}, "groups has a missing value"),
        ({"pilot": np.ones(9)}, "pilot must be"),
        ({"pilot": ([0.5], [0, 1])}, "In the pilot, errors has shape"),
        ({"mix": {"a": 1}}, "Give devices too"),
        ({"mix": {"a": -1}, "devices": ["a", "a"]}, "mix gives -1 for 'a'"),
        ({"mix": {}, "devices": ["a", "a"]}, "mix holds no traffic"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    with pytest.raises(UsageError, match=message):
        certify(**{"confidence": [0.9, 0.8], "errors": [0, 1], "max_risk": 0.02} | changes)


@pytest.mark.parametrize("piloted", [False, True])
def test_a_miss_rate_takes_the_count_of_a_target_that_is_lower_by_that_share(piloted):
    def certificate(count, miss_rate=0.2):
        pilot = (np.ones(100), np.zeros(100)) if piloted else None
        return certify(np.ones(count), np.zeros(count), 0.02, pilot=pilot, miss_rate=miss_rate)

    assert 0.984**186 < 0.05 < 0.984**185
    assert certificate(185).threshold is None
    assert certificate(186).bound == pytest.approx((1 - 0.05 ** (1 / 186)) / 0.8)
    with pytest.raises(UsageError, match="miss_rate is 1"):
        certificate(186, 1)
