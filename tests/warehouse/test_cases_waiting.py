"""The cases waiting and the desk's load have one value each, wherever they appear."""

from datetime import date

import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome, review

import reviewdesk
from reviewdesk.capacity.desk_summary import desk_summary

SETTINGS = "[desk]\ncases_per_reviewer_hour = 2\nmax_wait_hours = 24\nexpire_days = 4\nsecond_review_rate = 0"
NOW = "2026-03-06 08:20"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Every case is sent to the desk, and each has its own story. It is Friday morning."""
    box = Sandbox(tmp_path_factory.mktemp("desk")).configure(SETTINGS + WEEKDAY_SHIFT, audit="rate = 1")
    box.adopt()
    cases = [
        case("expired", "2026-03-02 07:59", 0.5),
        case("expires at nine", "2026-03-02 08:10", 0.5),
        case("in time", "2026-03-02 10:00", 0.5),
        case("late", "2026-03-02 10:00", 0.5),
        case("settled", "2026-03-03 10:00"),
        case("disputed", "2026-03-03 10:00"),
        case("withdrawn", "2026-03-03 10:00"),
        case("open audit", "2026-03-03 10:00"),
        case("yesterday", "2026-03-05 23:00", 0.5),
        case("tonight", "2026-03-06 03:00", 0.5),
    ]
    reviews = [
        review("in time", finished_at="2026-03-03 10:00"),
        review("in time", reviewer="unasked", finished_at="2026-03-05 10:00"),
        review("late", finished_at="2026-03-03 12:30"),
        review("settled", "blurred", finished_at="2026-03-03 11:00"),
        review("settled", reviewer="second", finished_at="2026-03-03 14:00"),
        review("settled", reviewer="third", finished_at="2026-03-04 09:00"),
        review("disputed", "blurred", finished_at="2026-03-04 09:00"),
    ]
    box.write("scores/a.csv", cases)
    box.write("reviews/a.csv", reviews)
    box.write("outcomes/a.csv", [outcome("withdrawn", source="audit", observed_at="2026-03-03 15:00")])
    box.run("--as-of", NOW)
    return box


def test_the_tables_status_and_the_worklist_give_one_number_of_cases_waiting(desk):
    waiting = {"expires at nine", "disputed", "open audit", "yesterday", "tonight"}
    assert {row["case_id"] for row in desk.json("worklist")} == waiting
    assert desk.json("status")["last_night"]["open_cases"] == 5
    assert desk.value("select open_cases from daily_desk order by day desc limit 1") == 5
    assert desk.value("select open_cases from hourly_queue where hour = '2026-03-06 08:00'") == 5
    assert desk.value("select open_cases from hourly_queue where hour = '2026-03-06 09:00'") == 4


def test_the_load_includes_the_second_reviews_that_were_asked_for(desk):
    load = "select arrivals, second_reviews, completed, hours_needed, hours_rostered from daily_desk order by day"
    assert desk.rows(load) == [
        (4, 0, 0, 2, 16),
        (6, 2, 4, 3, 16),
        (1, 1, 2, 0.5, 16),
        (1, 0, 0, 0.5, 16),
        (1, 0, 0, 0.5, 16),
    ]


def test_the_share_served_in_time_is_given_once_it_can_no_longer_change(desk):
    shares = desk.rows("select answered_in_time, withdrawn, share_in_time from daily_desk order by day")
    assert shares == [(1, 0, 1 / 4), (4, 1, 4 / 5), (0, 0, 0), (0, 0, None), (0, 0, None)]


def test_the_backlog_has_its_age_by_day_and_its_overdue_cases_by_hour(desk):
    ages = desk.rows("select open_cases, overdue, round(longest_wait_hours * 60) from daily_desk order by day")
    end_of_monday = 16 * 60 + 1
    assert ages == [
        (4, 0, end_of_monday),
        (5, 2, end_of_monday + 1440),
        (4, 3, end_of_monday + 2 * 1440),
        (5, 4, end_of_monday + 3 * 1440),
        (5, 3, 4 * 1440 - 10),
    ]
    tuesday = desk.value("select list(overdue order by hour) from hourly_queue where day = '2026-03-03'")
    assert tuesday == [0] * 7 + [1, 2, 2, 3, 3] + [2] * 12


def test_the_summary_has_the_desk_now_and_the_days_that_its_hours_cover(desk):
    with reviewdesk.connect(desk.root) as db:
        summary = desk_summary(db, date(2026, 3, 5))
    expected = {"cases_waiting": 5, "overdue": 3, "first_day": date(2026, 3, 2), "last_day": date(2026, 3, 5)}
    expected |= {"arrivals": 12, "hours_needed": 6, "hours_rostered": 64, "share_in_time": 5 / 10}
    assert {name: summary[name] for name in expected} == expected


def test_cases_go_on_expiring_after_the_input_stops(desk, tmp_path):
    box = desk.copy(tmp_path / "copy")
    assert box.run("--as-of", "2026-03-10 02:00")["last_night"]["open_cases"] == 1
    assert [row["case_id"] for row in box.json("worklist")] == ["tonight"]
