"""Input that comes again: it is not stored twice, it fills and corrects, and any version of it can be retracted."""

import shutil
from datetime import datetime, timedelta

import pyarrow.parquet as pq
import pytest
from sandbox import Sandbox, case, outcome, review

COUNTS = "select rows_read, stored, duplicates, quarantined from batches where status = 'stored' order by stored_at"
AS_OF = ("--as-of", "2026-03-09")


def lake_rows(box, dataset):
    return [pq.read_metadata(path).num_rows for path in sorted(box.root.glob(f"lake/{dataset}/*"), key=written)]


def written(path):
    return path.stat().st_mtime_ns


def log(days):
    """Ten cases a day. Case 3 comes twice, once with other scores."""
    start = datetime.fromisoformat("2026-03-02 10:00")
    rows = [case(n, start + timedelta(days=n // 10), 0.8 + n % 10 / 50) for n in range(10 * days)]
    return [*rows[:5], case(3, confidence=0.1), *rows[5:]]


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A log that was read on three nights, and is gone."""
    box = Sandbox(tmp_path_factory.mktemp("grown"))
    box.adopt()
    for days in (1, 2, 3):
        path = box.write("scores/log.csv", log(days))
        box.run(*AS_OF)
    path.unlink()
    return box


@pytest.mark.slow
def test_a_growing_log_stores_and_rebuilds_only_its_new_rows(grown):
    assert grown.rows(COUNTS) == [(11, 10, 0, 1), (21, 10, 10, 1), (31, 10, 20, 1)]
    assert grown.rows("select distinct line, raw from quarantine") == [(7, "3,2026-03-02 10:00,readable,0.1")]
    # The first row of case 3 is stored once more with its text, since a retraction could make it the conflict.
    assert lake_rows(grown, "decisions") == [11, 11, 10]
    assert grown.rows("select days_rebuilt from runs order by run") == [(1,), (2,), (1,)]


@pytest.mark.parametrize("retracted", [0, 1, 2])
@pytest.mark.slow
def test_retracting_any_version_of_a_growing_log_gives_the_tables_without_it(grown, tmp_path, retracted):
    box, other = grown.copy(tmp_path / "retracted"), Sandbox(tmp_path / "never came")
    batches = box.rows("select batch from batches order by stored_at")
    decided = set(box.rows("select case_id, decided_at from cases"))
    box.command("retract", batches[retracted][0])
    box.run(*AS_OF)
    shutil.copytree(box.root / "releases", other.root / "releases")
    other.command("release", "promote", box.value("select release from releases"))
    for version in {0, 1, 2} - {retracted}:
        other.write(f"scores/{version}.csv", log(version + 1))
    other.run(*AS_OF)

    for query in (
        "select * exclude (decided_at) from cases order by case_id",
        "select * exclude (file) from quarantine order by all",
        "from daily_coverage order by day",
        COUNTS,
    ):
        assert box.rows(query) == other.rows(query), query
    assert set(box.rows("select case_id, decided_at from cases")) <= decided

    if retracted == 0:  # the rows that the second version inherited are not rebuilt again
        box.write("scores/log.csv", log(4))
        assert box.run(*AS_OF)["days_rebuilt"] == 1


@pytest.mark.slow
def test_a_repeat_fills_what_was_empty_and_changes_no_decision(box):
    box.configure('slices = ["country"]').adopt(0.9, "--revision", "7")
    box.write("scores/a.csv", [case(n, country="") for n in range(3)])
    box.write("reviews/a.csv", [review(0)])
    box.write("outcomes/a.csv", [outcome(1, "", result="paid")])
    box.run()
    decided = box.rows("select decision, release, decided_at from cases")

    box.configure('slices = ["country", "shop"]').adopt(0.99, "--revision", "7")
    more = {"receipt_id": "r", "label": "blurred", "country": "de", "shop": "s", "device": "fax", "urgent": "yes"}
    box.write("scores/b.csv", [case(0, **more, image="0.jpg", model_revision=7, decision="accept"), case(1), case(2)])
    box.write("scores/c.csv", [case(0), case(0, receipt_id="other"), case(0, shop="t"), case(2, decision="review")])
    box.write("reviews/b.csv", [review(0, started_at="2026-03-03 09:58")])
    box.write("outcomes/b.csv", [outcome(1, "cut_off"), outcome(1, "blurred")])
    box.run()

    assert box.rows(COUNTS)[3:] == [(3, 0, 3, 0), (4, 0, 1, 3), (1, 0, 1, 0), (2, 0, 1, 1)]
    assert box.row(
        "select receipt_id, logged_label, country, shop, device, urgent, image, "
        "epoch(reviews[1].finished_at - reviews[1].started_at) from cases where case_id = '0'"
    ) == ("r", "blurred", "de", "s", "fax", True, "inbox/scores/0.jpg", 120)
    assert box.row("select true_class, result from cases where case_id = '1'") == ("cut_off", "paid")
    assert box.rows("select decision, release, decided_at from cases") == decided

    box.retract("scores/b.csv")
    box.run()
    assert box.row("select receipt_id, country, shop from cases where case_id = '0'") == ("other", None, "t")


def test_another_folder_or_fewer_digits_make_no_conflict_and_another_image_or_hour_does(box):
    box.adopt()
    box.write("scores/monday/a.csv", [case(1, "2026-03-02 10:00:59.678901", image="photos/1.jpg")])
    times = ["10:00:59.679", "10:00:59.678", "10:00:59", "10:01:00", "10:00", "10:00:58", "11:00:59.678901"]
    rows = [case(1, f"2026-03-02 {time}", image="photos/1.jpg") for time in times]
    box.write("scores/tuesday/a.csv", [*rows, rows[0] | {"image": "photos/2.jpg"}])
    box.run()
    assert box.rows("select line from quarantine order by line") == [(7,), (8,), (9,)]
    assert box.value("select image from cases") == "inbox/scores/monday/photos/1.jpg"


@pytest.mark.slow
def test_growing_logs_repeat_their_old_rows_after_a_change_of_timezone(box):
    def grow(rows):
        times = [
            "2026-03-02 10:00",
            "2026-03-08 02:30",
            "2026-03-08 12:00",
            "2026-03-08 13:00",
        ]  # New York has no 02:30
        box.write("scores/log.csv", [case(n, times[n]) for n in range(rows)])
        box.write("reviews/log.csv", [review(n, finished_at=times[n]) for n in range(rows)])
        box.write("outcomes/log.csv", [outcome(n, observed_at=times[n]) for n in range(rows)])
        box.run()

    box.adopt()
    grow(2)
    box.configure('timezone = "America/New_York"\n[inputs.reviews]\ntimezone = "Asia/Tokyo"')
    grow(3)
    grow(4)
    assert box.rows(COUNTS) == [(2, 2, 0, 0)] * 3 + [(3, 1, 2, 0)] * 3 + [(4, 1, 3, 0)] * 3
    assert lake_rows(box, "decisions") == lake_rows(box, "reviews") == [2, 3, 1]
    hour = "select hour(timezone('UTC', received_at)), len(reviews) from cases where case_id = '0'"
    assert box.row(hour) == (10, 1)

    box.command("retract", box.value("select arg_min(batch, stored_at) from batches"))
    box.run()
    assert box.row(hour) == (15, 1)


@pytest.mark.slow
def test_the_exports_of_the_sample_are_duplicates_and_give_their_labels(shared, tmp_path):
    box = Sandbox(tmp_path)
    shutil.copytree(shared / "samples/exported_again", tmp_path, dirs_exist_ok=True)
    box.adopt()
    shutil.copytree(tmp_path / "later", tmp_path / "inbox/scores/zz-later")
    box.run()
    assert box.rows("select sum(duplicates), sum(quarantined) from batches") == [(30, 0)]
    assert box.value("select count(true_class) from cases") == 30


@pytest.mark.slow
def test_a_corrected_review_replaces_its_earlier_row_until_its_batch_is_retracted(box):
    def save(label, finished_at, *others):
        box.write("reviews/kim.csv", [review(1, label, finished_at=f"2026-03-03 {finished_at}"), *others])
        box.run()
        return box.row("select true_class, len(reviews) from cases")

    box.adopt()
    box.write("scores/a.csv", [case(1)])
    assert save("readable", "10:00:37") == ("readable", 1)
    assert save("blurred", "10:00:37") == ("blurred", 1)
    assert save("readable", "10:00:37", review(2)) == ("readable", 1)
    assert save("cut_off", "10:00", review(2)) == ("cut_off", 1)  # a spreadsheet has dropped the seconds
    assert box.rows("from quarantine") == []

    for (batch,) in box.rows("select batch from batches order by stored_at desc limit 2"):
        box.command("retract", batch)
    box.run()
    assert box.value("select true_class from cases") == "blurred"


@pytest.mark.parametrize(
    ("started_at", "finished_at", "minutes"),
    [
        ("01:59", "01:01", 2),
        ("00:59", "01:01", 2),
        ("01:58", "02:01", 3),
        ("01:10", "01:15", 5),
        ("00:59+01:00", "01:01+00:00", 62),
        ("01:59+00:00", "01:01+00:00", "ends_before_start"),
        ("03:59", "03:01", "ends_before_start"),
    ],
)
def test_a_review_as_the_clocks_go_back_takes_the_shortest_time_that_fits(box, read, started_at, finished_at, minutes):
    box.configure('timezone = "Europe/London"')
    row = review(1, started_at=f"2025-10-26 {started_at}", finished_at=f"2025-10-26 {finished_at}")
    ((reason, taken),) = read("reviews/a.csv", [row], "fault.reason, (epoch(finished_at) - epoch(started_at)) / 60")
    assert (reason or taken) == minutes


def test_a_slow_upload_gives_way_to_the_finished_file_whatever_that_is_called(box):
    box.adopt()
    path = box.write("scores/upload-8f3.csv", [case(1), case(2, confidence=0.97), case(3)])
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b"0.97") + 2])
    box.run()
    assert box.value("select confidence from cases where case_id = '2'") == 0

    path.unlink()
    box.write("scores/march/monday.csv", whole)
    box.run()
    assert box.rows("select confidence, decision from cases order by case_id")[1] == (0.97, "accept")
    assert box.rows(COUNTS) == [(3, 3, 0, 0)]


def test_a_shift_that_ends_a_year_late_is_quarantined_and_adds_no_capacity(box):
    ends = {"2026-03-02": "2026-03-02", "2026-03-03": "2027-03-03"}
    shifts = [{"starts_at": f"{day} 09:00", "ends_at": f"{end} 17:00", "reviewers": 1} for day, end in ends.items()]
    box.configure("[desk]\ncases_per_reviewer_hour = 10").adopt()
    box.write("roster/a.csv", shifts)
    box.write("scores/a.csv", [case(1, confidence=0.5)])
    box.run(*AS_OF)
    assert box.rows("select line, reason from quarantine") == [(3, "shift_too_long")]
    assert box.value("select sum(capacity) from hourly_queue") == 80


def test_batches_of_format_1_keep_their_results_until_a_file_is_saved_again(box, monkeypatch):
    def send(name, *more):
        box.write(f"scores/{name}.csv", [case(1, receipt_id="r", label="cut_off"), *(case(n) for n in more)])
        box.write(f"reviews/{name}.csv", [review(1, "blurred"), *(review(n) for n in more)])
        box.run()
        return box.row("select receipt_id, logged_label, review_class from cases where case_id = '1'")

    box.adopt()
    with monkeypatch.context() as patch:
        patch.setattr("reviewdesk.inbox.pipeline.FORMAT_VERSION", 1)
        box.write("scores/a.csv", [case(1)])
        box.write("reviews/a.csv", [review(1)])
        assert send("b") == (None, None, "readable")
    assert send("c", 2) == ("r", "cut_off", "blurred")
    assert box.rows("select file[7:], raw from quarantine order by 1") == [
        ("reviews/b.csv", "(not kept)"),
        ("scores/b.csv", "(not kept)"),
    ]
