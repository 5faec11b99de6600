"""The alerts of whole projects, through the command line."""

from datetime import timedelta

import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome, review
from scored_logs import day, log, put

ODD = "o'neil <b>@all</b>"
STORY = "select kind, device, opened_on, resolved_on from alerts order by opened_on, kind"


def story(index):
    return ({"kiosk": (0.1, 0.4)} if index >= 20 else {}) | ({ODD: (0.03, 0.8)} if index >= 17 else {})


def labels(box):
    """The kiosk turns wrong on day 21. Audits get answers on the next two days, and some are later overruled."""
    reviews, outcomes = [], []
    accepted = box.rows("select case_id, day, device, audited from cases where decision = 'accept' order by 1")
    for number, (name, received, device, audited) in enumerate(accepted):
        wrong = number % (2 if device == "kiosk" and received >= day(21) else 200) == 0
        after = [f"{received + timedelta(days=days)} 12:00" for days in range(6)]
        if audited:
            reviews += [
                review(name, "blurred" if wrong else "readable", f"r{n}", after[n]) for n in range(1, 2 + wrong)
            ]
        if wrong and number % 3 == 0:
            outcomes.append(outcome(name, "blurred", "complaint", after[1]))
        if wrong and number % 5 == 0:
            outcomes.append(outcome(name, "readable", "adjudication", after[5]))
    return reviews, outcomes


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """26 days and a stray case, whose labels come in two lots; and the tables as they stood after each."""
    box = Sandbox(tmp_path_factory.mktemp("project"))
    box.configure("[desk]\nexpire_days = 100\nmax_wait_hours = 876000", audit="rate = 0.4").adopt()
    put(box, "scores/log", log(range(26), story=story))
    box.write("scores/stray.csv", [case("stray", "2000-01-01", device="kiosk")])
    box.run("--as-of", day(26))
    reviews, outcomes = labels(box)
    seen = []
    for since, until in ((0, 23), (23, 40)):
        for kind, rows, time in (("reviews", reviews, "finished_at"), ("outcomes", outcomes, "observed_at")):
            box.write(f"{kind}/{since}.csv", [row for row in rows if str(day(since)) <= row[time] < str(day(until))])
        summary = box.run("--as-of", day(min(until, 26)))
        seen.append(box.rows(f"from monitors where day < '{day(23)}' order by all"))
    return box, summary, seen


def test_the_story_is_found_unaided_and_shown_by_run_and_status(project):
    box, summary, _ = project
    found = box.rows(STORY)
    assert found[:2] == [("new_device", ODD, day(17), None), ("coverage_drift", "kiosk", day(20), None)]
    assert [row[:2] for row in found[2:]] == [("confident_errors", "kiosk"), ("risk_above_target", "kiosk")]
    assert found[2][2:] == (day(22), found[3][2])  # risk_above_target replaces confident_errors
    assert summary["open_alerts"] == box.json("status")["open_alerts"] == box.json("alerts", "list")
    assert "Open alerts: 3\n" in box.command("status").stdout


def test_each_query_shows_the_cases_of_its_device(project):
    box, *_ = project
    for device, query, message in box.rows("select device, query, message from alerts"):
        assert query in message
        assert box.rows(f"select distinct device from ({query})") == [(device,)]


def test_labels_that_come_later_change_no_earlier_judgement(project):
    *_, (before, after) = project
    assert before == after
    assert {"risk", "errors", "complaints"} < {row[1] for row in before}


@pytest.mark.slow
def test_accepting_resolves_an_incident_for_good_and_a_rebuild_agrees(project):
    box, *_ = project
    ids = dict(box.rows("select kind, alert_id from alerts"))
    assert "is not the id of an alert" in box.command("alerts", "accept", "nonsense", exits=2).stderr
    assert "max_risk" in box.command("alerts", "accept", ids["risk_above_target"], exits=3).stderr
    accepted = box.json("alerts", "accept", ids["coverage_drift"], "--note", "new lens")
    assert box.json("alerts", "accept", ids["coverage_drift"]) == accepted
    drift = "select resolved_on, accepted from alerts where kind = 'coverage_drift'"
    box.run("--as-of", day(26))
    assert box.rows(drift) == [(day(25), True)]

    box.adopt(0.5)
    put(box, "scores/promoted", log(range(26, 31), story=story))
    box.run("--as-of", day(31))
    assert box.rows(drift) == [(day(25), True)]
    assert box.row("select value, state from monitors where monitor = 'coverage' order by day desc limit 1") == (
        1,
        "fine",
    )
    nightly = box.tables()
    box.run("--as-of", day(31), "--rebuild")
    assert box.tables() == nightly


@pytest.mark.slow
def test_a_desk_that_cannot_keep_up_is_one_incident_until_it_has_caught_up(box):
    """The desk serves 480 a weekday. Of Tuesday's 2,000, 560 are left on Friday morning, and none on Monday night."""
    settings = f"[alerts]\nholidays = [{day(3)}]\n{WEEKDAY_SHIFT}"
    box.configure(settings).adopt()
    rows = [
        case(f"{index}-{n}", f"{day(index)} 08:30", 0.5) for index in range(9) for n in range(2000 if index == 1 else 5)
    ]
    box.write("scores/log.csv", rows)
    box.write("scores/undated.csv", [{"case_id": "x"}])
    assert box.run("--as-of", day(9), exits=3)["still_learning"]
    assert box.rows(STORY) == [("backlog", None, day(4), day(8)), ("quarantine", None, day(8), None)]
    assert box.value("select day from monitors where monitor = 'volume' and state = 'holiday'") == day(3)

    box.configure(f"[desk]\nmax_backlog = 1000\n{settings}")
    box.write("scores/undated.csv", [case("x", f"{day(8)} 10:00")])
    box.write("reviews/one.csv", [review("0-0", finished_at=f"{day(4)} 10:00")])
    box.run("--as-of", day(9))
    assert box.rows(STORY) == [("backlog", None, day(1), day(3)), ("backlog", None, day(4), None)]
    assert "1,000 cases did not fit in its queue" in box.value("select arg_min(cause, opened_on) from alerts")
    # By the end of day 4, the cases of days 0 and 1 had waited 72 hours, and one of them had been reviewed.
    assert box.row("select min(day), arg_min(value, day) from monitors where monitor = 'overdue'") == (day(4), 2004)

    box.run("--as-of", day(300))  # the last cases, of day 8, expired after 14 days
    assert box.rows(STORY)[1:] == [("backlog", None, day(4), day(22)), ("stale_input", None, day(11), None)]
