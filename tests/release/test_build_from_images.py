import csv
import json
import subprocess
import sys

import models
import pytest
import torch
from labelled_cases import block, build, labelled
from PIL import Image
from production_traffic import SETTINGS, from_production
from sandbox import Sandbox, outcome
from torch import nn

import reviewdesk
from reviewdesk.scoring import precision

LAX = "[policy]\nmax_risk = 0.2\n[model]\nheight = 16\nwidth = 16"


class Darkness(models.Brightness):
    """Surely class 0 for all but black."""

    def forward(self, batch):
        return super().forward(batch + 0.9)


def grey(box, name, level):
    """A flat JPEG, whose bytes are its own."""
    Image.new("L", (128, 128), level).save(path := box.root / f"{name}.jpg", comment=name)
    return str(path)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """White images are right at confidence 1, and pale ones are wrong. One of the test's is cut short."""
    box = Sandbox(tmp_path_factory.mktemp("images"))
    rows = [row | {"image": grey(box, row["case_id"], 255)} for row in block(40, None)]
    rows += [row | {"image": grey(box, row["case_id"], 140)} for row in block(10, None, wrong=10)]
    (box.root / rows[-1]["image"]).write_bytes(b"\xff\xd8\xff")
    model = models.export(labelled(box, rows, LAX).root / "model.pt2", shape=(1, 16, 16))
    return box, build(box, "--model", model, "--revision", "v1")


def test_the_evidence_is_for_the_path_that_is_packaged(built):
    box, result = built
    release = reviewdesk.load_release(box.root / "releases" / result["release"])
    assert (release.manifest.decoding, release.model_revision, result["test"]["coverage"]) == ("scaled", "v1", 0.8)
    assert result["populations"]["test"] == {"cases": 50, "receipts": 50, "unscored": 1}
    decided = release.decide([grey(box, "white", 255), grey(box, "pale", 140)])
    assert decided["decision"].to_pylist() == ["accept", "review"]
    assert decided["confidence"][0].as_py() == result["threshold"]
    assert (box.root / result["report"]).read_text().count("data:image/jpeg") == 20


def test_a_build_takes_the_lower_precision_that_its_evidence_allows_and_records_the_trial(box, monkeypatch):
    monkeypatch.setattr(precision, "lower_precision", lambda _: "bfloat16")  # which any processor can emulate
    monkeypatch.setattr(precision, "_time_ratio", lambda *_: 0.6)
    network = nn.Sequential(nn.Flatten(), nn.Linear(256, 3, bias=False))
    network[1].weight.data = torch.tensor([[4.0], [0], [-4]]).repeat(1, 256) / 255
    rows = [row | {"image": grey(box, row["case_id"], 255)} for row in block(40, None)]
    rows += [row | {"image": grey(box, row["case_id"], 200)} for row in block(5, None)]
    rows += [row | {"image": grey(box, row["case_id"], 150)} for row in block(15, None, wrong=15)]
    model = models.export(labelled(box, rows, LAX).root / "model.pt2", network, (1, 16, 16))
    assert build(box, "--model", model)["precision"] == "float32"  # too small a model to gain

    monkeypatch.setattr(precision, "MIN_OPERATIONS", 0)
    result = build(box, "--model", model)
    manifest = reviewdesk.load_release(box.root / "releases" / result["release"]).manifest
    assert manifest.precision == result["precision"] != "float32"
    # The cases of shade 200 lie exactly on the threshold, in both populations.
    assert [manifest.precision_trial[key] for key in ("cases", "scored_again", "differ")] == [120, 10, 0]
    assert result["test"]["coverage"] == 0.75
    assert any("of 120 decisions differed" in note for note in result["notes"])


def test_a_model_is_asked_for_and_a_changed_image_is_named(built):
    box, result = built
    assert "Add --model" in build(box, exits=2)["message"]
    assert "is not a file" in build(box, "--model", "absent.pt2", exits=2)["message"]
    path = box.root / result["mistakes"][0]["image"]
    original = path.read_bytes()
    path.write_bytes(original + b" ")
    assert "has changed since" in build(box, "--model", box.root / "model.pt2", exits=1)["message"]
    path.write_bytes(original)


@pytest.mark.slow
def test_the_same_model_is_replayed_from_its_logits_and_another_from_a_bounded_sample(built, monkeypatch):
    box, result = built
    other = box.adopt(0.9, "--model", models.export(box.root / "other.pt2", Darkness(), shape=(1, 16, 16)))
    box.adopt(0.5, "--model", box.root / "model.pt2")
    images = {"phone": grey(box, "a", 255), "fax": grey(box, "b", 60), "lost": "absent.jpg"}
    rows = [
        {"case_id": f"{device}{n}", "received_at": "2026-03-02 10:00", "device": device, "image": images[device]}
        for device, cases in (("phone", 300), ("fax", 100), ("lost", 4))
        for n in range(cases)
    ]
    box.write("receipts/a.csv", rows)
    monkeypatch.setenv("REVIEWDESK_SCORING__WAIT_HOURS", "0")
    box.run("--as-of", "2026-03-03")

    same = box.json("release", "replay", result["release"])
    assert (same["basis"]["stored"], same["newly_referred"], same["class_changed"]) == (404, 100, 0)
    again = box.json("release", "replay", other, "--sample", 100)
    assert again["basis"] == {"stored": 4, "scored_again": 62 + 37, "estimated": 301}
    assert (again["class_changed"], again["devices"]["phone"]["class_changed"]) == (100, 0)
    assert again["devices"]["lost"]["coverage"] == {"active": 0, "candidate": 0}

    # A build judges the desk on them too. The labels' coverage is 80%; the phone's is 100%, and the fax's 0.
    monkeypatch.setenv("REVIEWDESK_POLICY__MAX_RISK", "0.1")
    models.export(box.root / "wrapped.pt2", nn.Sequential(models.Brightness()), shape=(1, 16, 16))
    for model, again in (("model.pt2", 0), ("wrapped.pt2", 400)):
        rebuilt = build(box, "--model", box.root / model, "--empirical", cases_per_day=None)
        assert (rebuilt["traffic"]["basis"]["scored_again"], rebuilt["test"]["per_day"]["referred"]) == (again, 104)

    for name in "ab":
        (box.root / f"{name}.jpg").unlink()
    assert "cannot be scored again" in box.json("release", "replay", other, exits=3)["message"]


def test_a_sample_smaller_than_the_fleet_still_replays_another_model(box):
    box.configure(LAX)
    other = box.adopt(0.9, "--model", models.export(box.root / "other.pt2", Darkness(), shape=(1, 16, 16)))
    box.adopt(0.5, "--model", models.export(box.root / "model.pt2", shape=(1, 16, 16)))
    row = {"received_at": "2026-03-02 10:00", "image": grey(box, "dark", 60)}
    box.write("receipts/a.csv", [row | {"case_id": n, "device": f"serial{n}"} for n in range(150)])
    box.run("--as-of", "2026-03-03")
    result = box.json("release", "replay", other, "--sample", 100)
    assert (result["basis"], result["class_changed"]) == ({"stored": 0, "scored_again": 100, "estimated": 50}, 150)


@pytest.mark.slow
def test_a_release_built_on_real_receipts_reloads_in_a_clean_process_with_the_same_decisions(box, shared):
    """The labels are generated: every image is called readable."""
    with (shared / "data/receipts/index.csv").open() as file:
        receipts = {row["receipt_id"]: shared / "data/receipts" / row["image"] for row in csv.DictReader(file)}
    paths = [str(path) for path in receipts.values() if path.parent.name == "small"][:60]
    rows = [row | {"image": path} for row, path in zip(block(20, None), paths, strict=True)]
    model = models.export(labelled(box, rows, LAX).root / "model.pt2", shape=(1, 16, 16))
    result = build(box, "--model", model)
    folder = box.root / "releases" / result["release"]
    model.unlink()

    script = "import json, sys, reviewdesk; release = reviewdesk.load_release(sys.argv[1]); "
    script += "print(json.dumps(release.decide(sys.argv[2:]).to_pylist()))"
    decided = json.loads(subprocess.check_output([sys.executable, "-c", script, folder, *paths[40:]]))
    assert decided == reviewdesk.load_release(folder).decide(paths[40:]).to_pylist()
    assert [row["decision"] for row in decided].count("accept") == result["test"]["accepted"]
    assert box.json("release", "promote", result["release"])["active"]


@pytest.mark.slow
def test_another_model_is_replayed_and_certified_on_productions_images_and_then_kept(box):
    """The first model accepts pale photos, which are wrong, at the same confidence as white ones."""
    box.configure(f"{LAX}\n{SETTINGS}", audit="rate = 1")
    box.adopt(0.9, "--model", models.export(box.root / "old.pt2", Darkness(), (1, 16, 16)))
    levels = {str(number): 255 if number % 3 else 140 for number in range(150)}
    rows = [{"case_id": n, "received_at": "2026-03-02 10:00", "image": grey(box, n, levels[n])} for n in levels]
    box.write("receipts/a.csv", rows)
    box.write("outcomes/a.csv", [outcome(n, "readable" if levels[n] == 255 else "blurred") for n in levels])
    box.run("--as-of", "2026-03-10")
    new = models.export(box.root / "new.pt2", shape=(1, 16, 16))

    result = from_production(box, "--model", new)
    assert (result["production"]["scores"], result["selection"]["risk"]) == ("model", 0)
    risk = box.json("release", "replay", result["release"])["risk"]
    assert [risk[key] for key in ("active", "candidate", "better")] == [pytest.approx(1 / 3), 0, "candidate"]
    assert box.json("release", "replay", "--model", new, "--sample", 100)["risk"]["sampled"] == 100

    box.command("release", "promote", result["release"])
    again = from_production(box, "--since", "2026-03-02")
    assert (again["temperature"], again["builds"]["count"]) == (result["temperature"], 2)
    assert reviewdesk.load_release(box.root / "releases" / again["release"]).has_model
