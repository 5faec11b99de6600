"""Labelled cases that contradict the model go to adjudication, and builds use the verdicts."""

import shutil

import pytest
from labelled_cases import NO_CHECKS, POPULATIONS, block, build, labelled
from review_desk import Desk
from sandbox import WEEKDAY_SHIFT, Sandbox, outcome
from scipy.stats import beta

from reviewdesk.lake import Lake


def queue(box):
    return [row["case_id"] for row in box.json("worklist", "--adjudicate")]


def adjudicate(box, ids, label="readable", file="outcomes/verdicts.csv", **more):
    box.write(file, [outcome(case_id, label, "adjudication", **more) for case_id in ids])
    box.run()


def contradicting(rows, *populations):
    return [row["case_id"] for row in rows if row["label"] == "blurred" and row["population"] in populations]


@pytest.fixture(scope="module")
def _adjudicated(tmp_path_factory):
    """25 of each population's 500 labels contradict the model. The lead sides with it but for one `threshold` case."""
    box = Sandbox(tmp_path_factory.mktemp("labels") / "project")
    box.rows_split = block(500, 0.99, wrong=25)
    box.first = build(labelled(box, box.rows_split), exits=3)
    box.first_queue = queue(box)
    *overturned, upheld = contradicting(box.rows_split, "calibration", "threshold")
    box.write("outcomes/upheld.csv", [outcome(upheld, "blurred", "adjudication")])
    adjudicate(box, overturned)
    return box


@pytest.fixture
def adjudicated(_adjudicated, tmp_path):
    return _adjudicated.copy(tmp_path / "project")


@pytest.mark.slow
def test_a_conflict_queues_the_contradictions_but_not_the_tests_and_says_how_to_answer(adjudicated):
    box, conflict = adjudicated, adjudicated.first["conflict"]
    assert sorted(box.first_queue) == sorted(contradicting(box.rows_split, "calibration", "threshold"))
    assert (conflict["kind"], box.first["rechecks"]["queued"]) == ("model_quality", 50)
    assert "worklist --adjudicate" in conflict["message"]
    assert Lake(box.root / "lake").records("test_looks") == []
    assert (queue(box), box.json("status")["unmatched_labels"]) == ([], 0)
    assert box.rows("select label, count(*) from rechecked_labels group by all order by all") == [
        ("blurred", 1),
        ("readable", 49),
    ]


def test_the_next_build_uses_the_verdicts_and_allows_for_hidden_errors(adjudicated):
    box = adjudicated
    (frozen,) = [path.read_bytes() for path in box.root.glob("lake/populations/*")]
    result = build(box)
    assert result["rechecks"] == {"adjudicated": 50, "relabelled": 49, "queued": 25, "miss_rate": 0.2}
    selection = result["selection"]
    assert (result["certified"], selection["risk"]) == (True, 1 / 500)
    assert selection["at_most"] == selection["devices"]["phone"]["at_most"]
    assert selection["at_most"] == pytest.approx(beta.ppf(0.95, 2, 499) / 0.8)
    assert "hide at most 20%" in box.command("release", "show", result["release"]).stdout
    assert "hide at most 20%" in (box.root / result["report"]).read_text()
    assert [path.read_bytes() for path in box.root.glob("lake/populations/*")] == [frozen]

    # The test shows 25 contradictions, and 24 of the threshold population's were wrong labels.
    test = result["test"]
    assert (test["errors"], test["spurious_risk"], test["risk"]) == pytest.approx((25, 24 / 500, 1 / 500))
    assert sorted(queue(box)) == sorted(contradicting(box.rows_split, "test"))
    adjudicate(box, queue(box), file="outcomes/test.csv")
    test = build(box)["test"]
    assert (test["errors"], test["spurious_risk"], test["at_most"]) == (0, 0, pytest.approx((1 - 0.05**0.002) / 0.8))


def test_the_allowance_can_stop_a_certificate(adjudicated):
    assert 0.02 * 0.4 < beta.ppf(0.95, 2, 499) < 0.02 * 0.8
    adjudicated.configure(WEEKDAY_SHIFT, audit=f"{NO_CHECKS}\nmiss_rate = 0.6")
    conflict = build(adjudicated, exits=3)["conflict"]
    assert conflict["kind"] == "labels"
    assert "a risk under 0.80%" in conflict["message"]


def test_a_test_with_far_more_contradictions_still_fails(adjudicated):
    more = block(60, 0.99, wrong=60, populations=["test"])
    assert beta.ppf(0.05, 85, 476) - beta.ppf(0.975, 25, 476) > 0.02
    result = build(labelled(adjudicated, more), exits=3)
    assert (result["conflict"]["kind"], len(queue(adjudicated))) == ("test", 85)


def test_retracted_verdicts_are_dropped_and_their_cases_return_to_the_queue(adjudicated):
    box = adjudicated
    build(box)
    box.retract("outcomes/verdicts.csv")
    box.run()
    assert len(queue(box)) == 49 + 25
    assert build(box, exits=3)["selection"]["risk"] == 25 / 500


@pytest.mark.slow
def test_only_an_adjudication_of_a_queued_case_is_a_verdict_and_a_rebuild_agrees(box):
    rows = block(100, 0.99, wrong=3)
    early, changed, complained = contradicting(rows, "threshold")
    adjudicate(labelled(box, rows), [early], file="outcomes/early.csv")
    build(box, exits=3)
    box.write("outcomes/later.csv", [outcome(changed, "cut_off", "adjudication", "2026-03-10 10:00")])
    box.write("outcomes/complaint.csv", [outcome(complained, source="complaint")])
    adjudicate(box, [changed, rows[-1]["case_id"]])
    for rebuild in (False, True):
        if rebuild:
            box.run("--rebuild")
        assert box.rows("select case_id, label from rechecked_labels") == [(changed, "cut_off")]
        assert set(box.rows("select case_id from unmatched_labels")) == {
            (early,),
            (complained,),
            (rows[-1]["case_id"],),
        }


def test_verdicts_are_not_silently_left_out_when_the_warehouse_is_lost(adjudicated):
    (adjudicated.root / "warehouse.duckdb").unlink()
    shutil.rmtree(adjudicated.root / ".reviewdesk")
    assert "reviewdesk run" in build(adjudicated, exits=1)["message"]


def test_the_temperature_is_fitted_on_the_verdicts(box):
    logits = {"logit_readable": 2, "logit_blurred": 0, "logit_cut_off": -1000}
    rows = block(4, None, wrong=2, **logits)
    build(labelled(box, rows), exits=3)
    adjudicate(box, contradicting(rows, "calibration")[:1])
    assert build(box, exits=3)["temperature"] == pytest.approx(1.820478)  # 2 / log(3), for three of four right


def test_a_certified_release_on_the_labels_as_they_are_withdraws_the_request(box):
    build(labelled(box, block(100, 0.99, wrong=1)), exits=3)
    build(box, "--empirical")
    assert len(queue(box)) == 2
    result = build(labelled(box, block(400, 0.99, populations=POPULATIONS[1:])))
    box.run()
    assert (result["rechecks"]["miss_rate"], queue(box)) == (0, [])


@pytest.mark.slow
def test_the_lead_answers_on_the_page_most_confident_first_and_cannot_judge_leaves_the_label(box):
    rows = block(2, 0.9, wrong=1, populations=["threshold"]) + block(2, 0.99, wrong=1)
    last, *first = contradicting(rows, "calibration", "threshold")
    labelled(box, rows).run()
    with Desk(box) as desk:
        lead = desk.lead()
        assert lead.resume() is None
        build(box, exits=3)
        assert (lead.resume(), desk.reviewer("kim").resume()) == (min(first), None)
        assert lead.state["current"]["answers"] == [{"reviewer": "labelled set", "label": "blurred"}]
        lead.answer("cut_off")
        assert (lead.undo(), len(queue(box))) == (min(first), 3)
        assert lead.work({last: None}) == [*sorted(first), last]
        assert queue(box) == []
        box.run()
        assert lead.resume() is None
    result = build(box, exits=3)
    assert [case["case_id"] for case in result["mistakes"]] == [last]
    assert (result["rechecks"]["relabelled"], queue(box), box.json("status")["unmatched_labels"]) == (2, [], 0)
