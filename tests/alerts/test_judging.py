"""Counts with no noise, so that each promise has one right answer. Day 0 is a Monday."""

import re
from datetime import date, timedelta
from types import SimpleNamespace

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import binomtest

from reviewdesk import sql
from reviewdesk.alerts.daily_counts import DailyCounts
from reviewdesk.alerts.incidents import find_incidents
from reviewdesk.alerts.judging import judge
from reviewdesk.alerts.monitors import monitors
from reviewdesk.alerts.observations import Observations
from reviewdesk.alerts.risk import RATES, SUMS, WINDOWS, Samples

START = date(2026, 3, 2)


class Traffic:
    def __init__(self, cases=(12_000, 6000, 2000), coverage=(0.9, 0.8, 0.6), days=60):
        self.devices = ["phone", "scanner", "kiosk", "tablet"][: len(cases)]
        self.cases, self.coverage = (np.tile(np.array(each, float), (days, 1)) for each in (cases, coverage))
        self.fallbacks, self.checks, self.errors, self.complaints = np.zeros((4, *self.cases.shape))
        self.sums = np.zeros((len(SUMS), *self.cases.shape))
        self.releases, self.holidays, self.changes = ["first"] * days, [], {}

    def audit(self, days, device, sampled, errors, disputed=0):
        """The same sample in every window, with true labels."""
        sums = [sampled] * 3 + [errors + disputed] * 2 + [errors] * 2 + [0, 0, 50 * sampled, 0]
        self.sums[:, days, device] = np.array([sums]).T

    def judgement(self):
        accepted = np.round((self.cases - self.fallbacks) * self.coverage)
        counts = (self.cases, accepted, self.fallbacks, self.checks, self.errors, self.complaints)
        holidays = frozenset(START + timedelta(days=day) for day in self.holidays)
        days = [START + timedelta(days=day) for day in range(len(self.cases))]
        samples = Samples(np.stack([self.sums] * len(WINDOWS), 1), np.zeros(len(RATES)))
        return judge(
            DailyCounts(days, self.devices, *counts, self.releases, holidays=holidays, accepted_changes=self.changes),
            samples,
            0.02,
        )

    def incidents(self):
        return [SimpleNamespace(**row) for row in find_incidents(Observations(judgement=self.judgement()))]

    def story(self):
        return [
            (
                each.kind,
                each.device,
                (each.opened_on - START).days,
                each.resolved_on and (each.resolved_on - START).days,
            )
            for each in self.incidents()
        ]

    def rows(self):
        return pa.concat_tables(monitors(self.judgement())).to_pylist()

    def monitor(self, name, day, device=None):
        key = (name, START + timedelta(days=day), device)
        return next(row for row in self.rows() if (row["monitor"], row["day"], row["device"]) == key)


def test_a_share_that_goes_from_50_to_50_3_percent_of_a_million_raises_nothing():
    traffic = Traffic((500_000, 500_000), (0.9, 0.8))
    traffic.cases[30:] = 503_000, 497_000
    assert traffic.story() == []


def test_a_device_that_history_has_never_seen_is_new_for_14_days_and_moves_no_mix():
    for newcomer in (1, 400, 900, 8000, 30_000):
        traffic = Traffic((12_000, 6000, 2000, 0), (0.9, 0.8, 0.6, 0.3), days=80)
        traffic.cases[30:, 3] = newcomer
        assert traffic.story() == [("new_device", "tablet", 30, 44)], newcomer
    assert "tablet is a new device" in traffic.incidents()[0].cause
    for monitor, device in (("coverage", None), ("share", "phone")):
        assert np.isfinite([traffic.monitor(monitor, 31, device)[name] for name in ("value", "low", "high")]).all()
    assert not any(np.isinf(value) for row in traffic.rows() for value in row.values() if isinstance(value, float))


def test_a_device_that_takes_over_from_another_is_only_new():
    traffic = Traffic((12_000, 6000, 2000, 0), (0.9, 0.8, 0.6, 0.6))
    traffic.cases[30:, 2:] = 1200, 800
    assert traffic.story() == [("new_device", "tablet", 30, 44)]


def test_one_device_has_no_mix_and_its_changes_are_those_of_all():
    traffic = Traffic((5000,), (0.9,))
    traffic.cases[20], traffic.coverage[30:33], traffic.cases[40] = 15_000, 0.7, 0
    assert traffic.story() == [
        ("coverage_drift", None, 30, 33),
        ("volume", None, 20, 21),
        ("stale_input", None, 40, 41),
    ]


def test_days_after_a_gap_are_still_judged():
    traffic = Traffic()
    traffic.cases[5], traffic.cases[20:23], traffic.coverage[30:32, 2] = 0, 0, 0.4
    assert traffic.story() == [("coverage_drift", "kiosk", 30, 32), ("stale_input", None, 20, 23)]


@pytest.mark.parametrize(("working_days", "first_week"), [(4, (6, 7)), (1, (3, 7))])
def test_a_long_gap_that_comes_every_week_is_stale_only_the_first_time(working_days, first_week):
    traffic = Traffic()
    traffic.cases[np.arange(60) % 7 >= working_days] = traffic.cases[49] = 0
    first, outage = traffic.story()
    assert (first, outage[:3]) == (("stale_input", None, *first_week), ("stale_input", None, 49))


@pytest.mark.parametrize("day", [0, 2, 5, 9, 12])
@pytest.mark.parametrize(
    ("counts", "device", "factor"),
    [("cases", slice(None), 0), ("cases", slice(None), 8), ("cases", 0, 0), ("coverage", 0, 0.1)],
)
def test_a_freak_day_while_learning_does_not_raise_an_alert_every_week(day, counts, device, factor):
    traffic = Traffic()
    getattr(traffic, counts)[day, device] *= factor
    assert traffic.story() == []


def test_neither_today_nor_a_day_under_an_incident_is_in_the_baseline():
    traffic = Traffic()
    traffic.coverage[30:50] -= 0.3
    assert traffic.story() == [("coverage_drift", None, 30, 50)]
    for day in (30, 49, 50):
        assert traffic.monitor("coverage", day)["expected"] == pytest.approx(0.6 * 0.9 + 0.3 * 0.8 + 0.1 * 0.6)


def test_too_little_history_is_learning_and_not_fine():
    traffic = Traffic()
    assert [traffic.monitor("coverage", day)["state"] for day in (0, 13, 14)] == ["learning", "learning", "fine"]
    assert np.isnan(traffic.monitor("coverage", 13)["expected"])


def test_warm_up_counts_the_days_that_have_cases():
    traffic = Traffic()
    traffic.cases[np.arange(60) % 7 >= 5] = 0  # the 14th working day is day 17
    for monitor in ("coverage", "volume", "complaints"):
        assert [traffic.monitor(monitor, day)["state"] for day in (17, 18)] == ["learning", "fine"], monitor


def test_a_device_that_was_seen_on_one_day_is_never_silent():
    traffic = Traffic((12_000, 6000, 2000, 0), (0.9, 0.8, 0.6, 0.6))
    traffic.cases[3, 3] = 300
    assert traffic.story() == []


def test_weekends_and_a_device_that_shuts_on_sundays_have_their_own_baselines():
    traffic = Traffic()
    for weekend in (slice(5, None, 7), slice(6, None, 7)):
        traffic.cases[weekend], traffic.coverage[weekend] = (3000, 500, 2000), (0.8, 0.7, 0.5)
    traffic.cases[6::7, 2] = 0
    assert traffic.story() == []
    traffic.coverage[30] = 0.8, 0.7, 0.5
    assert traffic.story() == [("coverage_drift", None, 30, 31)]


def test_a_change_in_coverage_is_split_into_the_mix_and_what_happened_within_devices():
    """Coverage is .6 x .9 + .3 x .8 + .1 x .6 = .84; with the new shares .78, and with the scanner's fall .75."""
    traffic = Traffic()
    traffic.cases[30:], traffic.coverage[30:, 1] = (8000, 6000, 6000), 0.7
    row = traffic.monitor("coverage", 30)
    figures = [row[name] for name in ("value", "expected", "mix_effect", "within_effect")]
    assert figures == pytest.approx([0.75, 0.78, -0.06, -0.03])
    assert row["state"] == "outside"
    assert traffic.story() == [("coverage_drift", "scanner", 30, None), ("device_mix_drift", "kiosk", 30, None)]
    drift, mix = traffic.incidents()
    assert drift.cause == (
        "The model accepts 70% of scanner's photos, down from 80%. It began on 2026-04-01, at 70.0%. "
        "On 2026-04-30 it was 70.0%. That alone lowers the share of all photos accepted by 3.0 points."
    )
    assert mix.headline == "kiosk sends 30% of the photos, up from 10%."
    assert mix.cause.endswith("by 6.0 points. These send a smaller share: phone (40%, down from 60%).")


def test_an_open_incident_gives_since_when_and_now_and_an_ended_one_its_first_day():
    traffic = Traffic()
    traffic.coverage[30:, 1], traffic.coverage[40:, 1] = 0.6, 0.47
    (incident,) = traffic.incidents()
    assert incident.headline == "The model accepts 47% of scanner's photos, down from 80%."
    assert "It began on 2026-04-01, at 60.0%. On 2026-04-30 it was 47.0%." in incident.cause
    traffic.coverage[50:, 1] = 0.8
    assert traffic.incidents()[0].headline == "The model accepted 60% of scanner's photos, down from 80%."


def test_a_mix_incident_carries_none_of_the_fall_on_another_device():
    """The kiosk has the coverage of the others together, .6 x .9 + .4 x .8 = .86, so its share moves nothing."""
    traffic = Traffic((12_000, 8000, 1000), (0.9, 0.8, 0.86))
    traffic.coverage[25:, 1], traffic.cases[30:, 2] = 0.3, 4000
    drift, mix = traffic.incidents()
    assert re.findall(r"(\w+) the share .* (\S+) points", drift.cause) == [
        ("lowers", "16.7")
    ]  # a third of the cases fell by 50
    assert "That alone does not change the share" in mix.cause


def test_a_fall_on_every_device_is_one_incident_that_names_the_largest_parts():
    traffic = Traffic()
    traffic.coverage[30:] -= 0.1
    traffic.coverage[40:, 2] = 0
    assert traffic.story() == [("coverage_drift", None, 30, None), ("coverage_drift", "kiosk", 40, None)]
    assert "Most of it: kiosk (0%, down from 60%), phone (80%, down from 90%)." in traffic.incidents()[0].cause


@pytest.mark.parametrize(
    ("counts", "device", "value", "incident"),
    [
        ("cases", 0, 0, ("silent_device", "phone")),
        ("cases", 2, 20_000, ("device_mix_drift", "kiosk")),
        ("fallbacks", 0, 6000, ("fallbacks", "phone")),
        ("fallbacks", slice(None), (1200, 600, 200), ("fallbacks", None)),
        ("complaints", 2, 40, ("confident_errors", "kiosk")),
    ],
)
def test_one_cause_is_one_incident_though_it_moves_other_figures(counts, device, value, incident):
    traffic = Traffic()
    traffic.complaints[:] = 30, 15, 4
    getattr(traffic, counts)[30:33, device] = value
    assert traffic.story() == [(*incident, 30, 33)]


def test_a_heap_of_labels_is_no_rise_in_errors_unless_more_of_them_are_wrong():
    traffic = Traffic()
    traffic.checks[:], traffic.errors[:] = 100, 1
    traffic.checks[30], traffic.errors[30], traffic.errors[40, 1] = 5000, 50, 15
    assert traffic.story() == [("confident_errors", "scanner", 40, 42)]  # one day of 100 labels cannot clear it


def test_complaints_that_begin_while_learning_are_no_rise_and_later_changes_are_found():
    traffic = Traffic()
    traffic.complaints[9:] = (36, 18, 6)
    traffic.complaints[40:, 2] = 60
    assert traffic.story() == [("confident_errors", "kiosk", 40, None)]


def test_a_device_found_wrong_by_complaints_opens_no_second_incident_through_labels():
    traffic = Traffic()
    traffic.complaints[:], traffic.checks[:], traffic.errors[:] = (36, 18, 6), 200, 2
    traffic.complaints[40:, 2], traffic.errors[40] = 60, (4, 4, 10)
    assert traffic.story() == [("confident_errors", "kiosk", 40, None)]


def test_many_fallbacks_need_no_baseline():
    traffic = Traffic(days=3)
    traffic.fallbacks[1] = traffic.cases[1] * 0.3
    assert traffic.story() == [("fallbacks", None, 1, 2)]


def test_a_promotion_and_its_rollback_are_not_drift_and_later_changes_are_found():
    traffic = Traffic()
    traffic.releases[30:45], traffic.coverage[30:45] = ["second"] * 15, (0.7, 0.6, 0.5)
    assert traffic.story() == []
    assert traffic.monitor("coverage", 45)["state"] == "fine"
    traffic.coverage[31, 2] = traffic.coverage[45, 1] = 0.2
    assert traffic.story() == [("coverage_drift", "scanner", 45, 46), ("coverage_drift", "kiosk", 31, 32)]


@pytest.mark.parametrize("lag", [0, 3])
def test_a_laxer_release_within_its_target_is_no_rise_in_errors_and_later_changes_are_found(lag):
    traffic = Traffic(days=90)
    traffic.releases[30:], traffic.checks[:], traffic.errors[:] = ["second"] * 60, 3000, 9
    traffic.complaints[:] = 20, 10, 3
    traffic.errors[30 + lag :], traffic.complaints[30 + lag :] = 48, (100, 50, 15)  # from 0.3% to 1.6%
    assert traffic.story() == []
    traffic.errors[[37, 70], 2] = 300
    assert traffic.story() == [("confident_errors", "kiosk", 37, 38), ("confident_errors", "kiosk", 70, 71)]


@pytest.mark.parametrize("first", [28, 30, 33])
@pytest.mark.parametrize("lag", [0, 3])
def test_a_release_that_is_wrong_from_its_first_day_is_found_with_its_first_labels_and_a_rollback_ends_that(first, lag):
    traffic = Traffic()
    traffic.releases[first:45], traffic.checks[:], traffic.errors[:] = ["second"] * (45 - first), 1000, 10
    traffic.errors[first + lag : 45 + lag] = 100
    assert traffic.story() == [("confident_errors", None, first + lag, 45 + lag)]


def test_a_promotion_ends_a_rise_in_errors_only_if_it_mends_it():
    traffic = Traffic()
    traffic.releases[30:], traffic.checks[:], traffic.errors[:] = ["second"] * 30, 1000, 10
    traffic.errors[25:50, 2] = 100
    assert traffic.story() == [("confident_errors", "kiosk", 25, 50)]


def test_drift_in_logged_decisions_says_how_to_accept_a_new_threshold():
    traffic = Traffic()
    traffic.coverage[30:] -= 0.1
    assert "alerts accept" not in traffic.incidents()[0].cause
    traffic.releases = ["(logged)"] * 60
    assert "alerts accept" in traffic.incidents()[0].cause


def test_risk_above_target_replaces_confident_errors_and_hides_no_later_rise():
    traffic = Traffic(days=80)
    traffic.checks[:], traffic.errors[:] = 1000, 10
    for device in (0, 1):
        traffic.audit(slice(None), device, 5000, 50)
    traffic.audit(slice(33, None), 2, 1000, 100)
    traffic.errors[30:36, 2] = traffic.errors[40, 2] = traffic.errors[60, 2] = 100
    assert traffic.story() == [
        ("confident_errors", "kiosk", 30, 33),
        ("confident_errors", "kiosk", 60, 61),
        ("risk_above_target", "kiosk", 33, None),
    ]
    warning, _, risk = traffic.incidents()
    assert (risk.follows, risk.why) == (
        warning.alert_id,
        "The audits have confirmed the earlier warning about mistakes.",
    )


def test_days_that_two_releases_share_in_other_parts_are_not_drift():
    traffic, second = Traffic(), np.zeros(60)
    second[30:38] = 0.9, 1, 1, 1, 1, 1, 1, 0.1
    traffic.coverage -= 0.2 * second[:, None]
    parts = {"day": [*range(60)] * 2, "release": ["first"] * 60 + ["second"] * 60, "cases": np.r_[1 - second, second]}
    with duckdb.connect() as db:
        db.register("confidence_days", pa.table(parts))
        db.execute("create table stray_days (day int)")
        db.register("judged_days", pa.table({"day": range(60)}))
        traffic.releases = [name for _, name in sorted(db.execute(sql.text("steps/deciders")).fetchall())]
    assert traffic.story() == []
    assert traffic.monitor("coverage", 38)["state"] == "fine"


@pytest.mark.parametrize(
    ("counts", "device", "value", "incident"),
    [
        ("coverage", 2, 0.3, ("coverage_drift", "kiosk")),
        ("coverage", slice(None), (0.8, 0.7, 0.5), ("coverage_drift", None)),
        ("cases", 2, 20_000, ("device_mix_drift", "kiosk")),
        ("cases", 0, 0, ("silent_device", "phone")),
        ("cases", slice(None), (3600, 1800, 600), ("volume", None)),
        ("fallbacks", slice(None), (3600, 1800, 600), ("fallbacks", None)),
    ],
)
def test_an_accepted_change_is_the_new_normal_and_the_next_change_is_found(counts, device, value, incident):
    traffic = Traffic(days=80)
    getattr(traffic, counts)[30:, device] = value
    traffic.changes = {35: [incident]}
    assert traffic.story() == [(*incident, 30, 35)]
    traffic.coverage[70:, 1] = 0.2
    assert ("coverage_drift", "scanner", 70, None) in traffic.story()


def test_a_holiday_is_neither_judged_nor_learned_from():
    traffic = Traffic()
    traffic.cases[30], traffic.cases[31] = (1000, 0, 1000), 0
    assert traffic.story() != []
    traffic.holidays = [30, 31]
    assert traffic.story() == []
    assert traffic.monitor("volume", 30)["state"] == "holiday"
    assert traffic.monitor("volume", 37)["expected"] == pytest.approx(20_000)


def test_the_limits_are_where_one_day_begins_to_raise_an_alert():
    traffic = Traffic((300,), (0.8,))
    low = traffic.monitor("coverage", 30)["low"]
    for accepted, alerts in ((np.ceil(300 * low), False), (np.floor(300 * low), True)):
        traffic.coverage[30] = accepted / 300
        assert bool(traffic.story()) == alerts


@pytest.mark.filterwarnings("error")
@pytest.mark.slow
def test_wild_traffic_gives_rows_that_pass_their_checks_and_is_judged_without_its_future():
    """Else an alert could stop publishing."""
    for seed in range(40):
        rng = np.random.default_rng(seed)
        devices = rng.integers(1, 5)
        traffic, shape = Traffic(10 ** rng.uniform(-1, 6, devices), [1] * devices, days=45), (45, devices)

        def sometimes(usual, unusual, rng=rng, shape=shape):
            return np.where(rng.random(shape) < rng.choice([0, 0.05, 0.5]), unusual, usual)

        rates = traffic.cases * sometimes(1, rng.choice([0, 0, 30], shape)) * (rng.random((45, 1)) > 0.1)
        rates[: rng.integers(40), 1:2] = rates[rng.integers(10, 60) :, 2:3] = 0
        cases = rng.poisson(rates) + (np.arange(45) == 0)[:, None] * (np.arange(devices) == 0)
        traffic.cases, traffic.fallbacks = cases * 1.0, rng.binomial(cases, sometimes(0, rng.choice([0.1, 1]))) * 1.0
        traffic.coverage = sometimes(rng.choice([0, 0.8, 1], devices), rng.choice([0, 0.5, 1], shape))
        traffic.checks, traffic.complaints = rng.poisson(sometimes(0, 50), (2, *shape)) * (cases.cumsum(0) > 0) * 1.0
        traffic.errors = np.round(traffic.checks * sometimes(0, 1))
        traffic.releases = [rng.choice(["a", "b"], p=[0.95, 0.05]) for _ in range(45)]
        traffic.holidays = rng.integers(45, size=2).tolist()
        traffic.changes = {start + 2: [(kind, device)] for kind, device, start, _ in traffic.story()[::2]}

        rows, found = traffic.rows(), traffic.incidents()
        assert not [each.cause for each in found if "nan" in each.cause or "inf" in each.cause], seed
        for row in rows:
            value, expected, low, high = figures = [row[name] for name in ("value", "expected", "low", "high")]
            assert 0 <= value < np.inf, (seed, row)
            assert all(np.isnan(figure) or 0 <= figure < np.inf for figure in figures), (seed, row)
            assert np.isnan(expected) or low <= expected <= high, (seed, row)
            if (row["monitor"], row["device"]) == ("coverage", None):
                assert not abs(value - expected - row["within_effect"]) > 1e-7, (seed, row)

        for name in ("cases", "coverage", "fallbacks", "checks", "errors", "complaints"):
            setattr(traffic, name, getattr(traffic, name)[:30])
        traffic.sums = traffic.sums[:, :30]
        earlier = [(each.kind, each.device, each.opened_on) for each in found if (each.opened_on - START).days < 30]
        assert [(each.kind, each.device, each.opened_on) for each in traffic.incidents()] == earlier, seed


def test_a_risk_alert_needs_a_far_smaller_alpha_than_the_interval_since_it_is_tested_every_night():
    traffic = Traffic(days=6)
    for day, (errors, disputed) in enumerate([(2, 0), (2, 60), (35, 0), (36, 0), (22, 0), (19, 0)]):
        traffic.audit([day], 0, 1000, errors, disputed)
    assert binomtest(35, 1000, 0.02, "greater").pvalue > 0.001 > binomtest(36, 1000, 0.02, "greater").pvalue
    assert traffic.monitor("risk", 3)["low"] == pytest.approx(binomtest(36, 1000).proportion_ci().low, rel=0.002)
    assert traffic.story() == [("risk_above_target", None, 3, 5)]
    assert [traffic.monitor("risk", day)["state"] for day in range(3)] == ["fine", "learning", "outside"]


def test_risk_over_the_target_is_one_devices_incident_or_one_for_all():
    traffic = Traffic(days=4)
    for device, (alone, together) in enumerate([(10, 80), (10, 80), (150, 80)]):
        traffic.audit([0], device, 1000, alone)
        traffic.audit([2, 3], device, 1000, together)
    assert traffic.story() == [("risk_above_target", None, 2, None), ("risk_above_target", "kiosk", 0, 1)]
