import pytest
from sandbox import WEEKDAY_SHIFT, case, review

TWENTY_AN_HOUR = "[desk]\ncases_per_reviewer_hour = 10\n"


def referrals(count, at, **more):
    return [case(f"{at}-{more}-{number}", at, 0.5, **more) for number in range(count)]


def hours(box, columns, *times):
    return [box.row(f"select {columns} from hourly_queue where hour = '{time}'") for time in times]


def shift(starts_at, ends_at, reviewers, **more):
    return {"starts_at": starts_at, "ends_at": ends_at, "reviewers": reviewers} | more


def test_what_the_desk_cannot_serve_waits_or_overflows(box):
    box.configure(TWENTY_AN_HOUR + WEEKDAY_SHIFT).adopt()
    box.write("scores/a.csv", [case(number) for number in range(70)] + referrals(30, "2026-03-02 10:59"))
    box.run()
    plan = "arrivals, served, backlog, overflow"
    assert hours(box, plan, "2026-03-02 10:00") == [(30, 20, 10, 0)]

    box.configure(TWENTY_AN_HOUR + "max_backlog = 4" + WEEKDAY_SHIFT).run()
    assert hours(box, plan, "2026-03-02 10:00", "2026-03-02 11:00") == [(30, 20, 4, 6), (0, 4, 0, 0)]
    assert box.value("select coverage from daily_coverage") == 0.7


def test_cases_wait_for_the_shift_across_days_with_urgent_ones_first(box):
    box.configure(TWENTY_AN_HOUR + WEEKDAY_SHIFT).adopt()
    saturday, monday = referrals(25, "2026-02-28 03:00"), referrals(5, "2026-03-02 03:00", urgent="yes")
    box.write("scores/a.csv", saturday + monday)
    box.run()
    times = ["2026-03-01 12:00", "2026-03-02 08:00", "2026-03-02 09:00", "2026-03-02 10:00"]
    assert hours(box, "backlog, urgent_backlog", *times) == [(25, 0), (30, 5), (10, 0), (0, 0)]
    assert box.value("select count(*) from hourly_queue") == 3 * 24


def test_with_no_roster_the_plan_is_unknown_and_the_observed_queue_is_not(box):
    box.adopt()
    box.write("scores/a.csv", [case(1, confidence=0.5), case(2, confidence=0.5)])
    box.write("reviews/a.csv", [review(1), review(1, reviewer="second", finished_at="2026-03-05 09:00")])
    box.run()
    found = hours(box, "capacity, backlog, completed, open_cases", "2026-03-03 09:00", "2026-03-03 10:00")
    assert found == [(None, None, 0, 2), (None, None, 1, 1)]
    assert box.row("select count(*), sum(completed) from hourly_queue") == (4 * 24, 1)


def test_shifts_may_be_partial_overnight_and_dated(box):
    night = (
        '[[desk.shifts]]\ndays = ["sun", "mon"]\nstart = "22:30"\nend = "01:15"\nreviewers = 1\nuntil = 2026-03-01\n'
    )
    box.configure(TWENTY_AN_HOUR + night + WEEKDAY_SHIFT + "since = 2026-03-03").adopt()
    box.write("scores/a.csv", [case(1), case(2, "2026-03-03")])
    box.run()
    staffed = box.rows("select day(hour), hour(hour), capacity from hourly_queue where capacity > 0 order by hour")
    assert staffed == [(2, 0, 10), (2, 1, 2.5), *[(3, hour, 20) for hour in range(9, 17)]]


@pytest.mark.slow
def test_the_latest_roster_that_names_a_day_replaces_its_shifts(box):
    box.configure(TWENTY_AN_HOUR + WEEKDAY_SHIFT).adopt()
    box.write("scores/a.csv", [case(1), case(2, "2026-03-06")])
    first = [
        shift("2026-03-02 10:00", "2026-03-02 11:00", 1),
        shift("2026-03-02 10:00", "2026-03-02 11:00", 1),
        shift("2026-03-03 10:00", "2026-03-03 11:00", 3),
        shift("2026-03-05", "2026-03-07", 0),
    ]
    box.write("roster/b.csv", first)
    box.run()
    box.write("roster/a.csv", [shift("2026-03-03 12:00", "2026-03-03 12:30", 1, cases_per_reviewer_hour=7)])
    box.run()
    by_day = (
        "select list(capacity order by day) from (select day, sum(capacity) as capacity from hourly_queue group by day)"
    )
    assert box.value(by_day) == [20, 3.5, 160, 0, 0]

    box.retract("roster/a.csv")
    box.configure(TWENTY_AN_HOUR).write("scores/b.csv", [case(3, "2026-03-07")])
    box.run()
    assert box.value(by_day) == [20, 30, 0, 0, 0, None]


def test_scheduled_cases_reach_the_desk_at_the_next_run(box):
    box.configure('timezone = "Europe/Paris"\n[desk]\narrival = "scheduled"').adopt()
    box.write("scores/a.csv", [case(n, f"2026-03-02 {at}", 0.5) for n, at in enumerate(["01:59", "02:00", "02:01"])])
    box.write("reviews/a.csv", [review(2, finished_at="2026-03-02 15:00")])
    box.run()
    assert box.rows("select day(hour), hour(hour), arrivals, open_cases from hourly_queue where arrivals > 0") == [
        (2, 2, 2, 2),
        (3, 2, 1, 2),
    ]


def test_days_have_23_or_25_hours_when_the_clocks_change(box):
    box.configure('timezone = "America/Chicago"').adopt()
    twice_half_past_one = referrals(1, "2022-11-06T06:30Z") + referrals(2, "2022-11-06T07:30Z")
    box.write("scores/a.csv", [case(1, "2022-03-13 12:00"), *twice_half_past_one])
    box.run()
    odd_days = box.rows("select day::varchar, count(*) from hourly_queue group by day having count(*) != 24 order by 1")
    assert odd_days == [("2022-03-13", 23), ("2022-11-06", 25)]
    assert hours(box, "arrivals", "2022-11-06 06:00:00Z", "2022-11-06 07:00:00Z") == [(1,), (2,)]


def test_hours_and_days_are_local_and_follow_a_change_of_zone(box):
    box.adopt()
    box.write("scores/a.csv", [case(1, "2026-03-02T18:45Z", 0.5)])
    box.run()
    box.configure('timezone = "Asia/Kolkata"').run()
    assert box.row("select hour::varchar, day::varchar from hourly_queue where arrivals = 1") == (
        "2026-03-03 00:00:00+05:30",
        "2026-03-03",
    )
