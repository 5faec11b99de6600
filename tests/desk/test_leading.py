"""The live view and the adjudication queue."""

import csv
import io

import pytest
from review_desk import NO_SECOND_REVIEWS, Desk, accepted, hours_ago, loaded, referral
from sandbox import outcome, review


def queued(box):
    return {row["case_id"]: row["reason"] for row in box.json("worklist", "--adjudicate")}


def test_the_live_view_follows_the_answers_before_and_after_a_run(desk):
    kim, sam = desk.reviewer("kim"), desk.reviewer("sam")
    kim.resume(), kim.answer(), kim.answer(), sam.resume()
    before = desk.dispatcher.overview()
    desk.box.run()
    for now in (before, desk.dispatcher.overview()):
        assert (now.waiting, now.urgent, now.at_work) == (3, 0, {"kim", "sam"})
        assert now.answers_today == {"kim": 2, "sam": 0}
        assert now.oldest_wait.total_seconds() / 3600 == pytest.approx(6, abs=0.5)
        assert now.hours_to_clear == 3 / 30 / 2
    assert "for the 2 at work now" in desk.lead().client.get("/lead").text


def test_the_queue_holds_what_more_reviews_will_not_settle_and_nothing_expires_from_it(box):
    answers = {  # a case's answers, by different reviewers, and the hours since the last
        "agreed": (["readable"], 1),
        "fresh dispute": (["blurred"], 1),
        "fresh tie": (["blurred", "readable"], 1),
        "overruled": (["blurred", "readable", "readable"], 1),
        "confirmed": (["blurred", "blurred"], 1),
        "three ways": (["blurred", "readable", "cut_off"], 1),
        "unjudged": (["Cannot judge"], 1),
        "stale dispute": (["blurred"], 73),
        "checked": (["blurred", "blurred"], 1),
        "referral": (["blurred"], 1),
        "referral unjudged": (["cannot_judge"], 1),
        "referral tied": (["blurred", "cut_off"], 73),
    }
    cases = [(referral if "referral" in name else accepted)(name, 100) for name in [*answers, "open"]]
    rows = [
        review(name, label, f"reviewer-{number}", hours_ago(hours))
        for name, (labels, hours) in answers.items()
        for number, label in enumerate(labels)
    ]
    box.write("reviews/a.csv", rows)
    box.write("outcomes/a.csv", [outcome("checked", "blurred", observed_at=hours_ago(0))])
    loaded(box, cases)
    now = {"confirmed": "error", "three ways": "tied", "unjudged": "cannot_judge"}
    now |= {"stale dispute": "disputed", "referral tied": "tied"}
    assert queued(box) == now
    further = {"fresh dispute", "fresh tie", "stale dispute", "referral tied"}
    assert {row["case_id"] for row in box.json("worklist")} == {"open", *further}

    box.configure(f"{NO_SECOND_REVIEWS}expire_days = 1")
    assert queued(box) == now | {"fresh dispute": "disputed", "fresh tie": "tied"}
    assert box.json("worklist") == []


def test_the_lead_sees_the_answers_and_the_prediction_and_the_verdict_becomes_an_outcome(desk):
    kim, sam, lead = desk.reviewer("kim"), desk.reviewer("sam"), desk.lead()
    kim.work({"audit": "blurred"})
    assert lead.resume() is None
    sam.work({"audit": "blurred"})
    assert lead.resume() == "audit"
    shown = lead.state["current"]
    assert (shown["prediction"], shown["reason"]) == ("readable", "error")
    assert shown["answers"] == [{"reviewer": "kim", "label": "blurred"}, {"reviewer": "sam", "label": "blurred"}]
    assert queued(desk.box) == {"audit": "error"}

    assert (lead.answer("cut_off"), lead.undo(), lead.answer("readable"), lead.resume()) == (None, "audit", None, None)
    assert queued(desk.box) == {}
    desk.box.run()
    found = desk.box.row("select true_class, label_source, len(outcome_labels) from cases where case_id = 'audit'")
    assert found == ("readable", "adjudication", 1)
    assert lead.resume() is None


def test_a_case_that_the_lead_cannot_judge_either_leaves_the_queue(desk):
    desk.reviewer("kim").work({"audit": None})
    lead = desk.lead()
    assert (lead.resume(), lead.answer(None), lead.resume()) == ("audit", None, None)
    assert queued(desk.box) == {}


@pytest.mark.slow
def test_a_partly_filled_adjudication_sheet_goes_back_as_it_is(box):
    names = ["=1+1", "too dark", *map(str, range(30))]
    box.write("reviews/a.csv", [review(name, "blurred", finished_at=hours_ago(1)) for name in names])
    loaded(box, [accepted(name) for name in [*names, "open"]], NO_SECOND_REVIEWS, audit="rate = 1\nconfirm = false")
    rows = list(csv.DictReader(io.StringIO(box.command("worklist", "--adjudicate", "--format", "csv").stdout)))
    assert (rows[0]["prediction"], rows[0]["answers"]) == ("readable", "reviewer-1: blurred")
    verdicts = {"'=1+1": "cut_off", "too dark": "cannot judge"}
    box.write("outcomes/sheet.csv", [row | {"label": verdicts.get(row["case_id"])} for row in rows])
    box.run()
    assert box.row("select stored, quarantined, unanswered from batches where kind = 'outcomes'") == (2, 0, 30)
    assert box.rows("select case_id, true_class from cases where label_source = 'adjudication'") == [
        ("=1+1", "cut_off")
    ]
    on_sheet = list(queued(box))
    with Desk(box) as desk:
        assert desk.lead().work() == on_sheet == sorted(names[2:])
