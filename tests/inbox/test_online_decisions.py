"""A log's `release` column."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from models import export
from sandbox import case

import reviewdesk


def logged(case_id, **more):
    """At temperature 1 its confidence is 9 / 11, and at 2 it is 3 / 5."""
    logits = {"logit_readable": math.log(9), "logit_blurred": 0, "logit_cut_off": 0}
    return {"case_id": case_id, "received_at": "2026-03-02 10:00", **logits, "decision": "accept", **more}


def test_a_logged_decision_keeps_its_release_and_gets_that_releases_temperature(box):
    old, active, foreign = box.adopt(0.5, "--temperature", 2), box.adopt(0.9), "20260101-0123abcd"
    names = {"old": old, "active": active, "foreign": foreign, "app": "5.2", "path": f"../releases/{old}", "none": ""}
    rows = [logged(case_id, release=name) for case_id, name in names.items()]
    box.write("scores/a.csv", [*rows, logged("undecided", release=old, decision="")])
    assert f"does not have: {foreign}." in box.command("run").stderr

    assert box.rows("select case_id, release, decision, reason, round(confidence, 3) from cases order by 1") == [
        ("active", active, "accept", "logged", 0.818),
        ("app", None, "accept", "logged", 0.818),
        ("foreign", foreign, "accept", "logged", 0.818),
        ("none", None, "accept", "logged", 0.818),
        ("old", old, "accept", "logged", 0.6),
        ("path", None, "accept", "logged", 0.818),
        ("undecided", active, "review", "low_confidence", 0.818),
    ]


def test_the_active_release_does_not_decide_on_the_scores_of_another_releases_model(box):
    old, _ = box.adopt(0.9, "--revision", "v1"), box.adopt(0.9, "--revision", "v2")
    output = box.command("check", box.write("scores/a.csv", [case(1, release=old)]), exits=3).output
    assert f"line 2 has no decision, and was scored by release {old}" in output


@pytest.mark.slow
def test_what_decide_returns_is_stored_as_it_was_decided(box):
    online = box.adopt(0.9, "--temperature", 2, "--model", export(box.root / "model.pt2"))
    images = [*(np.full((9, 9), shade, np.uint8) for shade in (255, 153)), b"no image"]
    decided = reviewdesk.load_release(box.root / "releases" / online).decide(images)
    ids = {"case_id": ["a", "b", "c"], "received_at": ["2026-03-02 10:00"] * 3}
    pq.write_table(pa.table(ids | decided.to_pydict()), box.write("scores/a.parquet", b""))
    box.adopt(0.99)
    box.run()
    columns = ["release", "decision", "predicted_class", "confidence", "brightness"]
    expected = [pytest.approx(tuple(row.values())) for row in decided.select(columns).to_pylist()]
    assert box.rows(f"select {', '.join(columns)} from cases order by case_id") == expected
