"""A row that is dated far from all others changes no other day's figures and no incident."""

from datetime import date

import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome, review
from scored_logs import day, log, put

BY_DAY = ("daily_coverage", "daily_devices", "hourly_queue", "monitors", "selective_risk")
INCIDENTS = "select kind, device, opened_on, resolved_on from alerts order by opened_on, kind"


def referral(name, received_on, **more):
    return case(name, f"{received_on} 20:00", 0.5, **more)


def figures(box, without=()):
    """The incidents, the recent period, and the rows of every day but those given."""
    others = f"day::varchar not in {('', *map(str, without))}"
    found = {name: box.rows(f"from {name} where {others} order by all") for name in BY_DAY}
    recent = "select value, cases, referred, risk from referral_by_slice where period = 'recent' order by all"
    return found | {"alerts": box.rows("from alerts order by all"), "recent": box.rows(recent)}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """20 days with a fall on the kiosk, an outage of four months, and 3 days more; run four months after those."""
    box = Sandbox(tmp_path_factory.mktemp("project"))
    box.configure(WEEKDAY_SHIFT).adopt()
    days = [*range(20), *range(140, 143)]
    put(box, "scores/log", log(days, story=lambda index: {"kiosk": (0.1, 0.3)} if 17 <= index < 20 else {}))
    box.write("outcomes/a.csv", [outcome(f"{index}-0", observed_at=f"{day(index + 1)} 10:00") for index in days])
    box.run("--as-of", day(143))
    box.run("--as-of", day(260))
    return box


@pytest.mark.slow
def test_a_real_outage_is_stale_input_and_keeps_its_empty_days(project):
    stale = [row[2:] for row in project.rows(INCIDENTS) if row[0] == "stale_input"]
    assert stale == [(day(20), day(140)), (day(143), None)]
    assert project.value("select count(*) from daily_coverage") == 143
    assert project.value("select count(*) from hourly_queue") == 143 * 24


def test_stray_cases_are_counted_and_change_no_other_day_and_no_incident(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    far = [date(1999, 12, 31), date(2000, 1, 1), day(-365), day(-60), day(70), day(200)]
    strays = [referral(f"stray-{n}", on, device=f"own-{n}" if n % 2 else "kiosk") for n, on in enumerate(far)]
    strays.append(case("wrong", "2000-01-01 10:00", label="blurred", device="kiosk"))
    box.write("scores/strays.csv", strays)
    box.write("outcomes/stray.csv", [outcome("wrong", "blurred", observed_at=f"{day(18)} 10:00")])
    box.run("--as-of", day(260))

    assert figures(box, far) == figures(project, far)
    assert box.row("select sum(cases), count(*) from daily_coverage") == (23 * 1500 + 7, 143 + 5)
    last_hour = "select backlog, open_cases from hourly_queue where day = '2000-01-01' order by hour desc limit 1"
    assert box.json("status")["last_night"]["day"] == str(day(142))  # and not the stray's, day 200
    assert box.row(last_hour) == (2, 2)  # of Friday evening and of this Saturday


def test_a_stray_case_lengthens_neither_the_risk_window_nor_the_days_that_desk_hours_are_spread_over(box):
    box.configure("[desk]\ncases_per_reviewer_hour = 10").adopt()
    referrals = [referral(f"referral-{n}", day(n % 4)) for n in range(80)]
    box.write("scores/a.csv", [*referrals, case("accepted", label="readable"), case("stray", "2000-01-01 10:00")])
    box.run("--as-of", day(4))
    assert box.value("select max(desk_hours_per_day) from risk_coverage") == pytest.approx(80 * 1.05 / 10 / 4)
    assert f"over the 4 days from {day(0)}" in box.json("report")["reasons"][0]


def test_a_small_live_feed_after_a_large_backfill_is_not_stray(box):
    box.adopt()
    put(box, "scores/backfill", log([0], cases=5000))
    put(box, "scores/live", log(range(40, 43), cases=20))
    box.run("--as-of", day(43))
    assert [row[3] for row in box.rows(INCIDENTS) if row[0] == "stale_input"] == [day(40)]
    assert box.value("select sum(cases) from monitors where monitor = 'volume'") == 5060


def test_a_clock_that_was_reset_for_weeks_is_stray_too(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    far = [date(2000, 1, number) for number in range(1, 21)]
    box.write("scores/reset.csv", [referral(f"{on}-{n}", on, device="kiosk") for on in far for n in range(50)])
    box.run("--as-of", day(260))
    assert figures(box, far) == figures(project, far)


@pytest.mark.slow
def test_a_stray_review_outcome_or_roster_row_changes_no_other_day(box):
    def shift(on):
        return {"starts_at": f"{on} 09:00", "ends_at": f"{on} 17:00", "reviewers": 1}

    box.adopt()
    box.write("scores/a.csv", [referral(number, f"2011-03-0{number}") for number in range(1, 8)])
    box.write("scores/b.csv", [case("accepted", "2011-03-01 10:00")])
    box.write("roster/a.csv", [shift("2011-03-04"), shift("2011-03-05")])
    box.run("--as-of", day(0))
    far, before = ["2025-03-03"], figures(box, ["2025-03-03"])

    box.write("roster/b.csv", [shift("2000-01-01"), shift("2011-01-01"), shift("2011-05-05"), shift("2030-01-01")])
    box.write("reviews/a.csv", [review(1, finished_at="2025-03-03 10:00")])
    box.write("outcomes/a.csv", [outcome("accepted", source="complaint", observed_at="2025-03-03 10:00")])
    box.run("--as-of", day(0))
    after = figures(box, far)
    for name in ("daily_coverage", "hourly_queue", "monitors", "alerts"):
        assert after[name] == before[name], name
    assert box.row("select count(*), sum(completed) from hourly_queue") == (8 * 24, 1)
    # All seven are open at the end of their week, and have long expired by the stray review's day.
    open_cases = "select arg_max(open_cases, hour) from hourly_queue group by year(day) order by year(day)"
    assert box.rows(open_cases) == [(7,), (0,)]


def test_an_old_log_in_a_new_project_is_not_stale_and_is_judged_for_90_days_after_its_end_and_on_the_last_day(box):
    box.configure(audit="rate = 0.02").adopt()
    box.write("scores/a.csv", [case(number, f"2011-03-0{number} 10:00") for number in range(1, 8)])
    output = box.command("run", "--as-of", day(1)).output
    assert "2011-03-07: 1 case, " in output
    assert "What to do" not in output
    assert "drawn for audit" not in output
    assert box.row("select count(*), max(day) from monitors where monitor = 'volume'") == (7 + 90 + 1, day(0))
    assert box.rows(INCIDENTS) == []


@pytest.mark.slow
def test_500_devices_and_a_case_dated_1999_have_the_figures_of_the_500(box):
    devices = {f"kiosk-{number}": (1, 0.9) for number in range(500)}
    box.adopt()
    put(box, "scores/log", log(range(4), cases=8000, story=lambda index: devices))
    box.run("--as-of", day(4))
    before = figures(box, ["1999-06-01"])
    box.write("scores/stray.csv", [referral("stray", "1999-06-01", device="kiosk-7")])
    box.run("--as-of", day(4))
    assert figures(box, ["1999-06-01"]) == before
    assert box.value("select count(distinct device) from daily_devices") == 503
    assert box.value("select count(*) from hourly_queue") == 5 * 24
