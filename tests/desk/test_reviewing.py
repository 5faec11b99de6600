"""Who is given which case, and what becomes of the answers."""

import shutil
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from review_desk import NO_SECOND_REVIEWS, Desk, accepted, hours_ago, loaded, referral
from sandbox import review

from reviewdesk.desk import handover, leases
from reviewdesk.project import Project

QUEUE = ["urgent", "old", "audit", "new", "newest"]
REVIEWS = "select case_id, review.reviewer, review.label from (select case_id, unnest(reviews) as review from cases)"


@pytest.fixture
def clock(monkeypatch):
    """Moves the time of the leases ahead."""
    moved = SimpleNamespace(minutes=0)
    monkeypatch.setattr(leases, "time", SimpleNamespace(time=lambda: time.time() + 60 * moved.minutes))
    return moved


def test_urgent_cases_come_first_then_the_oldest_and_the_answers_become_an_ordinary_batch(stocked):
    start = datetime.now(UTC)
    with Desk(stocked) as desk:
        assert desk.reviewer(" Kim").work({"old": "blurred", "new": None}) == QUEUE
    end = datetime.now(UTC)
    assert stocked.json("worklist") == []

    shutil.rmtree(stocked.root / ".reviewdesk")
    assert stocked.run()["batches_stored"] == 1
    labels = dict.fromkeys(QUEUE, "readable") | {"old": "blurred", "new": None}
    assert sorted(stocked.rows(REVIEWS)) == sorted((name, "kim", label) for name, label in labels.items())
    assert stocked.rows("select case_id, true_class from cases where cannot_judge") == [("new", None)]
    times = stocked.rows("select reviews[1].started_at, reviews[1].finished_at from cases order by 1")
    in_turn = [start, *(moment for pair in times for moment in pair), end]
    assert in_turn == sorted(in_turn)

    stocked.command("retract", stocked.value("select batch from batches where kind = 'reviews'"))
    assert stocked.run()["batches_stored"] == 0
    assert [row["case_id"] for row in stocked.json("worklist")] == QUEUE


def test_a_case_is_with_one_person_and_nobody_is_idle_while_another_has_one_in_reserve(desk):
    people = [desk.reviewer(f"reviewer-{number}") for number in range(6)]
    shown = [person.resume() for person in people]
    assert (sorted(shown[:5]), shown[5]) == (sorted(QUEUE), None)
    assert [person.answer() for person in people[:5]] == [None] * 5


def test_a_case_comes_back_when_its_reviewer_leaves_or_its_lease_runs_out(desk, clock):
    kim, sam, ada = map(desk.reviewer, ("kim", "sam", "ada"))
    assert (kim.resume(), kim.resume(), kim.case_id("next")) == ("urgent", "urgent", "old")
    kim.post("leave")
    assert sam.resume() == "urgent"
    assert "Not saved" in kim.post("answer", 409, ticket=kim.ticket, label="blurred").text

    clock.minutes = 9
    assert kim.resume() == "audit"
    clock.minutes = 11
    assert ada.resume() == "urgent"
    clock.minutes = 30
    kim.answer()  # late, but nobody else has been given it
    assert {row["case_id"] for row in desk.box.json("worklist")} == set(QUEUE) - {"audit"}


def test_a_skipped_case_goes_to_others_and_never_back(desk):
    kim, sam = desk.reviewer("kim"), desk.reviewer("sam")
    assert (kim.resume(), kim.skip(), kim.undo(), kim.skip()) == ("urgent", "old", "urgent", "old")
    assert sam.resume() == "urgent"
    kim.post("undo", 409, ticket=kim.state["undo"])
    sam.post("leave")
    assert kim.work() == QUEUE[1:]


def test_an_answer_or_an_undo_that_is_sent_twice_counts_once(desk):
    kim = desk.reviewer("kim")
    kim.resume()
    kim.answer()
    ticket = kim.ticket
    assert (
        kim.post("answer", ticket=ticket, label="blurred").json()
        == kim.post("answer", ticket=ticket, label="blurred").json()
    )
    kim.post("answer", 409, ticket=ticket, label="cut_off")
    kim.post("answer", 422, ticket=kim.ticket, label="no such class")
    kim.post("undo", ticket=ticket)
    kim.post("undo", 409, ticket=ticket)
    assert kim.case_id() == "old"
    assert [row["case_id"] for row in desk.box.json("worklist")] == QUEUE[1:]


def test_undo_withdraws_an_answer_and_after_a_run_replaces_it(desk):
    kim = desk.reviewer("kim")
    kim.resume()
    assert [kim.answer("cut_off"), kim.answer("cut_off"), kim.undo(), kim.undo()] == ["old", "audit", "old", "urgent"]
    assert (kim.state["undo"], kim.state["current"]["replaces_answer"]) == (None, False)
    assert kim.answer("blurred") == "old"

    desk.box.run()
    assert (kim.resume(), kim.undo(), kim.state["current"]["replaces_answer"]) == ("old", "urgent", True)
    assert (kim.resume(), kim.answer("readable")) == ("urgent", "old")
    desk.box.run()
    assert desk.box.rows(REVIEWS) == [("urgent", "kim", "blurred"), ("urgent", "kim", "readable")]
    assert desk.box.row("select reviewers, true_class from cases where case_id = 'urgent'") == (1, "readable")


@pytest.mark.slow
def test_a_run_or_a_restart_in_mid_shift_loses_nothing_and_offers_nothing_again(stocked):
    with Desk(stocked) as desk:
        kim = desk.reviewer("kim")
        assert (kim.resume(), kim.answer()) == ("urgent", "old")
        handover.hand_over_answers(Project(stocked.root))  # a run that dies before its file is written
        next((stocked.root / "desk/reviews").iterdir()).unlink()
        assert (kim.answer(), kim.case_id("next")) == ("audit", "new")
        stocked.write("scores/b.csv", [referral("tonight's", 0)])
        stocked.write("reviews/sheet.csv", [review("new", reviewer="sam", finished_at=hours_ago(0))])
        stocked.run()
        assert (kim.resume(), kim.answer()) == ("audit", "newest")
    with desk:
        kim.answer()
        assert kim.work() == ["tonight's"]
    stocked.run()
    assert dict(stocked.rows("select case_id, len(reviews) from cases")) == dict.fromkeys([*QUEUE, "tonight's"], 1)


def test_second_and_third_reviews_are_offered_the_same_day_as_the_next_runs_worklist_would(desk):
    kim, sam, ada = map(desk.reviewer, ("kim", "sam", "ada"))

    def listed():
        return [row["case_id"] for row in desk.box.json("worklist")]

    assert kim.work({"audit": "blurred"}) == QUEUE
    assert listed() == sam.work({"audit": "readable"}) == ["audit"]
    assert (kim.resume(), sam.resume(), listed()) == (None, None, ["audit"])
    desk.box.run()
    assert listed() == ada.work() == ["audit"]
    assert listed() == []


def test_nothing_in_the_replies_or_the_order_tells_an_audit_or_a_second_review(box):
    audits = [accepted(f"audit {n}", 30, urgent=n == 0) for n in range(41)]
    box.write("reviews/a.csv", [review(f"audit {n}", "blurred", finished_at=hours_ago(20)) for n in range(1, 41)])
    loaded(box, audits + [referral(f"first {n:03}", 10 - n / 20, predicted="cut_off") for n in range(120)])
    with Desk(box) as desk:
        kim, on_page, forms = desk.reviewer("kim"), [], set()
        on_sheet = [row["case_id"] for row in box.json("worklist")]
        kim.resume()
        while kim.state["current"]:
            on_page.append(kim.case_id())
            forms.add((len(kim.ticket), str(kim.state["current"] | {"ticket": ""}), *kim.state))
            kim.post("answer", ticket=kim.ticket, label="blurred" if on_page[-1] != "audit 0" else "readable")
    assert forms == {(22, "{'ticket': '', 'replaces_answer': False, 'prediction': None}", "current", "next", "undo")}
    for order in (on_page, on_sheet):
        assert (order[0], len(set(order))) == ("audit 0", 161)
        assert [name for name in order if "first" in name] == [f"first {n:03}" for n in range(120)]
        # The 40 second reviews are the oldest cases. At one in four, 20 are expected in the first 80, give or take 4.
        assert 3 < sum("audit" in name for name in order[1:81]) < 38


@pytest.mark.slow
def test_the_prediction_shows_only_in_the_anchoring_experiment_and_is_recorded(box):
    cases = [referral(n, predicted="blurred") for n in range(20)] + [accepted("audit")]
    loaded(box, cases, f"{NO_SECOND_REVIEWS}show_prediction_rate = 0.5")
    drawn = {name for (name,) in box.rows("select case_id from cases where show_prediction")}
    assert 0 < len(drawn) < 20
    with Desk(box) as desk:
        kim = desk.reviewer("kim")
        while case_id := kim.resume():
            assert kim.state["current"]["prediction"] == ("blurred" if case_id in drawn else None)
            kim.answer()
    box.run()
    assert {name for (name,) in box.rows("select case_id from cases where reviews[1].prediction_shown")} == drawn


@pytest.mark.slow
def test_odd_names_and_the_settings_for_other_review_tools_do_not_change_an_answer(box):
    ids = ["=1+1", "'=quoted", "007", "7.0", "NA", 'a "b",\nc', "reçu"]
    settings = '[inputs.reviews]\ncolumns = { label = "reviewer", reviewer = "who" }\ntimezone = "Asia/Tokyo"\n'
    loaded(box, [referral(name) for name in ids], settings + NO_SECOND_REVIEWS, classes=["readable", "None"])
    with Desk(box) as desk:
        assert sorted(desk.reviewer("'=Ὀδυσσεύς").work(dict.fromkeys(ids, "None"))) == sorted(ids)
    box.run()
    assert sorted(box.rows(REVIEWS)) == sorted((name, "'=ὀδυσσεύς", "None") for name in ids)


def test_nobody_gets_a_case_twice_under_an_alias(box):
    settings = "[desk]\nsecond_review_rate = 1\n[reviewer_aliases]\n"
    loaded(box, [referral("a")], settings)
    with Desk(box) as desk:
        kim = desk.reviewer("kimberly")
        assert kim.work() == ["a"]
        box.configure(f'{settings}kim = ["kimberly"]\nlee = ["Lee@example.com"]').run()
        assert kim.work() == []
    assert box.json("desk", "revoke", "kimberly")["reviewer"] == "kimberly"
    for verb in ("invite", "revoke"):
        assert box.json("desk", verb, "lee@example.com")["reviewer"] == "lee"


def test_a_desk_with_no_warehouse_is_empty_until_one_is_published(stocked):
    aside = (link := stocked.root / "warehouse.duckdb").rename(stocked.root / "aside")
    with Desk(stocked) as desk:
        kim = desk.reviewer("kim")
        assert kim.resume() is None
        assert "No cases can be offered yet" in desk.lead().client.get("/lead").text
        aside.rename(link)
        assert kim.resume() == "urgent"


def test_a_damaged_database_is_reported_and_stops_no_other_file(stocked):
    (stocked.root / "desk").mkdir()
    (stocked.root / "desk/desk.sqlite").write_text("not a database, " * 100)
    stocked.write("scores/b.csv", [referral("tonight's")])
    done = stocked.run(exits=3)
    assert (done["batches_stored"], done["refused"][0]["file"]) == (1, "desk/desk.sqlite")
    assert "move it aside" in done["refused"][0]["message"]


def test_an_answer_is_not_acknowledged_until_it_is_synced(desk, monkeypatch):
    def failing_sync(path):
        assert b"cut_off" in path.read_bytes()
        raise OSError("the disk has failed")

    kim = desk.reviewer("kim")
    kim.resume()
    with monkeypatch.context() as patch:
        patch.setattr("reviewdesk.desk.dispatcher.sync", failing_sync)
        kim.post("answer", 503, ticket=kim.ticket, label="cut_off")
    assert kim.answer("cut_off") == "old"


@pytest.mark.slow
def test_a_running_desk_offers_recalled_cases_last_and_confirms_a_mistake(box):
    loaded(box, [accepted("recalled", 9, urgent=True), referral("referred", 2)], audit="rate = 0")
    with Desk(box) as desk:
        box.command("hold", "add", "--device", "unknown", "--recall-since", "2026-01-01")
        assert desk.reviewer("kim").work({"recalled": "blurred"}) == ["referred", "recalled"]
        assert desk.reviewer("lee").work({"recalled": "blurred"}) == ["recalled"]
        assert desk.lead().work() == []
