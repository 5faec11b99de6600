"""Expected figures are worked by hand: audits and second reviews are off unless a test is about them."""

import json
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, review

from reviewdesk.capacity.recent_traffic import even_traffic, recent_days, recent_traffic
from reviewdesk.capacity.roster import rostered_capacity
from reviewdesk.capacity.workload import Workload, desk_arrivals
from reviewdesk.database import scratch
from reviewdesk.project import Project
from reviewdesk.settings import Settings

NO_CHECKS = "rate = 0\nconfirm = false"
WEDNESDAY = date(2026, 3, 4)


def configured(box, desk="", shifts=WEEKDAY_SHIFT):
    return box.configure(f'timezone = "Asia/Kolkata"\n[desk]\n{desk}\n{shifts}', audit=NO_CHECKS)


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """Seven days from a Wednesday. Each has 120 referrals and 60 accepted cases, at half past three."""
    box = configured(Sandbox(tmp_path_factory.mktemp("week")))
    box.adopt(0.9)
    days = [WEDNESDAY + timedelta(number) for number in range(8)]  # the last is not complete
    box.write(
        "scores/a.csv",
        [
            case(f"{day}/{n}", f"{day} 03:30", (0.6, 0.8, 0.95)[n % 3])
            for day in days
            for n in range(180 if day < days[-1] else 9)
        ],
    )
    box.run("--as-of", "2026-03-11 04:00")
    return box


@pytest.fixture
def box(week):
    return configured(week)


def hours_of(plan, column):
    return np.array([hour[column] for hour in plan["hours"]]).reshape(7, 24)


def test_a_roster_that_copes_gets_no_shift(box):
    plan = box.json("staff")
    assert hours_of(plan, "arrivals")[:, 3].tolist() == [120] * 7
    assert (plan["work_hours"], plan["shifts"]) == (28, [])  # 840 cases at 30 an hour
    # Saturday's 120 reach the desk at 03:00, and two reviewers finish them in Monday's 10:00 hour.
    assert plan["roster"] == plan["needed"] == {"reviewer_hours": 80, "longest_wait_hours": 55, "copes": True}


def test_staff_gives_the_desk_hours_and_the_cases_waiting_of_the_tables(box):
    text = box.command("staff").stdout
    assert "Cases waiting now: 846\n" in text
    assert "Desk hours from 2026-03-04 to 2026-03-10, by the last run's settings: 28.0 needed, 80.0 rostered" in text
    assert "the load from 2026-03-04 to 2026-03-10: 28.0 desk hours a week" in text
    assert box.row("select sum(hours_needed), sum(hours_rostered) from daily_desk where day < '2026-03-11'") == (28, 80)
    assert len(box.json("worklist")) == 846


def test_more_work_than_the_roster_has_hours_gets_one_more_person_in_its_own_hours(box):
    plan = box.json("staff", "--volume", 4)
    assert (plan["roster"]["longest_wait_hours"], plan["roster"]["copes"]) == (None, False)
    assert (plan["added_hours"], plan["needed"]["reviewer_hours"], plan["needed"]["copes"]) == (32, 112, True)
    assert (hours_of(plan, "added") <= hours_of(plan, "rostered") / 2).all()
    assert "grows without limit" in box.command("staff", "--volume", 4).stdout


def test_a_shorter_wait_than_a_weekend_needs_shifts_at_the_weekend_and_they_mend_the_roster(box):
    plan = configured(box, "max_wait_hours = 12").json("staff")
    assert plan["shifts"] == [{"days": ["sat", "sun"], "start": "12:00", "end": "16:00", "reviewers": 1}]
    added = "\n".join(f"{name} = {json.dumps(value)}" for name, value in plan["shifts"][0].items())
    plan = configured(box, "max_wait_hours = 12", f"{WEEKDAY_SHIFT}[[desk.shifts]]\n{added}").json("staff")
    assert (plan["roster"]["copes"], plan["shifts"]) == (True, [])


def test_with_no_roster_the_shifts_are_a_whole_one(box):
    plan = configured(box, shifts="").json("staff")
    assert (plan["roster"], plan["hours"][0]["rostered"], plan["added_hours"]) == (None, None, 28)
    assert "There is no roster" in box.command("staff").stdout


def test_another_release_is_staffed_for_its_own_referrals(box):
    assert box.json("staff", "--release", box.adopt(0.8))["work_hours"] == 14
    assert box.json("staff")["work_hours"] == 28


@pytest.mark.parametrize(
    "words", [("--volume", 0), ("--volume", "nan"), ("--volume", "1e300"), ("--release", ".."), ("--days", 0)]
)
def test_a_senseless_option_is_named(box, words):
    assert words[0].strip("-") in box.command("staff", *words, exits=2).stderr


def test_a_project_with_no_traffic_is_told_to_run(tmp_path):
    assert "reviewdesk run" in Sandbox(tmp_path).command("staff", exits=2).stderr


def test_a_release_is_planned_for_at_the_next_scheduled_run_and_for_the_days_given(box):
    release = box.value("select any_value(release) from cases")
    plan = configured(box, 'arrival = "scheduled"').json("staff", "--release", release, "--days", 2)
    assert plan["traffic"] == {"first_day": "2026-03-09", "last_day": "2026-03-10", "days": 2}
    assert hours_of(plan, "arrivals")[:, 2].tolist() == [120] * 7


def test_a_last_week_that_needs_more_than_the_month_is_pointed_out(tmp_path):
    """The roster serves 40 a day, and has 10 to spare in the first three weeks. The last week brings 45."""
    every_day = WEEKDAY_SHIFT.replace('"fri"', '"fri", "sat", "sun"')
    box = configured(Sandbox(tmp_path), "cases_per_reviewer_hour = 2.5", every_day)
    days = [(WEDNESDAY + timedelta(number), 30 if number < 21 else 45) for number in range(28)]
    box.write("scores/a.csv", [case(f"{day}/{n}", day, decision="review") for day, load in days for n in range(load)])
    box.run("--as-of", "2026-04-01")
    assert "enough for that load.\nIf every week is like the last, more" in box.command("staff").stdout
    plan = box.json("staff", "--days", 7)
    assert (plan["work_hours"], plan["desk"]["hours_needed"], plan["added_hours"]) == (126, 126, 14)


def test_the_simulated_queue_is_that_of_hourly_queue(box):
    project = Project(box.root)
    with scratch(project.work) as db:
        arrivals = desk_arrivals(recent_traffic(db, project), project.settings)
    queue = Workload(arrivals, rostered_capacity(project), project.settings.desk).queue
    planned = box.rows("select backlog from hourly_queue where day < '2026-03-11' order by hour")
    assert np.roll(queue.backlog, -48).tolist() == [backlog for (backlog,) in planned]


@pytest.mark.slow
def test_timed_reviews_give_the_pace_and_one_holiday_leaves_the_usual_week(tmp_path):
    box = configured(Sandbox(tmp_path))
    box.write("scores/a.csv", [case(n, decision="review") for n in range(120)])
    starts = [datetime.fromisoformat("2026-03-02 11:00") + timedelta(minutes=n) for n in range(100)]
    done = [review(n, started_at=at, finished_at=at + timedelta(seconds=40)) for n, at in enumerate(starts)]
    box.write("reviews/a.csv", done)
    box.write("roster/a.csv", [{"starts_at": "2026-03-09 09:00", "ends_at": "2026-03-09 17:00", "reviewers": 0}])
    box.run("--as-of", "2026-03-03")
    plan = box.json("staff")
    assert (plan["measured_rate"], plan["work_hours"]) == (90, 7 * 120 / 30)
    assert "Timed reviews come to 90 an hour" in box.command("staff").stdout
    assert hours_of(plan, "rostered").sum(axis=1).tolist() == [16] * 5 + [0] * 2

    configured(box, shifts="")
    row = {"starts_at": "2026-02-03 22:30", "ends_at": "2026-02-04 00:00", "reviewers": 4}
    box.write("roster/b.csv", [row | {"cases_per_reviewer_hour": 10}])
    box.retract("roster/a.csv")
    box.run("--as-of", "2026-03-03")
    roster = rostered_capacity(Project(box.root))  # files that ended long ago leave their last week
    assert (roster[46:48].tolist(), roster.sum()) == ([20, 40], 60)


@pytest.mark.parametrize(
    ("busy", "strays", "expected"),
    [
        (range(40), [90], range(12, 40)),
        (range(3), [20, 50, 51, 70, 999], range(3)),
        (range(20, 23), [0], range(20, 23)),
        ([*range(7), *range(21, 28)], range(7, 21), [*range(7), *range(21, 28)]),
        ([0, 1, 18], [], [0, 1, 2, 3, 18]),  # day 18 has the weekday of day 4
        ([0, 7, 14], [], range(15)),
        ([100], [3], [100]),  # the present day, for want of another
    ],
)
def test_neither_stray_cases_nor_empty_weeks_thin_out_the_recent_days(busy, strays, expected):
    cases = {WEDNESDAY + timedelta(day): count for days, count in ((busy, 500), (strays, 2)) for day in days}
    assert [(day - WEDNESDAY).days for day in recent_days(cases, WEDNESDAY + timedelta(100))] == list(expected)


def test_staff_plans_for_the_busy_days_around_an_outage_and_before_a_stray_case(tmp_path):
    box = configured(Sandbox(tmp_path))
    days = [WEDNESDAY + timedelta(number) for number in (0, 1, 16)]
    rows = [case(f"{day}/{n}", f"{day} 10:00", decision="review") for day in days for n in range(60)]
    box.write("scores/a.csv", [*rows, case("stray", "2026-06-01 10:00", decision="review")])
    box.run("--as-of", "2026-06-03")
    plan = box.json("staff")
    assert (plan["traffic"]["last_day"], plan["traffic"]["days"], plan["work_hours"]) == ("2026-03-20", 3, 14)


def test_audits_and_second_reviews_are_work_for_the_desk():
    traffic = even_traffic(2100, {"big": 20, "small": 1}).with_coverage({"big": 0.9, "small": 0.5})
    figures = Workload(desk_arrivals(traffic, settings := Settings(classes=["a", "b"])), None, settings.desk).describe()
    # A day has 200 + 50 referrals. 2% of 1,800 are audited, and the small device's minimum of 10.
    assert [figures["referred"], figures["audits"]] == pytest.approx([7 * 250, 7 * 46])
    assert figures["second_reviews"] == pytest.approx(7 * (0.05 * 296 + 0.02 * 46))
    assert (figures["copes"], figures["rostered_hours"]) == (None, None)
