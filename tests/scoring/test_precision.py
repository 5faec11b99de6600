"""Lower precision. Without a GPU, bfloat16 stands in for its float16, and is said to take 0.6 of the time."""

import logging
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from models import convolutional, export
from PIL import Image

from reviewdesk.scoring import precision, scorer
from reviewdesk.scoring.engine import score
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.model import Model, load_model
from reviewdesk.scoring.policy import Policy, top_class
from reviewdesk.scoring.precision import doubtful, lower_precision, try_lower_precision
from reviewdesk.scoring.release import load_release
from reviewdesk.scoring.release_writer import write_release

INPUT = {"height": 24, "width": 16, "channels": 3, "mean": [0.5], "std": [0.05], "resize": "stretch"}


@pytest.fixture(scope="module", autouse=True)
def _any_model_on_any_processor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(precision, "lower_precision", lambda device: "float16" if device.type == "cuda" else "bfloat16")
        patch.setattr(precision, "_time_ratio", lambda *_: 0.6)
        patch.setattr(precision, "MIN_OPERATIONS", 0)
        yield


@pytest.fixture
def said(caplog, monkeypatch):
    for module in (precision, scorer):
        monkeypatch.setattr(module.log, "handlers", [caplog.handler])
    caplog.set_level(logging.INFO, "reviewdesk")
    return caplog


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("images"), np.random.default_rng(0)
    for number in range(240):
        Image.fromarray(random.integers(0, 256, (2, 2, 3), np.uint8)).save(folder / f"{number:03}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2", convolutional(3), (3, 24, 16))


@pytest.fixture(scope="module")
def model(archive):
    return load_model(archive, Preprocessing(**INPUT), 3)


@pytest.fixture(scope="module")
def exact(model, images):
    return score(model, images)[0]


@pytest.fixture(scope="module")
def manifest(model, images, exact):
    """With a threshold that rounding carries a confident case across."""
    sure, rough = top_class(exact)[1], top_class(score(model.at(lower(model)), images)[0])[1]
    case = np.where(sure > np.quantile(sure, 0.9), np.abs(sure - rough), 0).argmax()
    return Manifest(classes=list("abc"), threshold=float(sure[case] + rough[case]) / 2, preprocessing=INPUT)


@pytest.fixture(scope="module")
def release(tmp_path_factory, archive, model, manifest, images, exact):
    tried = try_lower_precision(model, manifest, images, exact)
    return write_release(tmp_path_factory.mktemp("releases"), tried, archive)


def lower(model):
    return "float16" if model.device.type == "cuda" else "bfloat16"


def logits(release, images):
    return np.array(release.predict(images)["logits"].to_pylist())


def test_doubt_reaches_exactly_the_margin_from_the_threshold_and_from_a_tie():
    policy, edge = Policy(("a", "b"), threshold=0.9, temperature=2), 2 * math.log(9)
    gaps = [edge - 0.11, edge - 0.09, edge + 0.09, edge + 0.11, 0.09, -0.09, 0.11, math.inf, math.nan]
    found = doubtful(np.array([[gap, 0] for gap in gaps]), policy, margin=0.1)
    assert found.tolist() == [False, True, True, False, True, True, False, True, True]


def test_no_move_within_the_margin_changes_a_case_that_is_not_doubtful():
    random, policy = np.random.default_rng(0), Policy(tuple("abcde"), threshold=0.6, temperature=0.7)
    rough = random.normal(0, 2, (20_000, 5))
    moved, kept = rough + 0.3 * random.integers(0, 2, rough.shape), ~doubtful(rough, policy, 0.3)
    (first, before), (second, after) = top_class(rough, 0.7), top_class(moved, 0.7)
    changed = (first != second) | ((before >= 0.6) != (after >= 0.6))
    assert changed.sum() > 500
    assert kept.mean() > 0.6
    assert not changed[kept].any()


def test_a_release_at_lower_precision_makes_every_decision_of_float32(release, model, images, exact):
    trial, found = release.manifest.precision_trial, release.decide([*images, None])
    classes, confidence = top_class(exact)
    assert release.manifest.precision == trial["precision"] == lower(model)
    assert (trial["cases"], trial["differ"]) == (240, 0)
    assert trial["scored_again"] >= trial["differ_at_first"] > 0
    assert found["predicted_class"].to_pylist() == [*("abc"[index] for index in classes), None]
    assert (np.array(found["decision"][:-1]) == "accept").tolist() == (confidence >= release.policy.threshold).tolist()
    as_float32 = np.isclose(found["logits"][:-1].to_pylist(), exact, rtol=0, atol=1e-5).all(axis=1)
    assert as_float32.sum() == trial["scored_again"]


def test_a_trial_in_which_a_decision_differs_keeps_float32(model, manifest, images, exact):
    unseen = exact.copy()
    case = next(case for case in np.argsort(top_class(exact)[1])[100:] if case % 2)  # takes no part in the margin
    unseen[case] = -exact[case]
    tried = try_lower_precision(model, manifest, images, unseen)
    assert (tried.precision, tried.precision_trial["differ"]) == ("float32", 1)


def test_a_trial_that_scores_too_many_again_keeps_float32(model, manifest, images, exact):
    crowded = replace(manifest, threshold=float(top_class(exact)[1][0]))
    tried = try_lower_precision(model, crowded, images[:1] * 10, exact[[0] * 10])
    assert (tried.precision, tried.precision_trial["scored_again"]) == ("float32", 10)


@pytest.mark.parametrize(("time_ratio", "kept"), [(0.86, True), (0.88, False)])  # 1 / 1.15 is 0.87
def test_a_precision_is_kept_only_if_it_gains_15_percent(model, manifest, monkeypatch, time_ratio, kept):
    monkeypatch.setattr(precision, "_time_ratio", lambda *_: time_ratio)
    assert (try_lower_precision(model, manifest).precision != "float32") == kept


def test_only_a_gpu_is_offered_a_lower_precision():
    assert [lower_precision(torch.device(kind)) for kind in ("cpu", "cuda")] == [None, "float16"]


def test_a_small_model_keeps_float32(model, manifest, monkeypatch):
    assert model.operations() == 2 * (11 * 7 * 4 * 27 + 5 * 3 * 8 * 36 + 32 * 3)
    monkeypatch.setattr(precision, "MIN_OPERATIONS", 1e5)
    assert try_lower_precision(model, manifest) == manifest


def test_lower_precision_without_evidence_must_be_asked_for(tmp_path, archive, model, manifest):
    assert write_release(tmp_path, manifest, archive).manifest.precision == "float32"
    assert write_release(tmp_path, manifest, archive, fast=True).manifest.precision == lower(model)


def test_a_worker_whose_fixed_batch_disagrees_scores_in_float32_and_says_so(release, images, exact, said, monkeypatch):
    true = Model.logits
    monkeypatch.setattr(Model, "logits", lambda self, *given: true(self, *given) * (1 + (self.precision != "float32")))
    np.testing.assert_allclose(logits(load_release(release.folder), images), exact, atol=1e-5)
    assert "does not repeat the fixed batch" in said.text


def test_a_margin_is_not_used_on_another_kind_of_device(release, images, exact, said, monkeypatch):
    monkeypatch.setattr(precision, "device_kind", lambda _: "Another GPU")
    np.testing.assert_allclose(logits(load_release(release.folder), images), exact, atol=1e-5)
    assert "was not tried on Another GPU, so it scores in float32" in said.text


def test_a_worker_that_has_to_score_most_images_twice_goes_on_in_float32(release, images, exact, said):
    worker = load_release(release.folder)
    worker.predict([images[np.abs(top_class(exact)[1] - release.policy.threshold).argmin()]] * 200)
    assert "200 of 200 images" in said.text
    np.testing.assert_allclose(logits(worker, images), exact, atol=1e-5)


def test_a_model_of_attention_and_layer_norms_runs_at_lower_precision(tmp_path):
    torch.manual_seed(0)
    layers = [
        torch.nn.Conv2d(3, 4, 4, 4),
        torch.nn.Flatten(2),
        torch.nn.TransformerEncoderLayer(24, 2, 8, batch_first=True),
    ]
    network = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch.nn.Linear(96, 3)).eval()
    model = load_model(export(tmp_path / "m.pt2", network, (3, 24, 16), 4), Preprocessing(**INPUT), 3)
    gap = np.abs(model.at(lower(model)).logits(model.noise(0)) - model.logits(model.noise(0))).max()
    assert 0 < gap < 0.2
