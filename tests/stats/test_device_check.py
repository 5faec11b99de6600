import numpy as np
from scipy.stats import binom

from reviewdesk.stats.device_check import failing_devices, judge_devices
from reviewdesk.stats.labelled_cases import labelled_cases


def population(*blocks, captures=1, **options):
    """Blocks of (device, confidence, receipts, of which wrong)."""
    rows = [(score, index < wrong, name) for name, score, receipts, wrong in blocks for index in range(receipts)]
    groups = np.repeat(np.arange(len(rows)), captures)
    confidence, errors, devices = (np.array(column)[groups] for column in zip(*rows, strict=True))
    return labelled_cases(confidence, errors, groups, devices, **options)


def verdicts(cases, threshold=0.9):
    return {name: found["verdict"] for name, found in judge_devices(cases, threshold, 0.02).items()}


def test_each_device_is_failed_passed_or_unproven():
    cases = population(("d", 0.5, 200, 99), ("a", 0.9, 100, 20), ("b", 0.9, 149, 0), ("c", 0.9, 148, 0))
    assert verdicts(cases) == {"a": "failed", "b": "passed", "c": "unproven", "d": "unproven"}


def test_the_test_is_corrected_for_the_number_of_devices():
    assert 0.05 / 4 < binom.sf(5, 100, 0.02) < 0.05 / 3
    others = [(name, 0.9, 10, 0) for name in "bcd"]
    assert verdicts(population(("a", 0.9, 100, 6), *others[:2]))["a"] == "failed"
    assert verdicts(population(("a", 0.9, 100, 6), *others))["a"] == "unproven"


def test_more_captures_neither_fail_nor_pass_a_device():
    cases = population(("a", 0.9, 20, 1), ("b", 0.9, 100, 0), captures=10)
    assert verdicts(cases) == {"a": "unproven", "b": "unproven"}


def test_a_verdict_does_not_depend_on_the_share_of_the_traffic():
    cases = population(("a", 0.9, 100, 20), ("b", 0.9, 149, 0), mix={"b": 1})
    assert verdicts(cases) == {"a": "failed", "b": "passed"}


def test_an_always_reviewed_device_is_not_judged():
    cases = population(("a", 0.9, 100, 20), ("b", 0.9, 149, 0), always_review=["a"])
    assert verdicts(cases) == {"b": "passed"}
    assert verdicts(population(("a", 0.9, 100, 20), always_review=["a"])) == {}


def test_a_stricter_cutoff_mends_a_device_whose_observed_risk_meets_the_target_there():
    cases = population(("a", 0.8, 100, 20), ("a", 0.9, 50, 1), ("b", 0.9, 500, 0))
    assert failing_devices(cases, [0.8, 0.9], 0.02) == [["a"], []]


def test_a_stricter_cutoff_does_not_mend_a_device_by_thinning_the_evidence():
    cases = population(("a", 0.8, 100, 20), ("a", 0.9, 10, 1), ("b", 0.9, 500, 0))
    assert verdicts(cases, 0.9)["a"] == "unproven"
    assert failing_devices(cases, [0.9, 0.8], 0.02) == [["a"], ["a"]]


def test_a_cutoff_that_refers_all_of_a_failed_device_mends_it():
    cases = population(("a", 0.8, 100, 20), ("b", 0.9, 500, 0))
    assert failing_devices(cases, [0.8, 0.9], 0.02) == [["a"], []]
    assert failing_devices(cases, [], 0.02) == []
