"""`adopt --expect`. The user's pipeline is plain Pillow and torch: shorter side to 32, bicubic, and the central 28."""

import tomllib

import numpy as np
import pytest
import torch
from labelled_cases import block, build, labelled
from models import export
from PIL import Image
from sandbox import CLASSES
from torch import nn

from reviewdesk.errors import Refused
from reviewdesk.project import Project
from reviewdesk.release.adopt import adopt

SIZE = "[model]\nheight = 28\nwidth = 28\n"
RIGHT = 'resize = "crop"\ninterpolation = "bicubic"\nmean = [0.0]\nstd = [1.0]\n'
PHOTOS = np.random.default_rng(0).integers(0, 256, (6, 72, 48), np.uint8)
WEIGHTS = np.random.default_rng(1).normal(0, 0.5, (3, 28 * 28))
WEIGHTS -= WEIGHTS.mean(axis=1, keepdims=True)
CROPS = [Image.fromarray(photo).resize((32, 48), Image.Resampling.BICUBIC).crop((2, 10, 30, 38)) for photo in PHOTOS]
LOGITS = np.reshape(CROPS, (6, -1)) / 255 @ WEIGHTS.T


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def by_class(prefix, values):
    return [{f"{prefix}_{name}": value for name, value in zip(CLASSES, row, strict=True)} for row in values.tolist()]


def confidences(logits):
    return [{"predicted_class": CLASSES[row.argmax()], "confidence": row.max()} for row in softmax(logits)]


FORMS = {
    "logits": by_class("logit", LOGITS),
    "shifted logits of two decimals": by_class("logit", (LOGITS + 7).round(2)),
    "probabilities of three decimals": by_class("prob", softmax(LOGITS).round(3)),
    "calibrated confidences": confidences(LOGITS / 2),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    network = nn.Sequential(nn.Flatten(), nn.Linear(28 * 28, 3, bias=False))
    network[1].weight.data = torch.tensor(WEIGHTS, dtype=torch.float32)
    return export(tmp_path_factory.mktemp("model") / "model.pt2", network, (1, 28, 28))


def own_scores(box, rows):
    for number, photo in enumerate(PHOTOS):
        Image.fromarray(photo).save(box.root / f"{number}.png")
    return box.write("../own.csv", [{"image": f"{number}.png"} | row for number, row in enumerate(rows)])


def adopted(box, model, settings, rows):
    return adopt(Project(box.configure(SIZE + settings).root), 0.9, 2, model, expect=own_scores(box, rows))


def refusal(box, model, settings, rows):
    with pytest.raises(Refused) as caught:
        adopted(box, model, settings, rows)
    assert not list(box.root.glob("releases/*"))
    return str(caught.value)


@pytest.mark.parametrize("form", FORMS)
def test_wrong_settings_are_refused_with_those_that_then_pass(box, model, form):
    suggested = refusal(box, model, "", FORMS[form]).partition("reviewdesk.toml:\n")[2]
    assert tomllib.loads(suggested) == tomllib.loads(RIGHT)
    assert adopted(box, model, suggested, FORMS[form]).manifest.preprocessing_proof["images"] == 6


def test_the_refusal_gives_the_size_of_the_gap_and_only_what_must_change(box, model):
    crops = [Image.fromarray(each).resize((32, 48), Image.Resampling.BILINEAR).crop((2, 10, 30, 38)) for each in PHOTOS]
    gaps = np.abs(np.log(softmax(np.reshape(crops, (6, -1)) / 255 @ WEIGHTS.T) / softmax(LOGITS)))
    message = refusal(box, model, RIGHT.replace("bicubic", "bilinear"), FORMS["logits"])
    assert f"by up to {gaps.max():.3g} in a logit ({box.root}/{gaps.max(axis=1).argmax()}.png)" in message
    assert message.endswith('reviewdesk.toml:\n  interpolation = "bicubic"')


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (by_class("logit", LOGITS[:, ::-1]), "the same scores in another order"),
        (by_class("logit", LOGITS[::-1]), "No usual resizing or normalisation closes the gap"),
        (by_class("prob", np.eye(3, dtype=int)), "would prove nothing"),
        ([*FORMS["logits"], FORMS["logits"][0]], r"6.png, which cannot be scored (missing_image)"),
        ([*FORMS["logits"][:5], dict.fromkeys(FORMS["logits"][0], "")], "line 7 is bad (missing_scores)"),
    ],
)
def test_scores_that_no_setting_explains_are_refused_with_the_cause(box, model, rows, cause):
    assert cause in refusal(box, model, RIGHT, rows)


def test_scores_from_scaled_decoding_prove_only_a_release_that_decodes_so(box, model):
    project, rows = Project(box.configure(SIZE + RIGHT).root), []
    for number, photo in enumerate(PHOTOS):
        Image.fromarray(photo).resize((96, 144), Image.Resampling.NEAREST).save(path := box.root / f"{number}.jpg")
        (half := Image.open(path)).draft("L", (32, 48))
        crop = half.resize((32, 48), Image.Resampling.BICUBIC).crop((2, 10, 30, 38))
        rows += [{"image": path.name} | by_class("logit", np.reshape(crop, (1, -1)) / 255 @ WEIGHTS.T)[0]]
    expect = box.write("../own.csv", rows)
    with pytest.raises(Refused, match="Our scores differ"):
        adopt(project, 0.9, model=model, expect=expect)
    assert adopt(project, 0.9, model=model, fast=True, expect=expect).manifest.preprocessing_proof["gap"] < 0.001


def test_adopt_says_whether_the_preprocessing_is_proven(box, model):
    command = ("release", "adopt", "--threshold", 0.9, "--model", model)
    expect = ("--expect", own_scores(box.configure(SIZE), FORMS["logits"]))
    assert "Its preprocessing is unchecked" in box.command(*command).stdout
    assert "Our scores differ" in box.command(*command, *expect, exits=3).stderr
    assert "Add --model" in box.command(*command[:4], *expect, exits=2).stderr
    assert "is proven: on 6 images" in box.configure(SIZE + RIGHT).command(*command, *expect).stdout


@pytest.mark.slow
def test_a_build_proves_the_model_on_labelled_cases_that_have_its_scores(box, model):
    rows = block(40, None)
    for number, row in enumerate(rows):
        Image.fromarray(PHOTOS[number % 6]).save(path := box.root / f"{number}.jpg", "TIFF", description=str(number))
        row |= {"image": str(path), "label": CLASSES[LOGITS[number % 6].argmax()]} | FORMS["logits"][number % 6]
    lax = "[policy]\nmax_risk = 0.2\n" + SIZE
    message = (
        labelled(box, rows, lax).command("release", "build", "--model", model, "--cases-per-day", 9, exits=3).stderr
    )
    assert "differ from those in the labelled cases on 32 of 32 images" in message
    assert 'interpolation = "bicubic"' in message
    other = export(box.root / "other.pt2", shape=(1, 28, 28))
    refused = box.command("release", "build", "--model", other, "--cases-per-day", 9, exits=3).stderr
    assert "closes the gap. If those scores are an earlier model's" in refused
    assert "add --revision NAME" in refused
    another = box.command("release", "build", "--model", model, "--cases-per-day", 9, "--revision", "new", exits=3)
    assert "Our scores differ" not in another.output

    built = build(labelled(box, rows, lax + RIGHT), "--model", model)["release"]
    assert box.json("release", "show", built)["preprocessing_proof"]["images"] == 32
