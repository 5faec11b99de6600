"""Rows wait in the lake for their image or for their time, and each run tries them again."""

import signal
from functools import partial

import pytest
from doomed import Command, at_commit
from models import export
from PIL import Image
from sandbox import case, outcome, review

from reviewdesk.inbox.intake import new_files
from reviewdesk.project import Project

COUNTS = (
    "select rows_read, stored, duplicates, quarantined, waiting from batches where status = 'stored' order by stored_at"
)
REASONS = "select case_id, reason from cases order by case_id"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2")


def listed(box, names, received_at="2026-03-02 10:00", file="day.csv"):
    rows = [{"case_id": name, "received_at": received_at, "image": f"{name}.jpg"} for name in names]
    return box.write(f"receipts/{file}", rows)


def photo(box, name):
    Image.new("L", (300, 500), 255).save(path := box.root / f"inbox/receipts/{name}.jpg")
    return path


@pytest.mark.slow
def test_an_image_that_is_late_or_half_written_is_scored_by_the_next_run(box, model, run_at):
    box.adopt(0.9, "--model", model)
    path = listed(box, ["empty", "half", "late", "text", "whole"])
    listed(box, ["old"], "2026-01-02 10:00", "old.csv")
    box.write("receipts/half.jpg", photo(box, "whole").read_bytes()[:700])
    box.write("receipts/empty.jpg", b"")
    box.write("receipts/text.jpg", "<html>Not found</html>")
    assert run_at(box, 3)["waiting"] == box.json("status")["waiting"] == 3
    assert box.rows(COUNTS) == [(5, 2, 0, 0, 3), (1, 1, 0, 0, 0)]
    assert box.rows(REASONS) == [("old", "missing_image"), ("text", "unreadable_image"), ("whole", "confident")]
    assert "Rows waiting for their image or their time: 3" in (box.root / "reports/index.html").read_text()

    path.unlink()
    assert run_at(box, 3)["status"] == "unchanged"
    for name in ("empty", "half", "late"):
        photo(box, name)
    assert run_at(box, 3)["waiting"] == 0
    assert box.rows(COUNTS)[0] == (5, 5, 0, 0, 0)
    assert box.rows("select count(*), count(distinct batch) from cases where reason = 'confident'") == [(4, 1)]
    assert new_files(Project(box.root)).files == []

    nightly = box.tables()
    run_at(box, 3, "--rebuild")
    assert box.tables() == nightly

    box.retract("receipts/day.csv")
    box.retract("receipts/old.csv")
    listed(box, ["old", "old"], "2026-01-02 10:00", "old.csv")
    photo(box, "old")
    run_at(box, 3)
    assert box.rows(REASONS) == [("old", "confident")]  # a retracted fallback is not inherited


@pytest.mark.slow
def test_an_image_gets_wait_hours_from_first_sight_however_often_it_is_listed(box, model, run_at):
    box.configure("[scoring]\nwait_hours = 30").adopt(0.9, "--model", model)
    listed(box, ["gone"])
    run_at(box, 3)
    listed(box, ["gone", "new"])
    assert run_at(box, 4)["waiting"] == 2
    assert box.rows(COUNTS) == [(1, 0, 0, 0, 1), (2, 0, 1, 0, 1)]

    run_at(box, 5)
    assert box.rows(REASONS) == [("gone", "missing_image")]
    assert box.rows(COUNTS) == [(1, 1, 0, 0, 0), (2, 0, 1, 0, 1)]


def test_a_list_in_another_folder_repeats_its_cases_and_needs_no_images(box, model, run_at):
    box.configure("[scoring]\nwait_hours = 0").adopt(0.9, "--model", model)
    listed(box, "abcd")
    photo(box, "a"), photo(box, "b")
    run_at(box, 3)
    box.configure()
    listed(box, "dcba", file="copy/day.csv")
    run_at(box, 3)
    assert box.rows(COUNTS) == [(4, 4, 0, 0, 0), (4, 0, 4, 0, 0)]


@pytest.mark.slow
def test_a_missing_mount_goes_on_waiting_and_does_not_refer_the_night(box, model, run_at):
    box.adopt(0.9, "--model", model)
    listed(box, range(20))
    assert run_at(box, 3)["waiting"] == 20
    (refusal,) = run_at(box, 4, exits=3)["refused"]
    assert "waiting rows of inbox/receipts/day.csv were refused, and still wait: 20 of its 20" in refusal["message"]
    assert box.rows(COUNTS) == [(20, 0, 0, 0, 20)]

    for number in range(19):
        photo(box, number)
    run_at(box, 5)
    assert box.row("select cases, fallbacks from daily_coverage where day = '2026-03-02'") == (20, 1)
    assert box.rows("select status from batches") == [("stored",)]


@pytest.mark.slow
def test_rows_wait_for_a_clock_that_is_three_days_slow_and_are_then_stored(box, run_at):
    box.adopt()
    paths = [
        box.write("scores/a.csv", [*(case(n, "2026-03-05 12:00") for n in range(30)), case("typo", "2026-04-05")]),
        box.write("reviews/a.csv", [review(0, "blurred", finished_at="2026-03-05 13:00")]),
        box.write("outcomes/a.csv", [outcome(1, "cut_off", observed_at="2026-03-08 13:00")]),
    ]
    assert run_at(box, 3)["waiting"] == 32
    assert box.rows(COUNTS) == [(31, 0, 0, 1, 30), (1, 0, 0, 0, 1), (1, 0, 0, 0, 1)]
    for path in paths:
        path.unlink()

    assert run_at(box, 6)["waiting"] == 1
    assert run_at(box, 9)["waiting"] == 0
    assert box.rows(COUNTS) == [(31, 30, 0, 1, 0), (1, 1, 0, 0, 0), (1, 1, 0, 0, 0)]
    assert box.rows("select true_class from cases where true_class not null order by 1") == [("blurred",), ("cut_off",)]
    assert box.rows("select reason from quarantine") == [("future_time",)]


@pytest.mark.slow
def test_a_waiting_row_passes_to_the_next_batch_when_its_own_is_retracted(box, run_at):
    box.adopt()
    box.write("scores/a.csv", [case(1, "2026-03-10 10:00")])
    box.write("scores/b.csv", [case(1, "2026-03-10 10:00"), case(2, "2026-03-10 10:00")])
    box.write("scores/c.csv", [case(2, "2026-03-02 10:00", 0.5)])
    run_at(box, 3)
    box.retract("scores/a.csv")
    run_at(box, 3)
    assert box.rows(COUNTS)[0] == (2, 0, 0, 0, 2)

    run_at(box, 11)  # case 2 was decided meanwhile, and that stands
    assert box.rows(REASONS) == [("1", "confident"), ("2", "low_confidence")]
    assert box.rows("select line, raw from quarantine") == [(3, "2,2026-03-10 10:00,readable,0.95")]


@pytest.mark.slow
def test_a_run_killed_between_two_commits_of_waiting_rows_stores_each_of_them_once(box, run_at):
    box.adopt()
    box.write("scores/a.csv", [case(1), case(2, "2026-03-10 10:00")])
    box.write("scores/b.csv", [case(2, "2026-03-10 10:00"), case(1)])
    run_at(box, 3)
    killed = Command(box.root, "run", fate=partial(at_commit, 1, "00000004.json"))  # its Parquet files are written
    assert killed.wait() == -signal.SIGKILL, killed.output
    run_at(box, 11)
    assert box.rows(COUNTS) == [(2, 2, 0, 0, 0), (2, 0, 2, 0, 0)]
