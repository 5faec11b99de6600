"""Every later version must open the projects that earlier formats wrote, with the same facts. Estimates may change."""

import json
import re
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest
from keep_project import read_table
from sandbox import Sandbox, case

import reviewdesk
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_frozen
from reviewdesk.lake.store import FORMAT_VERSION

HERE = Path(__file__).parent
VERSIONS = sorted(int(path.name.removeprefix("project-").split(".")[0]) for path in HERE.glob("project-*.tar.xz"))
FACTS = {
    "cases": """
        case_id, receipt_id, received_at, day, device, country, urgent, image, batch, release, decided_at, arrived_at,
        logits, predicted_class, confidence, selection_score, decision, reason, audited, audit_probability,
        second_review, show_prediction, reviews, review_class, outcome_class, logged_label, true_class, label_source
    """,
    "batches": "batch, kind, file, status, rows_read, stored, duplicates, quarantined, unanswered, stored_at",
    "quarantine": "batch, file, line, reason, column_name",
    "unmatched_labels": "batch, line, kind, case_id, label, given_at",
    "releases": "event, happened_at, action, release, active, certified, threshold, temperature, test_risk",
    "daily_coverage": "day, cases, accepted, referred, fallbacks",
}


def unpacked(version, root):
    box = Sandbox(root)
    with tarfile.open(HERE / f"project-{version}.tar.xz") as archive:
        archive.extractall(root, filter="data")
    return box


@pytest.mark.parametrize("version", VERSIONS)
def test_a_kept_project_gives_its_cases_decisions_and_labels_and_can_go_on(version, tmp_path):
    box = unpacked(version, tmp_path)
    expected = json.loads((box.root / "expected.json").read_text())
    assert box.run("--as-of", expected["as_of"])["batches_stored"] == 0
    for name, columns in FACTS.items():
        kept = [{column: row[column] for column in re.findall(r"\w+", columns)} for row in expected["tables"][name]]
        assert sorted(read_table(box.root, name, columns), key=str) == sorted(kept, key=str), name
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


def test_readers_leave_an_old_lake_as_it_is_and_the_first_write_raises_its_version_first(tmp_path):
    def contents():
        return {path.relative_to(lake).as_posix(): path.read_bytes() for path in lake.rglob("*.*")}

    def interrupted():
        raise KeyboardInterrupt
        yield

    box, lake = unpacked(1, tmp_path), tmp_path / "lake"
    before = contents()
    for command in ("status", "release list", "alerts list"):
        box.command(*command.split())
    assert contents() == before

    with pytest.raises(KeyboardInterrupt):
        Lake(lake).write("decisions", "new", pa.schema({"case_id": pa.string()}), interrupted())
    after = contents()
    assert json.loads(after.pop("lake.json")) == json.loads(before.pop("lake.json")) | {"format_version": 2}
    assert after == before


def test_a_new_lake_has_the_present_format(box):
    box.adopt()
    assert json.loads((box.root / "lake/lake.json").read_text())["format_version"] == 2


@pytest.mark.parametrize("command", ["run", "status", "retract 000000", "release rollback", "release list"])
def test_a_newer_lake_is_refused_and_left_as_it_is(tmp_path, command):
    box = unpacked(1, tmp_path)
    (box.root / "lake/lake.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    before = sorted(box.root.glob("lake/**/*"))
    message = box.command(*command.split(), exits=1).stderr
    assert f"format version {FORMAT_VERSION + 1}, and this reviewdesk reads up to {FORMAT_VERSION}. Upgrade" in message
    assert sorted(box.root.glob("lake/**/*")) == before
