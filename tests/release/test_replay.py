import hashlib
import json

import pytest
from labelled_cases import NO_CHECKS
from sandbox import WEEKDAY_SHIFT, Sandbox, case

from reviewdesk.project import Project
from reviewdesk.release.registry import new_manifest
from reviewdesk.scoring.release_writer import write_release


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """One day, under a threshold of 0.93. Each device has 10 cases at each probability; the fax's logs say `review`."""
    box = Sandbox(tmp_path_factory.mktemp("replay")).configure(WEEKDAY_SHIFT, ["no", "yes"], NO_CHECKS)
    box.adopt(0.93)
    rows = [
        {"case_id": f"{device}{p}/{n}", "received_at": "2026-03-02 10:00", "device": device, "prob_yes": p}
        | {"decision": "review" if device == "fax" else "", "model_revision": "b" if n else "a"}
        for device in ("phone", "fax")
        for p in (0.07, 0.8, 0.99, "nan")
        for n in range(10)
    ]
    box.write("scores/a.csv", rows)
    box.write("scores/b.csv", [case(n, predicted="no", confidence=0.85, device="kiosk") for n in range(20)])
    box.run("--as-of", "2026-03-03")
    return box


def candidate(box, **policy):
    project = Project(box.root)
    return write_release(project.releases, new_manifest(project, **policy)).id


def flips(figures):
    return [*figures["coverage"].values(), figures["newly_accepted"], figures["newly_referred"]]


def test_a_laxer_threshold_flips_the_cases_between_and_changes_nothing(box):
    def files():
        paths = [path for path in box.root.rglob("*") if path.is_file()]
        return {path: hashlib.sha256(path.read_bytes()).digest() for path in paths}

    name = candidate(box, threshold=0.8)
    before = files()
    result = box.json("release", "replay", name)
    assert "scored again" not in box.command("release", "replay", name).stdout
    assert files() == before
    assert (result["basis"], flips(result)) == ({"stored": 100, "scored_again": 0, "estimated": 0}, [0.4, 0.8, 40, 0])
    # The baseline is what the active release would do, whatever the logs say was done.
    assert flips(result["devices"]["fax"]) == flips(result["devices"]["phone"]) == [0.5, 0.75, 10, 0]
    assert flips(result["devices"]["kiosk"]) == [0, 1, 20, 0]
    desk = result["desk"]
    assert [desk[side]["reviewer_hours"] for side in desk] == pytest.approx([60 * 7 / 30, 20 * 7 / 30])
    assert [desk[side]["peak_backlog"] for side in desk] == [120, 40]  # a weekend's


def test_a_candidates_temperature_rescales_logits_and_never_a_supplied_confidence(box):
    # At temperature 2, odds of 99 become 9.95 (a confidence of .909), and odds of 13.3 become 3.64 (.785).
    result = box.json("release", "replay", candidate(box, threshold=0.85, temperature=2.0))
    assert flips(result["devices"]["phone"]) == [0.5, 0.25, 0, 10]
    assert flips(result["devices"]["kiosk"]) == [0, 1, 20, 0]


def test_scores_of_another_revision_are_not_replayed_as_its_own(box):
    result = box.json("release", "replay", candidate(box, threshold=0.8, model_revision="b"))
    assert (result["basis"]["estimated"], flips(result)) == (6, [0.4, 0.8, 40, 0])


def test_with_no_roster_the_work_is_given_and_the_backlog_is_unknown(box, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_DESK__SHIFTS", "[]")
    name = candidate(box, threshold=0.7)
    assert box.json("release", "replay", name)["desk"]["candidate"]["peak_backlog"] is None
    assert "no roster" in box.command("release", "replay", name).stdout


def test_logits_of_fewer_classes_are_not_replayed(box, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_CLASSES", json.dumps(["no", "yes", "maybe"]))
    assert box.json("staff", "--release", candidate(box, threshold=0.8))["basis"]["estimated"] == 60
