import json
import math
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from models import Brightness, export
from PIL import Image

import reviewdesk
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.scoring import model
from reviewdesk.scoring.decoders import Decoder
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.photo_measures import MEASURES
from reviewdesk.scoring.policy import SATURATED
from reviewdesk.scoring.release_writer import write_release

MANIFEST = Manifest(
    classes=["white", "grey", "black"],
    threshold=0.9,
    temperature=2.0,
    always_review=["kiosk"],
    preprocessing={"height": 8, "width": 6, "channels": 1, "mean": [0.5], "std": [0.5], "resize": "stretch"},
)
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}  # CUDA does not survive a fork


class LogBrightness(Brightness):
    """NaN for a dark image."""

    def forward(self, batch):
        return super().forward(batch.mean(dim=(2, 3), keepdim=True).log())


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2", shape=(1, 8, 6))


@pytest.fixture(scope="module")
def original(tmp_path_factory, archive):
    return write_release(tmp_path_factory.mktemp("releases"), MANIFEST, archive)


@pytest.fixture
def folder(tmp_path, original):
    return shutil.copytree(original.folder, tmp_path / "copy")


@pytest.fixture
def plain(tmp_path):
    def image(value):
        Image.new("L", (20, 30), value).save(path := tmp_path / f"{value}.png")
        return path

    return image


def test_a_moved_release_decides_as_calculated_by_hand(folder, original, plain):
    release = reviewdesk.load_release(str(folder))
    decisions = release.decide([plain(255), plain(153), str(plain(0)), None, __file__]).to_pydict()
    sure, unsure = 1 / (1 + math.exp(-5) + math.exp(-10)), 1 / (1 + math.exp(-1) + math.exp(-2))
    assert release.id == original.id
    assert list(decisions) == ["logits", "predicted_class", "confidence", "decision", "reason", *MEASURES, "release"]
    assert decisions["brightness"] == [1, 0.6, 0, None, None]
    assert decisions["logits"][1] == pytest.approx([2, 0, -2], abs=1e-5)
    assert decisions["predicted_class"] == ["white", "white", "black", None, None]
    assert decisions["confidence"] == pytest.approx([sure, unsure, sure, None, None])
    assert decisions["decision"] == ["accept", "review", "accept", "review", "review"]
    assert decisions["reason"] == ["confident", "low_confidence", "confident", "missing_image", "unreadable_image"]


def test_always_review_devices_are_referred_however_they_are_written(original, plain):
    decisions = original.decide(pa.array([str(plain(255))] * 3), devices=[" Kiosk", "phone", None])
    assert decisions["reason"].to_pylist() == ["always_review", "confident", "confident"]


def test_devices_may_be_a_data_frames_column_with_gaps_or_numbers(tmp_path, plain):
    manifest = replace(MANIFEST, always_review=["7", "unknown"])
    release, images = write_release(tmp_path, manifest, export(tmp_path / "m.pt2", shape=(1, 8, 6))), [plain(255)] * 2
    for devices in ([math.nan, "phone"], np.array([7, 8]), [7.0, 8.0]):
        assert release.decide(images, devices)["reason"].to_pylist() == ["always_review", "confident"]
    with pytest.raises(ValueError, match="all be strings"):
        release.decide(images, ["phone", 7])


class Squeezing(Brightness):
    def forward(self, batch):
        return super().forward(batch).squeeze().log_softmax(dim=1)


def test_an_archive_that_claims_any_batch_size_but_squeezes_a_batch_of_one_decides_one_image(tmp_path, plain):
    release = write_release(tmp_path, MANIFEST, export(tmp_path / "m.pt2", Squeezing(), (1, 8, 6)))
    assert release.decide([plain(255)])["confidence"].to_pylist() == [
        pytest.approx(1 / (1 + math.exp(-5) + math.exp(-10)))
    ]


def test_nonfinite_logits_are_referred_and_their_neighbours_are_unharmed(tmp_path, plain):
    release = write_release(tmp_path, MANIFEST, export(tmp_path / "m.pt2", LogBrightness(), (1, 8, 6)))
    decisions = release.decide([plain(0), plain(255)]).to_pydict()
    assert decisions["reason"] == ["nonfinite_logits", "low_confidence"]
    assert decisions["confidence"] == pytest.approx([None, 1 / 3])


def test_a_threshold_among_saturated_confidences_is_applied_to_images(tmp_path, archive):
    Image.new("L", (8, 8), 255).save(white := tmp_path / "white.png")  # log-odds of 10 / 0.1
    Image.new("L", (8, 8), 204).save(pale := tmp_path / "pale.png")  # and of 6 / 0.1
    manifest = replace(MANIFEST, temperature=0.1, threshold=SATURATED, min_log_odds=80)
    decided = reviewdesk.load_release(write_release(tmp_path, manifest, archive).folder).decide([white, pale])
    assert decided.select(["confidence", "decision"]).to_pydict() == {
        "confidence": [1, 1],
        "decision": ["accept", "review"],
    }


@pytest.mark.parametrize("sureness", [1, 100])
def test_a_model_that_ends_in_a_softmax_is_refused(tmp_path, sureness):
    network = torch.nn.Sequential(Brightness(), torch.nn.Softmax(1))
    network[0].slopes *= sureness
    archive = export(tmp_path / "model.pt2", network, shape=(1, 8, 6))
    with pytest.raises(UsageError, match="without its final softmax"):
        write_release(tmp_path / "releases", MANIFEST, archive)


def test_no_images_give_an_empty_table_of_the_same_shape(original, plain):
    assert original.decide([]).num_rows == 0
    assert original.decide([]).schema == original.decide([plain(0)]).schema == original.decide([None]).schema


def test_misshapen_arguments_are_explained(original):
    with pytest.raises(UsageError, match="must be a list"):
        original.decide("a.jpg")
    with pytest.raises(UsageError, match="2 images and 1 devices"):
        original.decide(["a.jpg", "b.jpg"], ["kiosk"])


def test_the_model_loads_once(folder, plain):
    release = reviewdesk.load_release(folder)
    release.predict([plain(0)])
    (folder / "model.pt2").unlink()
    assert release.predict([plain(255)])["predicted_class"].to_pylist() == ["white"]


def test_loading_a_release_imports_neither_torch_nor_pillow(folder):
    code = "import sys, reviewdesk; reviewdesk.load_release('.'); print({'torch', 'PIL'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True) == "set()\n"


@pytest.mark.parametrize("name", ["model.pt2", "release.json", "fixed_batch/0.jpg", "fixed_batch/decisions.json"])
def test_a_changed_or_missing_file_is_named(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-5])
    with pytest.raises(ReviewdeskError, match=f"{name} was changed"):
        reviewdesk.load_release(folder)
    (folder / name).unlink()
    with pytest.raises(ReviewdeskError, match=f"{name} is missing"):
        reviewdesk.load_release(folder)


@pytest.mark.parametrize(
    ("edit", "message"), [({"threshold": 0.5}, "was changed"), ({"format_version": 3}, "Upgrade reviewdesk")]
)
def test_an_edited_or_newer_manifest_is_refused(folder, edit, message):
    path = folder / "release.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(ReviewdeskError, match=message):
        reviewdesk.load_release(folder)


def test_a_machine_that_does_not_repeat_the_fixed_batch_scores_nothing(folder, plain, monkeypatch):
    logits = model.Model.logits
    monkeypatch.setattr(model.Model, "logits", lambda *given: logits(*given) * 1.1)
    with pytest.raises(ReviewdeskError, match="does not repeat the release's results"):
        reviewdesk.load_release(folder).predict([plain(0)], progress=lambda count: pytest.fail("scored"))


@pytest.mark.parametrize(("decoding", "scaled"), [("full", False), ("scaled", True)])
def test_scaled_decoding_is_used_only_when_the_release_allows_it(tmp_path, archive, monkeypatch, decoding, scaled):
    asked, decode = set(), Decoder.decode
    monkeypatch.setattr(Decoder, "decode", lambda *arguments: asked.add(arguments[-1]) or decode(*arguments))
    write_release(tmp_path, replace(MANIFEST, decoding=decoding), archive).predict([__file__])
    assert asked == {scaled}


def test_a_release_without_a_model_says_how_to_add_one(tmp_path):
    release = write_release(tmp_path, MANIFEST)
    assert not release.has_model
    with pytest.raises(UsageError, match="--model FILE"):
        release.decide(["a.jpg"])


def test_a_model_with_nan_weights_leaves_no_folder(tmp_path):
    broken = Brightness()
    broken.slopes[0] = torch.nan
    with pytest.raises(UsageError, match="NaN"):
        write_release(tmp_path / "releases", MANIFEST, export(tmp_path / "m.pt2", broken, (1, 8, 6)))
    assert list((tmp_path / "releases").iterdir()) == []


def test_what_a_dead_process_left_is_not_packaged(tmp_path):
    (tmp_path / ".draft").mkdir()
    (tmp_path / ".draft/model.pt2").write_text("half a model")
    release = write_release(tmp_path, MANIFEST)
    assert sorted(tmp_path.rglob("*")) == [
        release.folder,
        release.folder / "fixed_scores.json",
        release.folder / "release.json",
    ]


def test_images_in_memory_are_decided_as_their_file_is(original, plain):
    path = plain(153)
    rows = original.decide([path, path.read_bytes(), Image.open(path), np.asarray(Image.open(path))]).to_pylist()
    assert rows == [rows[0]] * 4
    for single in (path.read_bytes(), Image.open(path)):
        with pytest.raises(UsageError, match="must be a list"):
            original.decide(single)
    with pytest.raises(UsageError, match="not int"):
        original.decide([path, 7])


def test_an_opened_jpeg_is_decided_as_its_file_is_under_scaled_decoding(tmp_path, archive):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (83, 61), np.uint8)).save(path := tmp_path / "a.jpg")
    release = write_release(tmp_path / "releases", replace(MANIFEST, decoding="scaled"), archive)
    opened, edited = Image.open(path), Image.open(path)
    edited.paste(255, (0, 0, 61, 83))
    rows = release.decide([path, opened, opened, np.asarray(Image.open(path)), edited])["logits"].to_pylist()
    assert rows[0] == rows[1] == rows[2] != rows[3]
    assert rows[4] == [10, 0, -10]
    assert np.array_equal(opened, Image.open(path))


FORKING_SERVER = """
import os, signal, sys
from concurrent.futures import ThreadPoolExecutor
import numpy as np, reviewdesk, torch

torch.set_num_threads(2)
release, images = reviewdesk.load_release(sys.argv[1]), [np.full((9, 9), level, np.uint8) for level in (0, 128, 255)]
decide = lambda image: release.decide([image]).to_pylist()
expected = list(map(decide, images))
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(60)
assert list(map(decide, images)) == expected
assert list(ThreadPoolExecutor(6).map(decide, images * 4)) == expected * 4
"""


@pytest.mark.slow
def test_a_server_may_decide_and_then_fork_workers_that_decide_in_threads(tmp_path):
    manifest = replace(MANIFEST, preprocessing=MANIFEST.preprocessing | {"height": 256, "width": 160})
    release = write_release(tmp_path, manifest, export(tmp_path / "m.pt2"))
    subprocess.run([sys.executable, "-c", FORKING_SERVER, release.folder], check=True, env=os.environ | NO_GPU)


@pytest.mark.parametrize("batch", [torch.export.Dim.AUTO, 3])
def test_one_image_is_not_padded_and_gets_the_decision_of_a_batch(tmp_path, monkeypatch, batch):
    """The threshold is the image's confidence in a batch, and a lone image is made to round below it."""
    example, free = torch.zeros(3, 1, 8, 6), None if batch == 3 else ({0: batch},)
    torch.export.save(torch.export.export(Brightness(), (example,), dynamic_shapes=free), tmp_path / "m.pt2")
    near, far = (np.full((8, 8), level, np.uint8) for level in (200, 255))
    confidence = write_release(tmp_path, MANIFEST, tmp_path / "m.pt2").predict([near] * 8)["confidence"][0].as_py()
    release = write_release(tmp_path, replace(MANIFEST, threshold=confidence), tmp_path / "m.pt2")
    release.decide([far])
    forward, sizes = release.model._forward, []

    def rounding_down_alone(part, size):
        sizes.append(size)
        return forward(part, size) * (1 - 1e-6 * (size == 1))

    monkeypatch.setattr(release.model, "_forward", rounding_down_alone)
    assert release.decide([far]).select(["decision", "release"]).to_pylist() == [
        {"decision": "accept", "release": release.id}
    ]
    assert sizes == [1 if free else 3]
    assert release.decide([near])["decision"].to_pylist() == ["accept"]
