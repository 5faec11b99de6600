import numpy as np
import pytest
from PIL import Image

import reviewdesk
from reviewdesk.demo.labelled_set import write_labelled
from reviewdesk.demo.owned_files import write_csv
from reviewdesk.demo.receipts import made_up
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_population

COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200), "grey": (120, 120, 120)}


@pytest.fixture
def paints(box):
    """A project whose classes are colours, with 20 images of each, split."""
    box.configure("[model]\nheight = 12\nwidth = 12\nchannels = 3", classes=list(COLOURS))
    rng, rows = np.random.default_rng(0), []
    for name in [f"{colour}-{number}" for colour in COLOURS for number in range(20)]:
        colour = name.split("-")[0]
        pixels = COLOURS[colour] + rng.integers(-30, 30, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(box.root / f"{name}.png")
        rows.append({"case_id": name, "receipt_id": name, "device": "d", "label": colour, "image": f"{name}.png"})
    write_csv(box.root / "labelled.csv", rows)
    box.command("split", box.root / "labelled.csv")
    return box


def population(box, name):
    return read_population(Lake(box.root / "lake"), name).to_pylist()


def accuracy(box, cases):
    release = box.adopt(0.9, "--model", box.root / "model.pt2")
    decided = reviewdesk.load_release(box.root / "releases" / release).decide([box.root / c["image"] for c in cases])
    return np.mean(np.array(decided["predicted_class"].to_pylist()) == [case["label"] for case in cases])


@pytest.mark.slow
def test_it_learns_the_three_defects_of_receipts_that_it_has_not_seen(box):
    box.command("split", write_labelled(box.root, made_up(700), 700), "--shares", "5,0,0,2")
    box.command("train", "--steps", 500)
    assert accuracy(box, population(box, "test")) > 0.85  # always answering `readable` gives 0.5


def test_it_learns_any_classes_and_opens_no_other_population(paints):
    held_out = [case for name in ("calibration", "threshold", "test") for case in population(paints, name)]
    hidden = {path: path.read_bytes() for path in (paints.root / case["image"] for case in held_out)}
    for path in hidden:
        path.unlink()
    assert paints.json("train", "--steps", 80)["cases"] == 32
    for path, content in hidden.items():
        path.write_bytes(content)
    assert accuracy(paints, held_out) == 1


def test_an_image_that_changed_since_the_split_stops_it_and_the_last_model_stays(paints):
    (paints.root / "model.pt2").write_text("the last model")
    swapped, leaked = population(paints, "train")[0], population(paints, "test")[0]
    (paints.root / swapped["image"]).write_bytes((paints.root / leaked["image"]).read_bytes())
    assert f'"{swapped["case_id"]}", is missing or has changed' in paints.command("train", exits=1).stderr
    assert (paints.root / "model.pt2").read_text() == "the last model"


def test_an_unreadable_image_is_left_out_and_named(paints):
    (paints.root / "torn.png").write_text("not an image")
    row = {"case_id": "t", "receipt_id": "t", "device": "d", "label": "red", "image": "torn.png", "population": "train"}
    write_csv(paints.root / "more.csv", [row])
    paints.command("split", paints.root / "more.csv")
    result = paints.command("train", "--steps", 1)
    assert "torn.png cannot be read" in result.stderr
    assert "on 32 cases" in result.stdout


def test_a_class_that_left_the_settings_is_named(paints):
    paints.configure(classes=["red", "green", "blue"])
    assert "cases of grey" in paints.command("train", exits=2).stderr


def test_with_nothing_to_learn_from_it_says_what_to_do(box):
    assert "Run `reviewdesk split FILE`" in box.command("train", exits=2).stderr
    case = {"case_id": "a", "receipt_id": "a", "device": "d", "label": "readable"}
    write_csv(box.root / "scores.csv", [case | {"predicted_class": "readable", "confidence": 0.9}])
    box.command("split", box.root / "scores.csv")
    assert "has no images" in box.command("train", exits=2).stderr
    Image.new("L", (8, 8)).save(box.root / "b.png")
    write_csv(box.root / "images.csv", [case | {"case_id": "b", "receipt_id": "b", "image": "b.png"}])
    box.command("split", box.root / "images.csv")
    assert "only the class readable" in box.command("train", exits=2).stderr
