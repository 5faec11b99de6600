"""Erasure removes who, and keeps how many."""

import csv
import io
import json
import re

import duckdb
import numpy as np
import pytest
from labelled_cases import block
from markers import CUSTOMER, MARK, figures, holding, leased
from review_desk import Desk, hours_ago
from sandbox import case, outcome, review

from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_frozen
from reviewdesk.project import Project


def contents(box, folder):
    return {path: path.read_bytes() for path in (box.root / folder).rglob("*") if path.is_file()}


def test_the_marker_is_everywhere_before_and_nowhere_after(marked, erased):
    places = {re.sub(r"/[^/]*\d[^/]*", "", name) for name in holding(marked.root)}
    datasets = ("decisions", "reviews", "outcomes", "quarantine", "waiting", "populations", "rechecks", "ledgers/runs")
    datasets += ("ledgers/holds",)
    assert places >= {
        *(f"lake/{name}" for name in datasets),
        *(f".reviewdesk/{name}" for name in ("cases", "versions/warehouse.duckdb", "versions/twin.duckdb")),
        *("desk/desk.sqlite", "desk/reviews", "releases/release.json", "reports", "reports/index.html"),
    }
    assert holding(erased[0].root) == []


def test_the_index_forgets_the_ids_hashes(marked, erased):
    ((hashed,),) = duckdb.execute("select hash(?)", [f"{MARK}-wrong"]).fetchall()
    for box, is_there in [(marked, True), (erased[0], False)]:
        assert any(hashed in np.load(path)[0] for path in box.root.glob(".reviewdesk/index/*.npy")) == is_there


def test_no_figure_changes(marked, erased):
    assert figures(erased[0]) == figures(marked)
    counts = "select file, rows_read, stored, duplicates, quarantined, waiting from batches order by all"
    assert erased[0].rows(counts) == marked.rows(counts)


def test_a_case_keeps_its_facts_under_a_random_id_and_its_receipts_captures_stay_together(erased):
    box, _ = erased
    captures = box.rows("select case_id, receipt_id, customer, image is null from cases where is_error and audited")
    assert sorted(row[2:] for row in captures if row[0] != "sibling") == [(None, True)] * 2
    assert [row[2:] for row in captures if row[0] == "sibling"] == [("other", False)]
    (receipt,) = {row[1] for row in captures}
    assert re.fullmatch("erased-[0-9a-f]{32}", receipt)
    assert box.rows("select result from cases where result is not null order by 1") == [("(erased)",), ("paid",)]
    assert box.value("select count(*) from quarantine where raw like 'kept-bad,%'") == 2


def test_it_says_what_went_and_which_of_the_users_files_still_hold_it(erased):
    box, result = erased
    assert (result["status"], result["cases"], result["labelled_cases"]) == ("erased", 14, 1)
    assert (result["other_captures"], result["holds"], result["unmatched"]) == (1, [1], [])
    inputs = ["outcomes/a.csv", "reviews/a.csv", "scores/log.csv", "scores/withdrawn.csv"]
    assert result["files"] == [*(f"inbox/{name}" for name in inputs), "labelled.csv"]
    assert f"photos/{MARK}-wrong photo.png" in result["images"]
    (record,) = Lake(box.root / "lake").records("erasures")
    assert (record["cases"], record["reason"]) == (14, "request")
    assert record["at"] > hours_ago(0).isoformat()


def test_without_yes_nothing_changes(marked, tmp_path):
    box = marked.copy(tmp_path / "project")
    before = [contents(box, folder) for folder in ("lake", "releases", "reports", "inbox")]
    output = box.command("erase", "--where", f"customer = '{CUSTOMER}' -- one customer").stdout
    assert "Would erase 10 cases." in output  # 8 in `cases`, one retracted and one waiting
    assert f"Received: {box.value('select min(day) from cases')} to " in output
    assert "backups, exports and old versions in a bucket" in output
    assert [contents(box, folder) for folder in ("lake", "releases", "reports", "inbox")] == before
    for condition in ("no_such_column = 1", "", "true); copy cases to 'x.csv'; select (1"):
        box.command("erase", "--where", condition, "--yes", exits=2)
    assert "either --cases" in box.command("erase", "--yes", exits=2).stderr
    assert contents(box, "lake") == before[0]


def test_erased_cases_leave_the_worklist_and_releases_still_verify(marked, erased):
    def listed(box, *options):
        sheet = box.command("worklist", "--format", "csv", *options).stdout
        return {row["case_id"] for row in csv.DictReader(io.StringIO(sheet))}

    for options in [(), ("--adjudicate",)]:
        before = listed(marked, *options)
        assert listed(erased[0], *options) == {name for name in before if MARK not in name} != before
    erased[0].command("release", "verify", erased[0].json("status")["active_release"])


def test_an_altered_release_is_still_refused_after_an_erasure(erased, tmp_path):
    box = erased[0].copy(tmp_path / "project")
    (path,) = box.root.glob("releases/*/release.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 0.1}))
    assert "was changed" in box.command("release", "verify", path.parent.name, exits=3).stderr


def test_no_later_file_brings_a_case_back_and_a_rebuild_gives_the_same_tables(erased, tmp_path):
    box = erased[0].copy(tmp_path / "project")
    cases = box.value("select count(*) from cases")
    with (box.root / "inbox/scores/log.csv").open("a") as log:
        log.write(f"{MARK}-open,short row\n")
    box.write("scores/new.csv", [case("new-capture", hours_ago(3), receipt_id=f"{MARK}-receipt")])
    box.write("scores/bad.csv", [case("bad-again", "never", customer=CUSTOMER), case("new-good", hours_ago(3))])
    box.write("reviews/late.csv", [review(f"{MARK}-open", finished_at=hours_ago(1))])
    box.write("outcomes/late.csv", [outcome(f"{MARK}-wrong", "no class", observed_at=hours_ago(1), result=MARK)])
    box.run()
    assert holding(box.root) == []
    assert box.value("select count(*) from cases") == cases + 2
    assert box.value("select count(distinct receipt_id) from cases where case_id in ('sibling', 'new-capture')") == 1
    assert box.rows("""
        select file, rows_read, duplicates, erased, quarantined from batches
        where run = (select max(run) from runs) and file like 'inbox/%' and stored = 0 order by file
    """) == [
        ("inbox/outcomes/late.csv", 1, 1, 1, 0),
        ("inbox/reviews/late.csv", 1, 1, 1, 0),
        ("inbox/scores/log.csv", 20, 18, 11, 2),
    ]
    # One answer was in the lake, and one only on the review page.
    assert box.value("select count(*) from cases where true_class = 'cut_off'") == 2
    tables = box.tables()
    box.run("--rebuild")
    assert box.tables() == tables
    again = box.json("erase", "--cases", box.root / "ids.txt")
    assert (again["status"], again["already_erased"], again["unmatched"]) == ("unchanged", 14, [])


def test_an_erased_receipt_never_changes_population(erased, tmp_path):
    box = erased[0].copy(tmp_path / "project")
    assert box.json("split", box.root / "labelled.csv")["stored"] == 0
    (row,) = block(1, 0.7, populations=["test"], receipt_id=f"{MARK}-labelled-receipt")
    assert "is frozen in threshold" in box.command("split", box.write("../labelled.csv", [row]), exits=3).stderr
    box.command("split", box.write("../labelled.csv", [row | {"population": ""}]))
    assert read_frozen(Lake(box.root / "lake")).to_pylist()[-1]["population"] == "threshold"
    assert holding(box.root / "lake") == []


def test_a_running_review_page_drops_the_cases_and_a_command_under_way_stores_nothing(marked, tmp_path):
    box = marked.copy(tmp_path / "project")
    under_way = Project(box.root)
    with Desk(box) as desk:
        kim = desk.reviewer("kim")
        kim.post("resume")
        box.command("erase", "--cases", box.root / "ids.txt", "--yes")
        offered = []
        kim.post("skip", ticket=kim.ticket)  # before the server has seen the new warehouse
        assert holding(box.root / "desk") == []
        while kim.post("resume") and kim.state["current"]:
            offered.append(leased(desk, kim))
            kim.post("skip", ticket=kim.ticket)
        assert offered
        assert not [name for name in offered if name.startswith("erased-")]
        assert holding(box.root / "desk") == []
    with pytest.raises(ReviewdeskError, match="erased while this command ran"):
        under_way.refuse_if_erased_meanwhile()
