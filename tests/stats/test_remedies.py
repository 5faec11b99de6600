import numpy as np
import pytest

from reviewdesk import certify
from reviewdesk.stats.bounds import within
from reviewdesk.stats.labelled_cases import labelled_cases
from reviewdesk.stats.remedies import OperatingPoint, labels_needed, lowest_risk_point


def flawless(receipts, **options):
    """No errors, and so many receipts of each device."""
    devices = np.repeat(list(receipts), list(receipts.values()))
    return labelled_cases(np.ones(len(devices)), np.zeros(len(devices)), devices=devices, **options)


def test_the_best_risk_within_reach_respects_the_minimum_coverage_and_ties():
    cases = labelled_cases([0.9, 0.85, 0.8, 0.8, 0.7, 0.6, 0.5, np.nan], [0, 0, 0, 1, 0, 1, 1, 0])
    assert lowest_risk_point(cases) == OperatingPoint(0.85, 2 / 8, 0)
    assert lowest_risk_point(cases, 3 / 8) == OperatingPoint(0.7, 5 / 8, 1 / 5)
    assert lowest_risk_point(cases, 7 / 8) == OperatingPoint(0.5, 7 / 8, 3 / 7)
    assert lowest_risk_point(cases, 0.9) is None


def test_a_risk_equal_to_the_target_meets_it():
    assert within(0.1 + 0.2, 0.3)
    assert not within(0.3001, 0.3)


def test_with_no_errors_the_labels_needed_make_up_the_known_count():
    assert labels_needed(flawless({"a": 100}), 0.02) == {"a": 49}


def test_the_labels_needed_are_receipts_and_not_captures():
    cases = labelled_cases(np.ones(500), np.zeros(500), groups=np.arange(500) // 5)
    assert labels_needed(cases, 0.01) == {"unknown": 199}


def test_labels_are_asked_of_the_device_that_is_scarce_beside_its_traffic():
    needed = labels_needed(flawless({"a": 1000, "b": 20}, mix={"a": 60, "b": 40}), 0.02)
    assert list(needed) == ["b"]
    assert needed["b"] == pytest.approx(0.4 * 149 - 20, abs=2)


def test_a_busy_device_without_labels_is_asked_for_its_share():
    assert labels_needed(flawless({"a": 1000}, mix={"a": 70, "new": 30}), 0.02) == {"new": 300}
    assert labels_needed(flawless({"a": 1000}, mix={"new": 30}), 0.02) == {"new": 1000}


@pytest.mark.parametrize("wrong", [2, 3])
def test_labels_are_no_remedy_for_a_risk_at_or_over_the_target(wrong):
    assert labels_needed(labelled_cases(np.ones(100), np.arange(100) < wrong), 0.02) is None


def test_labels_are_no_remedy_when_nothing_can_be_accepted():
    assert labels_needed(flawless({"a": 100}, always_review=["a"]), 0.02) is None


def test_a_search_that_missed_a_passing_cutoff_still_asks_for_some_labels():
    assert labels_needed(flawless({"a": 1000}), 0.02)["a"] > 0


def test_adding_the_labels_asked_for_usually_certifies():
    rng, outcomes = np.random.default_rng(0), []

    def draw(count):
        confidence = rng.random(count)
        return np.array([confidence, rng.random(count) < 0.15 * (1 - confidence) ** 4])

    while len(outcomes) < 60:
        first = draw(200)
        if certify(*first, 0.02, pilot=tuple(draw(200)), min_coverage=0.25).threshold is None:
            both = np.hstack([first, draw(labels_needed(labelled_cases(*first), 0.02, min_coverage=0.25)["unknown"])])
            outcomes.append(certify(*both, 0.02, pilot=tuple(draw(both.shape[1])), min_coverage=0.25).threshold)
    assert outcomes.count(None) <= 20
