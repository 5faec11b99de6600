"""Every file under an input folder is stored, refused, or counted as ignored."""

import hashlib
import io
import json
import os
import uuid
from collections import Counter
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image
from sandbox import case, outcome, review

from reviewdesk.inbox.batch_ids import unstored
from reviewdesk.inbox.discovery import find_files
from reviewdesk.inbox.intake import new_files
from reviewdesk.inbox.partial_files import cut_short
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches
from reviewdesk.project import Project

IGNORED = {
    "hidden": [".a.csv", ".git/objects/a", ".part-0.csv.crc", "__MACOSX/a.csv", "Thumbs.db"],
    "temporary": ["~$a.xlsx", "a.csv.tmp", "a.csv.part", "a.csv._COPYING_", "_temporary/0/part-0.csv"],
    "marker": ["_SUCCESS", "_committed_12", "a.csv.metadata", "a.csv.md5", f"{uuid.UUID(int=1)}-manifest.csv"],
    "image": ["a.JPG", "photos/b.heic"],
}


@pytest.mark.slow
def test_every_file_is_stored_refused_or_counted_with_the_reason_to_ignore_it(box):
    box.adopt()
    for name in (name for names in IGNORED.values() for name in names):
        box.write(f"scores/{name}", [case(name)])
    Image.new("L", (2, 2)).save(image := io.BytesIO(), "PNG")
    box.write("scores/photos/unnamed", image.getvalue())
    tables = ["_a.csv", "a.csv.1", "a.txt", "manifest.csv", "no suffix"]
    for name in tables:
        box.write(f"scores/{name}", [case(name)])
    box.write("scores/notes.md", "Ask Kim")
    box.write("scores/part-00000.json", "")
    box.write("reviews/quiet.json", "[]")

    summary = box.run(exits=3)
    counts = Counter({reason: len(names) for reason, names in IGNORED.items()}) + Counter(image=1)
    assert {each["reason"]: each["files"] for each in summary["ignored"]} == counts
    assert [each["file"] for each in summary["refused"]] == ["inbox/scores/notes.md"]
    assert [batch["rows_read"] for batch in summary["batches"]] == [1] * 5 + [0, 0]
    assert box.rows("select case_id from cases order by 1") == [(name,) for name in tables]
    assert box.json("status")["ignored"] == summary["ignored"]
    assert "3 image (such as inbox/scores/a.JPG), 5 marker" in box.command("status").stdout


def test_an_image_is_counted_without_being_opened_or_examined(box, monkeypatch):
    for number in range(50):
        box.write(f"receipts/photos/{number}.jpg", "")
    project, touched, stat = Project(box.root), [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **options: touched.append(str(path)) or stat(path, **options))
    files, (ignored,) = find_files(project)
    assert (files, ignored["files"]) == ([], 50)
    assert not [path for path in touched if "jpg" in path]


def test_partition_folders_count_for_every_format_and_are_part_of_a_batchs_identity(box):
    box.configure('[policy]\nalways_review = ["fax"]').adopt()
    box.write("scores/device=fax/day=2/a.csv", [case("csv", device="kiosk")])
    box.write("scores/device=fax/a.json", json.dumps(case("json")))
    box.write("scores/device=fax/a.parquet", pd.DataFrame([case("parquet")]).to_parquet())
    box.write("scores/device=phone%20a%2Fb/a.csv", [case("quoted")])
    box.write("scores/device=__HIVE_DEFAULT_PARTITION__/a.csv", [case("unset")])
    answer = [{name: value for name, value in review("csv").items() if name != "reviewer"}]
    for folder in ("reviewer=kim", "reviewer=lee", "copies/reviewer=lee"):
        box.write(f"reviews/{folder}/a.csv", answer)
    box.run()
    assert box.rows("select case_id, device, decision from cases order by 1") == [
        *((name, "fax", "review") for name in ("csv", "json", "parquet")),
        ("quoted", "phone a/b", "accept"),
        ("unset", "unknown", "accept"),
    ]
    assert box.rows("select stored from batches where kind = 'reviews'") == [(1,), (1,)]
    assert {"kim", "lee"} <= {name for (name,) in box.rows("select reviewer from reviewer_quality")}
    assert new_files(Project(box.root)).files == []


def test_a_partitioned_file_of_a_version_1_lake_is_not_read_again(box):
    for name in ("kim", "lee"):
        box.write(f"reviews/reviewer={name}/a.parquet", "the same bytes")
    kim, lee = files = find_files(project := Project(box.root)).files
    old = Batch(kim.digest, 1, "reviews", "inbox/reviews/reviewer=kim/a.parquet", "", 1, 0, 0, 0, [], [], 14, [])
    (lake := Lake(project.lake)).append("batches", {key: value for key, value in vars(old).items() if key != "digest"})
    (new,) = unstored(project, files, read_batches(lake))
    assert (new.path, new.batch != old.batch) == (lee.path, True)


def test_one_export_in_two_inputs_is_two_batches(box):
    for kind in ("scores", "outcomes"):
        box.write(f"{kind}/a.csv", [case(1) | outcome(1)])
    assert len({file.batch for file in new_files(Project(box.root)).files}) == 2


@pytest.mark.slow
def test_a_roster_that_changes_back_counts_as_its_latest_content(box):
    box.adopt()
    box.write("scores/a.csv", [case(1)])
    found = []
    for reviewers in (2, 9, 2):
        box.write(
            "roster/a.csv", [{"starts_at": "2026-03-02 09:00", "ends_at": "2026-03-02 17:00", "reviewers": reviewers}]
        )
        box.run("--as-of", "2026-03-03")
        found.append(box.value("select max(capacity) / 30 from hourly_queue"))
    assert found == [2, 9, 2]
    assert new_files(Project(box.root)).files == []


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/00001-ab.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_lakehouse_table_is_refused_whole_even_through_its_data_folder(box, log, name):
    for file in (f"t/{log}", "t/data/day=1/removed.csv", "t/data/day=1/current.csv", "t2/a.csv"):
        box.write(f"outcomes/{file}", [outcome(file)])
    table, other = find_files(Project(box.root)).files
    assert (table.path.name, other.path.name, other.problem) == ("t", "a.csv", None)
    assert f"a table in {name} format" in table.problem
    for path in ("t", "t/data/day=1"):
        (refused,) = find_files(Project(box.configure(f'[inputs.outcomes]\npath = "inbox/outcomes/{path}"').root)).files
        assert refused.problem == table.problem


def test_a_file_replaces_no_batch_of_another_partition(tmp_path):
    start = b"starts_at,ends_at,reviewers\n2026-03-02 09:00,2026-03-02 17:00,2"
    (path := tmp_path / "a.csv").write_bytes(start + b"0")
    fields = {"kind": "roster", "part": 0, "size": len(start), "digest": hashlib.sha256(start).hexdigest()[:16]}
    batches = [SimpleNamespace(batch="first", file="team=a/a.csv", **fields)]
    assert cut_short(path, "roster", "team=a/b.csv", batches) == ["first"]
    assert cut_short(path, "roster", "team=b/a.csv", batches) == []
