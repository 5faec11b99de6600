"""The scenarios of benchmarks/certification.py on real model outputs, with fewer draws."""

from pathlib import Path

import pytest
from scipy.stats import binom

pytestmark = pytest.mark.usefixtures("shared")

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import certification as bench


def allowed(draws):
    """5% of draws, within simulation error, in percent."""
    return 100 * binom.ppf(0.95, draws, 0.05) / draws


# The reference is a single fixed sequence that starts at the pilot's smallest p-value.
@pytest.mark.parametrize(
    ("name", "receipts", "reference"),
    [
        ("VGG", 1000, 82.9),
        ("VGG", 5000, 85.9),
        ("Wide ResNet", 1000, 67.4),
        ("Wide ResNet", 5000, 76.9),
        ("IMDB", 5000, 39.0),
    ],
)
def test_the_guarantee_holds_and_coverage_beats_geifman_and_el_yaniv(name, receipts, reference):
    truth = bench.read_truth(name)
    coverage, over_target = bench.simulate(truth, receipts, bench.with_pilot, 200)
    assert over_target <= allowed(200)
    assert coverage >= reference - 1
    assert coverage > bench.simulate(truth, receipts, bench.geifman_el_yaniv, 200)[0]


@pytest.mark.parametrize("rule", [bench.with_pilot, bench.without_pilot])
@pytest.mark.parametrize("scenario", bench.SCENARIOS)
@pytest.mark.slow
def test_the_guarantee_holds_with_repeated_captures_and_another_mix(scenario, rule):
    truth = bench.SCENARIOS[scenario](bench.read_truth("VGG"))
    coverage, over_target = bench.simulate(truth, 5000, rule, 100)
    assert over_target <= allowed(100)
    assert coverage > 25


@pytest.mark.parametrize("captures", [lambda truth: truth, bench.five_captures], ids=["one capture", "five"])
def test_fifty_identical_devices_seldom_fail_the_device_check(captures):
    assert bench.false_device_failures(captures(bench.read_truth("VGG")), 5000, 100) <= allowed(100)
