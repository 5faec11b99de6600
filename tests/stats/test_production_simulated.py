"""The scenarios of benchmarks/from_production.py on real model outputs and real people's answers, with fewer runs."""

from importlib import import_module
from pathlib import Path

import pytest
from scipy.stats import binom

pytestmark = pytest.mark.slow


@pytest.fixture
def bench(shared, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("from_production")


@pytest.mark.parametrize(
    ("name", "labels", "target"),
    [
        ("VGG", "true", 86.5),
        ("Wide ResNet", "true", 78),
        ("IMDB", "true", 47),
        ("VGG", "people", 86),
        ("Wide ResNet", "people", 77.5),
    ],
)
def test_five_builds_reach_their_coverage_by_day_90_and_keep_the_guarantee(bench, name, labels, target):
    coverage, over, _ = bench.simulate(bench.World(name, labels), bench.SCHEDULE, 200)
    assert coverage[-1] >= target
    assert over <= 5


def test_building_every_night_keeps_the_guarantee(bench):
    _, over, _ = bench.simulate(bench.World("IMDB"), bench.NIGHTLY, 40)
    assert over <= 100 * binom.ppf(0.95, 40, 0.05) / 40
