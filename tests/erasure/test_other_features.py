"""Erasure in projects with holds, with a model and photos, and of format 1."""

import hashlib
import re
import tarfile
from datetime import date
from pathlib import Path

import pytest
import stripes
from labelled_cases import build
from markers import MARK, figures, holding
from review_desk import accepted, hours_ago
from sandbox import WEEKDAY_SHIFT, Sandbox, review

from reviewdesk.erasure import prefect_logs
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_frozen
from reviewdesk.project import Project


def erase(box, *ids):
    return box.json("erase", "--cases", box.write("../ids.txt", "\n".join(ids)), "--yes")


@pytest.mark.slow
def test_held_and_recalled_cases_count_as_they_did_and_no_later_hold_recalls_an_erased_one(box):
    def cases(prefix, hours):
        return [accepted(f"{prefix}-{name}-{n}", hours, customer=name) for name in (MARK, "other") for n in (1, 2)]

    box.configure(f'slices = ["customer"]\n{WEEKDAY_SHIFT}').adopt()
    box.write("scores/a.csv", cases("recalled", 30))
    box.run()
    box.command("hold", "add", "--slice", f"customer={MARK}", "--recall-since", date(2026, 1, 1))
    box.write("scores/b.csv", cases("held", 5))
    box.write("reviews/a.csv", [review(f"recalled-{name}-1", finished_at=hours_ago(1)) for name in (MARK, "other")])
    box.run()
    before = figures(box)
    assert box.row("select sum(withheld), sum(recalled) from daily_devices") == (2, 2)

    assert box.json("erase", "--where", "true", "--yes")["holds"] == [1]
    assert (figures(box), holding(box.root)) == (before, [])
    box.command("hold", "add", "--device", "unknown", "--recall-since", date(2026, 1, 1))
    box.run("--rebuild")
    assert box.row("select sum(withheld), sum(recalled) from daily_devices") == (2, 2)


@pytest.mark.slow
def test_photos_their_hashes_and_their_tests_go_and_the_model_can_still_be_built_on(box):
    (folder := box.root / "photos").mkdir()
    rows = [
        stripes.page(
            folder, f"{MARK if number < 2 else 'kept'}-{population}-{number}", number % 2, population=population
        )
        for population in ("calibration", "threshold", "test")
        for number in range(8)
    ]
    for row in rows:  # so that no two files are equal
        with (folder / row["image"]).open("ab") as file:
            file.write(row["case_id"].encode())
    rows[0]["label"] = "smeared"  # a confident mistake, which the release's page shows
    rows = [row | {"image": f"photos/{row['image']}"} for row in rows]
    stripes.freeze(box, rows)
    box.configure(f"policy.max_risk = 0.5\n{stripes.SETTINGS}\n{WEEKDAY_SHIFT}", stripes.CLASSES, "confirm = false")
    stripes.adopt(box, stripes.ReadsSmear())
    options = ("--model", box.root / "model.pt2", "--empirical")
    release = build(box, *options, cases_per_day=10)["release"]
    receipts = [{"case_id": row["case_id"], "image": f"../../{row['image']}"} for row in rows[1:4]]
    receipts.append({"case_id": f"{MARK}-late", "image": f"{MARK}-late.png"})
    box.write("receipts/a.csv", [row | {"received_at": hours_ago(30)} for row in receipts])
    box.write("reviews/a.csv", [review(rows[1]["case_id"], "clean", finished_at=hours_ago(2))])
    assert box.run()["waiting"] == 1
    box.command("explain", "--budget", 3000)

    marked = [row for row in rows if MARK in row["case_id"]]
    hashes = [hashlib.sha256((box.root / row["image"]).read_bytes()).hexdigest() for row in marked]
    places = {re.match(r"[^/]*/?[a-z]*", name)[0] for name in holding(box.root, MARK, *hashes)}
    assert places >= {"lake/explanations", "lake/waiting", "reports/explain", "reports/release", "reports/morning"}
    (page,) = box.root.glob("reports/release-*.html")
    assert "data:image/jpeg" in page.read_text()
    assert list(box.root.glob("reports/photos/*"))

    result = erase(box, *(row["case_id"] for row in marked), f"{MARK}-late")
    assert result["images"] == sorted(row["image"] for row in marked)
    assert holding(box.root, MARK, *hashes) == []
    assert "data:image/jpeg" not in page.read_text()
    assert not list(box.root.glob("reports/photos/*"))
    box.command("release", "verify", release)
    assert box.run()["waiting"] == 0
    assert box.rows("select rows_read, stored, erased from batches where kind = 'receipts'") == [(4, 3, 1)]
    assert build(box, *options, cases_per_day=10)["populations"]["test"]["cases"] == 6

    # A copy of an erased photo joins that photo's population.
    copy = marked[-1] | {"case_id": "copy", "receipt_id": "copy", "population": ""}
    box.command("split", box.write("../labelled.csv", [copy]), "--shares", "0,1,0,0")
    assert read_frozen(Lake(box.root / "lake")).to_pylist()[-1]["population"] == "test"


@pytest.mark.slow
def test_a_project_of_format_1_loses_its_rows_whole_text_too_and_its_releases_verify(tmp_path):
    box = Sandbox(tmp_path)
    with tarfile.open(Path(__file__).parents[1] / "formats/project-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert box.json("erase", "--cases", box.write("../ids.txt", "001"))["status"] == "planned"
    assert '"format_version": 1' in (tmp_path / "lake/lake.json").read_text()
    box.run()
    before, texts = figures(box), ("001,2026-03-02 10:00", "bad,never", "c1200", "grey.png")
    places = {name.rpartition("/")[0] for name in holding(tmp_path, *texts)}
    assert places >= {"lake/decisions", "lake/quarantine", "lake/populations", "releases/20270102-d700187b"}

    (tmp_path / "expected.json").unlink()
    assert erase(box, "001", "020", "bad", "c1200", "grey", "unknown", "absent")["unmatched"] == ["absent"]
    assert (figures(box), holding(tmp_path, *texts)) == (before, [])
    for release in box.json("release", "list"):
        box.command("release", "verify", release["release"])
    box.run()
    tables = box.tables()
    box.run("--rebuild")
    assert box.tables() == tables


@pytest.mark.slow
def test_prefects_own_tables_lose_the_messages_that_quote_a_case(box):
    from prefect.server.database.orm_models import Base
    from sqlalchemy import create_engine
    from sqlalchemy.schema import CreateTable

    (folder := box.root / ".reviewdesk/prefect").mkdir(parents=True)
    engine = create_engine(f"sqlite:///{folder}/prefect.db")
    with engine.begin() as db:
        for table in Base.metadata.tables.values():
            db.execute(CreateTable(table))
        for message in (f"The first is {MARK}.png.", "Reading a.csv"):
            db.exec_driver_sql("insert into log (name, level, message, timestamp) values ('', 30, ?, '')", (message,))
    engine.dispose()
    project = Project(box.root)
    prefect_logs.remove_texts(project, {text for text in prefect_logs.read_texts(project) if MARK in text})
    assert (holding(box.root), prefect_logs.read_texts(project)) == ([], {"Reading a.csv"})


@pytest.mark.slow
def test_only_what_was_asked_for_goes_and_repeating_the_command_reaches_a_place_that_failed(box):
    settings = """
        lake = ".reviewdesk/lake"
        publish = "shared"
        slices = ["customer"]
        device_aliases = { new = ["old"] }
    """
    box.configure(settings).adopt()
    box.write("scores/a.csv", [accepted(7, 30, customer=MARK, device="other"), accepted(8, 30, device="old")])
    box.write("scores/waiting.csv", [accepted(9, -100, device="old")])
    box.run()
    box.command("hold", "add", "--device", "new", "--note", "Wait 7 days.")
    mine = [".reviewdesk/notes.txt", "reports/photos/team.jpg", "reports/notes.html"]
    for name in mine:
        box.write(f"../{name}", b"<figure><figcaption><b>Zo\xeb</b><br></figure>")
    box.write("../reports/.morning-2026-03-02.html.tmp", f"A killed run left {MARK} here.")

    words = ("erase", "--where", "device != 'new'", "--yes")
    (blocked := box.root / "shared/.warehouse.duckdb.tmp").mkdir()
    assert box.json(*words, exits=1)["cases"] == 1
    assert holding(box.root / "shared")
    blocked.rmdir()
    assert box.json(*words)["status"] == "unchanged"
    assert holding(box.root) == []
    assert [name for name in mine if (box.root / name).exists()] == mine
    assert box.value("select note from holds") == "Wait 7 days."
