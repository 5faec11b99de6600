import hashlib
import os

import pytest
from sandbox import Sandbox, case, outcome, review

COUNTS = "select file[7:], status, rows_read, stored, duplicates, quarantined from batches order by stored_at, file"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "runs" not in path.parts}


@pytest.mark.slow
def test_the_same_night_run_twice_changes_nothing(box):
    box.adopt()
    path = box.write("scores/a.csv", [case(1), case(2, confidence=0.5)])
    box.run("--as-of", "2026-03-03")
    lake, tables = contents(box.root / "lake"), box.tables()
    box.write("scores/renamed/copy.csv", path.read_bytes())

    assert box.run("--as-of", "2026-03-03")["status"] == "unchanged"
    path.unlink()
    assert box.run("--rebuild", "--as-of", "2026-03-03")["status"] == "published"
    assert (contents(box.root / "lake"), box.tables()) == (lake, tables)
    assert (
        hashlib.sha256((box.root / "inbox/scores/renamed/copy.csv").read_bytes())
        .hexdigest()
        .startswith(box.value("select batch from batches"))
    )


def test_every_row_is_stored_a_duplicate_or_quarantined(box):
    box.adopt()
    box.write("scores/a.csv", [case(1), case(1), case(2, device="fax"), case(2, device="other"), case("")])
    box.write("scores/b.csv", [case(1, confidence=0.9500000001), case(2, confidence=0.5), case(3)])
    box.write("reviews/a.csv", [review(1), review(1), review(1, "blurred"), review(1, reviewer="b"), review(2, "")])
    box.write("outcomes/a.csv", [outcome(1), outcome(1), outcome(1, "blurred"), outcome(1, source="other")])
    box.run()

    assert box.rows(COUNTS) == [
        ("scores/a.csv", "stored", 5, 2, 1, 2),
        ("scores/b.csv", "stored", 3, 1, 1, 1),
        ("reviews/a.csv", "stored", 4, 2, 1, 1),
        ("outcomes/a.csv", "stored", 4, 2, 1, 1),
    ]
    assert box.value("select sum(unanswered) from batches") == 1
    assert box.rows("select file[7:], line, reason, raw from quarantine where file like '%scores%' order by all") == [
        ("scores/a.csv", 5, "conflicting_duplicate", "2,2026-03-02 10:00,readable,0.95,other"),
        ("scores/a.csv", 6, "missing_id", ",2026-03-02 10:00,readable,0.95,"),
        ("scores/b.csv", 3, "conflicting_duplicate", "2,2026-03-02 10:00,readable,0.5"),
    ]
    assert box.row("select device, confidence from cases where case_id = '2'") == ("fax", 0.95)


@pytest.mark.slow
def test_a_log_exported_again_adds_its_new_rows_and_labels(box):
    box.adopt()
    path = box.write("scores/log.csv", [case(1, label=""), case(2, label="readable")])
    before = path.stat()
    box.run()
    box.write("scores/log.csv", [case(1, label="blurred"), case(2, label="cut_off"), case(3)])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    box.run()

    assert box.rows(COUNTS)[1] == ("scores/log.csv", "stored", 3, 1, 1, 1)
    assert box.rows("select true_class, label_source from cases order by case_id") == [
        ("blurred", "label"),
        ("readable", "label"),
        (None, None),
    ]


@pytest.mark.slow
def test_a_refused_file_stops_no_other_and_is_tried_again(box):
    box.adopt()
    box.write("scores/a.csv", [case(1, "03/04/2026")])
    box.write("scores/b.csv", [case(2)])
    box.write("scores/c.parquet", "not Parquet")
    box.write("scores/d.csv", "")

    result = box.command("run", exits=3)
    assert 'inbox/scores/a.csv was refused: "03/04/2026" on line 2 could be 3 April or March 4.' in result.stderr
    assert [row[1] for row in box.rows(COUNTS)] == ["stored", "refused", "refused", "refused"]
    assert len(box.json("status")["refused"]) == 3

    box.configure('[inputs.scores]\ndate_order = "dmy"')
    (box.root / "inbox/scores/c.parquet").unlink()
    (box.root / "inbox/scores/d.csv").unlink()
    box.run()
    assert [row[:2] for row in box.rows(COUNTS)] == [("scores/b.csv", "stored"), ("scores/a.csv", "stored")]


def test_a_file_is_refused_when_more_than_half_and_at_least_twenty_rows_fail(box):
    box.adopt()
    for name, bad, unscored, good in [("few", 19, 0, 0), ("half", 10, 10, 20), ("most", 9, 11, 19)]:
        rows = [case(f"{name}-bad-{n}", "never") for n in range(bad)]
        rows += [case(f"{name}-unscored-{n}", confidence="") for n in range(unscored)]
        box.write(f"scores/{name}.csv", rows + [case(f"{name}-{n}") for n in range(good)])

    (refusal,) = box.run(exits=3)["refused"]
    assert "most.csv was refused: 20 of its 39 rows" in refusal["message"]
    assert "missing_scores, first on line 11" in refusal["message"]
    assert box.value("select count(*) from cases") == 30


@pytest.mark.slow
def test_a_corrected_batch_replaces_a_retracted_one_in_either_order(tmp_path):
    wrong = [case(n, "2026-02-27 10:00", 0.6) for n in range(100)]
    corrected = [case(n, confidence=0.95 if n % 3 else 0.5) for n in range(60)]
    results = []
    for order in ("never came", "retracted first", "replaced first"):
        box = Sandbox(tmp_path / order)
        box.adopt()
        box.write("reviews/a.csv", [review(0), review(99)])
        if order != "never came":
            box.write("scores/wrong.csv", wrong)
            box.run()
        if order == "retracted first":
            box.retract("scores/wrong.csv")
        path = box.write("scores/corrected.csv", corrected)
        box.run()
        if order == "replaced first":
            assert box.value("select count(*) from quarantine") == 60
            path.unlink()
            box.retract("scores/wrong.csv")
            box.run()
        assert box.row("select cases, accepted from daily_coverage") == (60, 40)
        assert ("scores/corrected.csv", "stored", 60, 60, 0, 0) in box.rows(COUNTS)
        release = box.value("select any_value(release) from cases")
        tables = {name: rows for name, rows in box.tables().items() if name not in ("cases", "batches", "releases")}
        results.append(repr(tables).replace(release, "the release"))
    assert results[0] == results[1] == results[2]


def test_a_case_whose_values_did_not_change_keeps_its_decision(box):
    first = box.adopt(0.9)
    box.write("scores/a.csv", [case(1, confidence=0.92), case(2, confidence=0.92)])
    box.run()
    decided_at = box.value("select max(decided_at) from cases")
    box.retract("scores/a.csv")
    second = box.adopt(0.99)
    box.write("scores/b.csv", [case(1, confidence=0.92), case(2, confidence=0.93)])
    box.run()

    assert box.rows(f"select decision, release, decided_at = '{decided_at}' from cases order by case_id") == [
        ("accept", first, True),
        ("review", second, False),
    ]


def test_retracting_what_is_no_batch_says_how_to_find_one(box):
    assert "from batches" in box.command("retract", "inbox/scores/a.csv", exits=2).stderr
