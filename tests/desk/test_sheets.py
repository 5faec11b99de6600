"""Sharing the worklist out, and sheets that are filled in without times."""

from datetime import UTC, datetime

import pytest
from review_desk import hours_ago, loaded, referral
from sandbox import review


@pytest.mark.slow
def test_shares_do_not_overlap_and_a_second_review_is_on_someone_elses(box):
    loaded(box, [referral(n) for n in range(300)], "[desk]\nsecond_review_rate = 1")

    def share(number):
        return box.json("worklist", "--share", f"{number}/6", "--reviewer", f"reviewer-{number}")

    for reviews in ("first", "second"):
        sheets = [share(number) for number in range(1, 7)]
        assert sorted(int(row["case_id"]) for sheet in sheets for row in sheet) == list(range(300))
        assert all(30 < len(sheet) < 70 for sheet in sheets)
        if reviews == "first":
            box.write("reviews/a.csv", [row | {"label": "readable"} for sheet in sheets for row in sheet])
            box.run()


@pytest.mark.parametrize("share", ["0/6", "7/6", "2", "2/0", "two/six"])
def test_a_wrong_share_is_explained(box, share):
    assert "such as 2/6" in box.command("worklist", "--share", share, exits=2).stderr


@pytest.mark.slow
def test_an_answer_with_no_finished_at_is_dated_by_its_file_and_counts_once_even_if_corrected(stocked):
    def undated(case_id, label="readable", **more):
        return review(case_id, label, finished_at=None, **more)

    start = hours_ago(0)
    rows = [undated("old", started_at=hours_ago(0.5)), undated("new"), review("urgent", finished_at="10ish")]
    stocked.write("reviews/sheet.csv", rows)
    stocked.run()
    stocked.write("reviews/sheet.csv", [rows[0], undated("new", "blurred"), undated("newest", "Cannot judge")])
    stocked.write("reviews/short.csv", "case_id,reviewer,label\naudit,sam,readable\n")
    stocked.write("reviews/tool.csv", "case_id,reviewer,label,done_at\nurgent,sam,readable,2026-03-02 10:00\n")
    assert "no column for finished_at" in stocked.run(exits=3)["refused"][0]["message"]

    found = stocked.rows("select case_id, len(reviews), true_class from cases where reviewers > 0 order by all")
    assert found == [("audit", 1, "readable"), ("new", 1, "blurred"), ("newest", 1, None), ("old", 1, "readable")]
    started_at, finished_at = stocked.row(
        "select reviews[1].started_at, last_reviewed_at from cases where case_id = 'old'"
    )
    assert started_at is None  # or the time until the file was saved would count as handling time
    assert start <= finished_at <= datetime.now(UTC)
    assert stocked.rows("select reason from quarantine") == [("unreadable_time",)]
