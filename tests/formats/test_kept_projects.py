"""Every later version must open the projects that earlier formats wrote, with the same facts. Estimates may change."""

import json
import math
import re
import shutil
import tarfile
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest
from clock import run_on, use_clock
from keep_project import SETTINGS, cases_on, collect_notifications, read_table
from labelled_cases import build
from PIL import Image
from review_desk import Desk, Reviewer
from sandbox import Sandbox, case

import reviewdesk
from reviewdesk.erasure import fields
from reviewdesk.lake import Lake
from reviewdesk.lake.erasures import ERASURES
from reviewdesk.lake.populations import count_current, read_frozen
from reviewdesk.lake.store import FORMAT_VERSION
from reviewdesk.scoring import manifest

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
FACTS_SINCE_2 = {
    "cases": "case_id, holds, result, brightness, sharpness, megapixels",
    "batches": "batch, run, waiting, erased",
    "releases": "event, conflict, device_thresholds, model_revision, test_looks",
    "holds": "hold_id, slice, value, note, placed_at, recall_since, lifted_at, lift_note",
    "explanations": "explanation, release, verdict, case_id, baseline, defect_effect, background_effect, excess",
    "rechecked_labels": "case_id, population, label, adjudicated_at, batch",
}
# By version: the labelled cases, current and in all, and whether each release is certified, oldest first.
LABELLED = {1: (1_500, 1_500), 2: (3_000 + 1, 1_100 + 3_000 + 1)}
CERTIFIED = {1: [False, True], 2: [False, False, True, True]}


def unpacked(version, root):
    box = Sandbox(root)
    with tarfile.open(HERE / f"project-{version}.tar.xz") as archive:
        archive.extractall(root, filter="data")
    return box


def test_the_present_format_has_an_archive_with_every_ledger_and_dataset():
    assert list(range(1, FORMAT_VERSION + 1)) == VERSIONS, "run tests/support/keep_project.py"
    assert manifest.FORMAT_VERSION in VERSIONS
    with tarfile.open(HERE / f"project-{FORMAT_VERSION}.tar.xz") as archive:
        folders = {Path(entry.name).parent.as_posix() for entry in archive if entry.isfile()}
    ledgers = {f"lake/ledgers/{name}" for name in fields.FREE_TEXT}
    datasets = {f"lake/{name}" for name in (*fields.BATCH_DATASETS, *fields.OTHER_DATASETS, ERASURES)}
    assert {*ledgers, *datasets, "lake/packs/runs", "desk"} - folders == set()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_kept_project_gives_its_cases_decisions_and_labels_and_can_go_on(version, tmp_path, run_at):
    box = unpacked(version, tmp_path)
    shutil.rmtree(box.root / "desk", ignore_errors=True)  # as after a restore, so that no answer is new
    expected = json.loads((box.root / "expected.json").read_text())
    as_of = expected["as_of"]
    assert run_at(box, date.fromisoformat(as_of).day, "--as-of", as_of)["batches_stored"] == 0
    for name, columns in [*FACTS.items(), *(FACTS_SINCE_2.items() if version >= 2 else ())]:
        kept = [{column: row[column] for column in re.findall(r"\w+", columns)} for row in expected["tables"][name]]
        assert sorted(read_table(box.root, name, columns), key=str) == sorted(kept, key=str), name
    # By hand: 0.9 accepts two photos and four of the first scores, and the next release, at 0.99, one of six.
    first_days = "from daily_coverage where day between '2026-03-02' and '2026-03-03' order by day"
    assert box.rows(f"select cases, accepted {first_days}") == [(24, 6), (6, 1)]
    assert box.value("select arrived_at::varchar from cases where case_id = 'grey'") == "2026-03-03 02:00:00+01"
    lake = Lake(box.root / "lake")
    assert (count_current(lake), len(read_frozen(lake))) == LABELLED[version]

    adopted, *others = releases = box.json("release", "list")
    assert [release["certified"] for release in releases] == CERTIFIED[version]
    assert [release for release in releases if release["active"]] == [adopted]
    box.command("release", "verify", next(release["release"] for release in others if release["certified"]))
    photos = [box.root / f"inbox/receipts/{name}.png" for name in ("black", "grey", "white")]
    decided = reviewdesk.load_release(adopted["folder"]).decide(photos)
    assert decided["decision"].to_pylist() == ["accept", "review", "accept"]

    box.write("scores/later.csv", [case("000", confidence=0.5, device="phone", country="de"), case("new")])
    (batch,) = box.run("--as-of", as_of)["batches"]
    assert (batch["stored"], batch["duplicates"]) == (1, 1)


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """The project of format 2 after its next run, four days on. `keep_project.py` tells what came before."""
    box = unpacked(2, tmp_path_factory.mktemp("resumed"))
    photo = Image.new("L", (30, 50))
    photo.paste(255, (0, 8, 30, 42))  # white in the part that the release's crop keeps
    photo.save(box.root / "inbox/receipts/late.png")
    box.write("scores/erased.csv", [*cases_on(11, private={}), case("old", "2026-03-01 10:00")])
    box.write("scores/new.csv", cases_on(17, fax={"device": "fax"}, swiss={"country": "ch", "receipt_id": "paper"}))
    with pytest.MonkeyPatch.context() as patch:
        use_clock(patch)
        box.notified = collect_notifications(patch)
        run_on(box, 18)
    return box


def batch_counts(box, file, columns):
    return box.rows(f"select {columns} from batches where file = 'inbox/{file}' order by stored_at")


def test_a_late_part_is_of_its_batch_and_rows_that_still_waited_are_stored(resumed):
    assert batch_counts(resumed, "receipts/a.csv", "stored, waiting") == [(4, 0)]
    assert resumed.value("select reason from cases where case_id = 'gone'") == "missing_image"
    assert resumed.value("select sum(waiting) from batches") == 0
    assert resumed.value("select logits from cases where case_id = 'late'") == pytest.approx([10, 0, -10], abs=1e-4)
    assert resumed.row("select decision, country from cases where case_id = 'ahead'") == ("accept", "de")
    labels = "select true_class, label_source from cases where case_id in ('log-0', 'log-1') order by case_id"
    assert resumed.rows(labels) == [("blurred", "review"), ("cut_off", "check")]


def test_references_inherit_the_rows_of_a_retracted_batch_and_a_whole_file_replaces_a_cut_one(resumed):
    files = "select file from cases join batches using (batch) where case_id like 'log-%' order by case_id"
    assert resumed.rows(files) == [("inbox/scores/log-late.csv",)] * 4 + [("inbox/scores/cut.csv",)] * 2
    assert batch_counts(resumed, "scores/log-early.csv", "status") == [("retracted",)]
    assert batch_counts(resumed, "scores/cut.csv", "status, stored") == [("retracted", 1), ("stored", 2)]


def test_a_hold_in_force_withholds_and_recalls_and_a_lifted_one_keeps_only_its_referral(resumed):
    held = "select if(case_id like 'erased-%', '?', case_id), reason, holds from cases where holds is not null"
    assert resumed.rows(f"{held} order by all") == [
        ("?", "confident", [1]),
        ("fax-11", "confident", [1]),
        ("fax-12", "hold", [1]),
        ("fax-17", "hold", [1]),
        ("sibling-11", "confident", [1]),
        ("swiss-12", "hold", [2]),
    ]
    assert resumed.rows("select value, note, lift_note from holds order by hold_id") == [
        ("fax", "(erased)", None),
        ("ch", "a new layout", "the layout is read well"),
    ]
    listed = {row["case_id"] for row in json.loads(resumed.command("worklist", "--format", "json").stdout)}
    assert listed - {"urgent-1", "urgent-2"} == {"fax-11", "fax-12", "fax-17", "sibling-11", "swiss-12"}


def test_erased_ids_stay_out_and_an_erased_receipt_keeps_its_pseudonym(resumed):
    assert batch_counts(resumed, "scores/erased.csv", "stored, erased") == [(0, 2)]
    assert resumed.rows("from cases where case_id in ('private-11', 'old')") == []
    erased = "select day::varchar, decision, country from cases where case_id like 'erased-%' order by day"
    assert resumed.rows(erased) == [("2026-03-01", "accept", None), ("2026-03-11", "accept", None)]
    ((receipt, captures),) = resumed.rows("select receipt_id, count(*) from cases where receipt_id != '' group by all")
    assert (receipt.startswith("erased-"), captures) == (True, 3)


def test_an_accepted_incident_stays_accepted_and_its_end_is_announced_once(resumed):
    incident = "select opened_on::varchar, resolved_on::varchar, accepted from alerts where kind = 'quarantine'"
    assert resumed.row(incident) == ("2026-03-10", "2026-03-10", True)
    assert [title for title in resumed.notified if "quarantine" in title] == ["quarantine resolved"]


def test_the_desks_answers_are_stored_once_and_its_links_still_work(resumed):
    answers = """
        select case_id, true_class, label_source, len(reviews) from cases
        where case_id in ('025', 'urgent-1', 'urgent-2') order by case_id
    """
    assert resumed.rows(answers) == [
        ("025", "cut_off", "adjudication", 1),
        ("urgent-1", "cut_off", "review", 1),
        ("urgent-2", "blurred", "review", 1),
    ]
    assert resumed.rows("select stored, duplicates from batches where file like 'desk/%'") == [(1, 0)] * 3
    with Desk(resumed) as desk:
        link = json.loads((resumed.root / "expected.json").read_text())["link"]
        assert Reviewer(desk.client(), link).joined.is_success


def test_the_labels_that_a_build_questioned_wait_for_the_lead(resumed):
    queue = json.loads(resumed.command("worklist", "--adjudicate", "--format", "json").stdout)
    # Each of two devices has 50 in each of two populations. One has its verdict, and one is erased.
    assert sum(row["reason"] == "labelled" for row in queue) == 2 * 2 * 50 - 2
    assert resumed.rows("select case_id, label from rechecked_labels") == [("doubtful-1", "readable")]


def test_releases_keep_their_thresholds_and_evidence(resumed):
    releases = resumed.json("release", "list")
    _, saturated, certified, from_production = (reviewdesk.load_release(each["folder"]).manifest for each in releases)
    temperature = 2 / math.log(2 * 79 / 21)  # at which logits of (2, 0, 0) are right 79 times in 100
    assert saturated.temperature == pytest.approx(temperature, rel=1e-4)
    assert saturated.policy.min_log_odds == pytest.approx(60 / temperature - math.log(2), rel=1e-4)
    assert certified.policy.device_thresholds == {"fax": 0.8, "phone": 0.99}
    assert sum(mistake["case_id"].startswith("erased-") for mistake in certified.evidence["mistakes"]) == 1
    assert (from_production.threshold, from_production.evidence["source"]) == (0.5, "production")
    for release in releases:
        assert release["release"] in resumed.command("release", "show", release["release"]).stdout


def test_new_builds_count_the_looks_of_the_old_ones(resumed, tmp_path):
    unaudited = 'always_review = ["fax", "unknown"]'
    box = resumed.copy(tmp_path / "copy").configure(f"{SETTINGS}[policy]\n{unaudited}")
    sample = build(box, "--from-production", "--since", "2026-03-02", cases_per_day=100, exits=3)["production"]
    assert sample["look"] == 2
    box.configure(f"{SETTINGS}[policy]\nmax_risk = 0.8")  # so that production's errors do not stop it before the test
    assert build(box, "--empirical", cases_per_day=100)["test"]["looks"] == 3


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
