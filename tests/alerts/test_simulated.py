"""The alert rates of docs/methods.md, on the scenarios of benchmarks/alerts.py with fewer projects."""

from dataclasses import replace
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pytest

from reviewdesk.alerts.daily_counts import true_runs

bench = SimpleNamespace(**run_path(str(Path(__file__).parents[2] / "benchmarks/fleets.py")))
BASE = bench.Fleet()


@pytest.mark.parametrize(
    ("fleet", "allowed"),
    [
        (BASE, 0.005),
        (BASE.of(12, 7), 0.005),
        (replace(BASE, cases=1e6).of(4, 8), 0.005),
        (replace(BASE, cases=500), 0.015),
        (replace(BASE, cases=200), 0.015),
        (replace(BASE, tails=3), 0.015),
        (replace(BASE, carry=0.7), 0.015),
    ],
)
@pytest.mark.slow
def test_unchanging_traffic_seldom_has_an_incident_open(fleet, allowed):
    drift, any_kind = bench.false_nights(fleet, 100, seed=11)
    assert drift <= allowed
    assert any_kind <= 0.02


@pytest.mark.parametrize(
    ("change", "nights", "share"),
    [
        ("fall", 1, 0.95),
        ("device", 1, 0.95),
        ("share", 1, 0.95),
        ("new", 1, 0.95),
        ("silence", 1, 0.95),
        ("wrong", 3, 0.85),
        ("slide", 7, 0.8),
    ],
)
@pytest.mark.slow
def test_a_change_is_found_in_time_and_as_one_incident(change, nights, share):
    by_night, single = bench.found(BASE, change, 210, seed=12)
    assert by_night[nights - 1] >= share
    assert single >= 0.9


@pytest.mark.parametrize("change", ["fall", "device", "share", "silence"])
def test_a_lasting_change_opens_once_and_never_becomes_the_baseline(change):
    days = bench.open_incidents(*bench.generate(BASE, 120, 30, 13, change))[bench.FINDS[change][0]]
    assert days[30:].any(-1).all()
    assert (days[1:] & ~days[:-1]).sum((0, -1)).mean() < 1.1


def test_a_small_device_that_stays_wrong_is_warned_of_once_though_some_days_show_few_mistakes():
    days = bench.open_incidents(*bench.generate(replace(BASE, cases=5000), 56, 200, 14, "wrong"))
    told = (days["confident_errors"] | days["risk_above_target"])[27:, :, -1]
    assert ((told[1:] & ~told[:-1]).sum(0) == 1).mean() >= 0.95


def test_on_real_arrivals_with_no_saturdays_only_a_closed_working_day_is_stale(shared):
    history, sums = bench.real_arrivals(shared / "data/arrivals/invoices.parquet")
    found = bench.open_incidents(history, sums)
    opened = {kind: [history.days[start] for start, _ in true_runs(days.any(-1))] for kind, days in found.items()}
    assert not [day for days in opened.values() for day in days if day.weekday() == 5]
    # Christmas, Easter, the royal wedding, and three bank holidays.
    closed = ["2010-12-24", "2011-04-22", "2011-04-29", "2011-05-02", "2011-05-30", "2011-08-29"]
    assert list(map(str, opened["stale_input"])) == closed

    shut = frozenset(history.days[index] for index in np.flatnonzero(history.cases == 0))
    holidays = frozenset(day for day in shut if day.weekday() != 5)
    assert not bench.open_incidents(replace(history, holidays=holidays), sums)["stale_input"].any()
