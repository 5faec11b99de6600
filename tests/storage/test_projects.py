"""Files that are still being written, and project folders that are moved, restored or damaged."""

import shutil
from dataclasses import replace

import duckdb
import pytest
from sandbox import case

from reviewdesk import database
from reviewdesk.inbox import pipeline
from reviewdesk.inbox.partial_files import cut_short
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches, read_retracted


@pytest.mark.slow
def test_a_file_read_in_the_middle_of_a_row_gives_way_to_its_completed_self(box):
    box.adopt()
    whole = box.write("scores/a.csv", [case(1), case(2, confidence=0.85), case(3)]).read_bytes()
    path = box.write("scores/a.csv", whole[: whole.index(b"0.85") + 3])
    box.run()
    decided_at = box.value("select decided_at from cases where case_id = '1'")
    assert box.value("select confidence from cases where case_id = '2'") == 0.8

    path.write_bytes(whole)
    box.run()
    assert box.rows("select case_id, confidence from cases order by 1") == [("1", 0.95), ("2", 0.85), ("3", 0.95)]
    assert box.value("select decided_at from cases where case_id = '1'") == decided_at
    assert box.rows("select status, quarantined from batches order by stored_at") == [("retracted", 0), ("stored", 0)]

    lake = Lake(box.root / "lake")
    cut, completed = read_batches(lake)
    box.command("retract", completed.batch)
    assert read_retracted(lake) == {completed.batch}

    start = whole[: cut.size]
    for content, name, found in [
        (start + b"5", cut.file, [cut.batch]),
        (start + b"\r\n3,", cut.file, []),  # its last row was whole, with no line break
        (start.replace(b"0.95", b"0.96") + b"5", cut.file, []),  # another export
        (start[:-1], cut.file, []),
        (whole, "inbox/scores/other.csv", [cut.batch]),
    ]:
        path.write_bytes(content)
        assert cut_short(path, "scores", name, [cut]) == found

    path.write_bytes(whole)
    other = replace(completed, file="inbox/scores/other.csv")  # which shares its cases
    assert cut_short(path, "scores", cut.file, [cut, other]) == []
    assert cut_short(path, "scores", cut.file, [cut, replace(other, kind="reviews")]) == [cut.batch]


@pytest.mark.slow
def test_a_file_that_grows_while_it_is_read_waits_for_the_next_run(box, monkeypatch):
    box.adopt()
    box.write("scores/a.csv", [case(1)])
    decide = pipeline.decide
    with monkeypatch.context() as patch:
        grown = [case(1), case(2)]
        patch.setattr(pipeline, "decide", lambda *given: box.write("scores/a.csv", grown) and decide(*given))
        assert "changed while it was being read" in box.run(exits=3)["refused"][0]["message"]
    assert read_batches(Lake(box.root / "lake")) == []
    assert [batch["stored"] for batch in box.run()["batches"]] == [2]


def test_a_plain_client_reads_the_cases_of_a_moved_project_after_the_next_run(night, tmp_path):
    box = night.clean.copy(tmp_path / "it's [moved]")
    assert box.run(*night.AS_OF)["days_rebuilt"] == 0
    with duckdb.connect(box.root / "warehouse.duckdb", read_only=True) as db:
        assert db.execute("select count(*) from cases").fetchall() == [(40,)]
        assert {file.partition("/.reviewdesk")[0] for file in db.execute("select case_files()").fetchall()[0][0]} == {
            str(box.root).replace("[", "[[]")
        }


@pytest.mark.parametrize("derived", ["deleted", "damaged"])
def test_a_project_is_whole_again_without_its_derived_files(night, tmp_path, derived):
    box = night.copy(tmp_path / "project")
    if derived == "deleted":
        shutil.rmtree(box.root / ".reviewdesk")
    for path in [*box.root.glob(".reviewdesk/**/*.json"), *box.root.glob(".reviewdesk/index/*")]:
        path.write_bytes(b"\0\0")
    box.run(*night.AS_OF)
    assert box.lasting() == night.after
    assert (box.root / "warehouse.duckdb").readlink().parent.name == "2"  # an analyst may still hold number 1


def test_large_files_which_are_read_in_place_give_the_same_tables_as_small_ones(night, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "SMALL_FILE", 0)
    box = night.clean.copy(tmp_path / "project")
    box.run("--rebuild", *night.AS_OF)
    assert box.lasting() == night.after


def test_a_lake_that_is_not_there_does_not_empty_the_warehouse(night, tmp_path):
    box = night.copy(tmp_path / "project")
    shutil.rmtree(box.root / "lake")
    assert "holds no lake" in box.command("run", exits=1).stderr
    assert not (box.root / "lake").exists()
    assert box.lasting() == night.before


def test_a_rebuild_names_a_damaged_file_and_publishes_nothing(night, tmp_path):
    box = night.clean.copy(tmp_path / "project")
    (path,) = box.root.glob("lake/outcomes/*")
    path.write_bytes(path.read_bytes().replace(b"readable", b"readabel"))
    assert f"{path} is damaged. Restore it" in box.command("run", "--rebuild", exits=1).stderr
    assert box.lasting() == night.after
