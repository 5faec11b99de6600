import numpy as np
import pytest
from scipy.stats import binomtest

from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.labelled_cases import labelled_cases


def test_independent_cases_get_the_exact_interval_and_one_sided_bounds():
    found = estimate_risk(labelled_cases([0.9] * 200 + [0.1] * 50, [1] * 9 + [0] * 191 + [1] * 50), 0.9)
    assert (found["cases"], found["accepted"], found["errors"], found["coverage"], found["risk"]) == (
        250,
        200,
        9,
        0.8,
        0.045,
    )
    assert (found["risk_low"], found["risk_high"]) == pytest.approx(tuple(binomtest(9, 200).proportion_ci()))
    assert found["at_least"] == pytest.approx(binomtest(9, 200, alternative="greater").proportion_ci().low)
    assert found["at_most"] == pytest.approx(binomtest(9, 200, alternative="less").proportion_ci().high)
    assert found["exact"]


def test_risk_is_undefined_when_nothing_is_accepted():
    found = estimate_risk(labelled_cases([0.5, np.nan], [1, None]), 0.9)
    assert found["coverage"] == 0
    assert {found["risk"], found["risk_low"], found["risk_high"], found["at_least"], found["at_most"]} == {None}


def test_an_empty_population_has_no_coverage():
    assert estimate_risk(labelled_cases([], []), 0.9)["coverage"] is None


def test_risk_is_per_case_however_often_a_receipt_was_captured():
    found = estimate_risk(labelled_cases([1] * 5, [1, 1, 1, 0, 0], groups=[7, 7, 7, 8, 9]), 1)
    assert (found["risk"], found["accepted_receipts"], found["exact"]) == (0.6, 3, False)


def test_coverage_and_risk_are_for_the_mix_of_the_traffic():
    # a: all accepted, 10% wrong. b: half accepted, 40% wrong. c is always reviewed, and has no labels.
    cases = labelled_cases(
        [1] * 100 + [1] * 10 + [0] * 10,
        [1] * 10 + [0] * 90 + [1] * 4 + [0] * 16,
        devices=["a"] * 100 + ["b"] * 20,
        mix={"a": 300, "b": 600, "c": 100},
        always_review=["c"],
    )
    found = estimate_risk(cases, 1)
    assert found["coverage"] == pytest.approx(0.3 + 0.6 / 2)
    assert found["risk"] == pytest.approx((0.3 * 0.1 + 0.3 * 0.4) / 0.6)


def test_the_bounds_hold_with_unequal_captures_and_another_mix():
    rng, draws, missed = np.random.default_rng(0), 500, np.zeros(3)
    truth = 0.6 * 0.03 / (0.03 + 0.99) + 0.4 * 0.15 / (0.15 + 0.95)  # a misjudged receipt is captured three times
    for _ in range(draws):
        rare = rng.random(1000) < 0.15
        wrong = rng.random(1000) < np.where(rare, 0.05, 0.01)
        groups = np.repeat(np.arange(1000), np.where(wrong, 3, 1))
        devices = np.where(rare, "rare", "common")[groups]
        cases = labelled_cases(np.ones(len(groups)), wrong[groups], groups, devices, mix={"common": 6, "rare": 4})
        found = estimate_risk(cases, 1)
        missed += [
            found["at_least"] > truth,
            found["at_most"] < truth,
            not found["risk_low"] <= truth <= found["risk_high"],
        ]
    assert missed.max() / draws <= 0.05
