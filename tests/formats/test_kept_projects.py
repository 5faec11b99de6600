"""Every later version must open the projects that earlier formats wrote. It may add tables and columns."""

import json
import tarfile
from pathlib import Path

import pytest
from keep_project import read_table
from sandbox import Sandbox, case

import reviewdesk
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_frozen
from reviewdesk.lake.store import FORMAT_VERSION

HERE = Path(__file__).parent


def unpacked(version, root):
    box = Sandbox(root)
    with tarfile.open(HERE / f"project-{version}.tar.xz") as archive:
        archive.extractall(root, filter="data")
    return box


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_project_gives_its_tables_and_its_decisions_and_can_go_on(version, tmp_path):
    box = unpacked(version, tmp_path)
    expected = json.loads((box.root / "expected.json").read_text())
    assert box.run("--as-of", expected["as_of"])["batches_stored"] == 0
    for name, rows in expected["tables"].items():
        assert read_table(box.root, name, ", ".join(f'"{column}"' for column in rows[0])) == rows, name
    # By hand: 0.9 accepts two photos and four of the first scores, and the next release, at 0.99, one of six.
    assert box.rows("select cases, accepted from daily_coverage order by day") == [(24, 6), (6, 1)]
    assert box.value("select arrived_at::varchar from cases where case_id = 'grey'") == "2026-03-03 02:00:00+01"
    assert len(read_frozen(Lake(box.root / "lake"))) == 1_500

    releases = box.json("release", "list")
    assert [(release["certified"], release["active"]) for release in releases] == [(False, True), (True, False)]
    box.command("release", "verify", releases[1]["release"])
    photos = [box.root / f"inbox/receipts/{name}.png" for name in ("black", "grey", "white")]
    decided = reviewdesk.load_release(releases[0]["folder"]).decide(photos)
    assert decided["decision"].to_pylist() == ["accept", "review", "accept"]

    box.write("scores/later.csv", [case("000", confidence=0.5, device="phone", country="de"), case("new")])
    (batch,) = box.run("--as-of", expected["as_of"])["batches"]
    assert (batch["stored"], batch["duplicates"]) == (1, 1)


@pytest.mark.parametrize("command", ["run", "status", "retract 000000", "release rollback", "release list"])
def test_a_newer_lake_is_refused_and_left_as_it_is(tmp_path, command):
    box = unpacked(1, tmp_path)
    (box.root / "lake/lake.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    before = sorted(box.root.glob("lake/**/*"))
    message = box.command(*command.split(), exits=1).stderr
    assert f"format version {FORMAT_VERSION + 1}, and this reviewdesk reads up to {FORMAT_VERSION}. Upgrade" in message
    assert sorted(box.root.glob("lake/**/*")) == before
