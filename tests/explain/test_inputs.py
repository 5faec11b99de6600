"""What the occlusion test says of input that it cannot use, and what it still measures."""

import shutil

import pyarrow.parquet as pq
import pytest
import torch
from models import export
from PIL import Image, ImageOps
from sandbox import Sandbox
from stripes import CLASSES, HEIGHT, SETTINGS, WIDTH, ReadsSmear, adopt, freeze, page, sides

from reviewdesk.project import Project
from reviewdesk.release.registry import new_manifest
from reviewdesk.scoring.release_writer import write_release

SMALL = ("--patch", 16, "--stride", 16, "--draws", 1)


def stored(box):
    rows = pq.read_table(max(box.root.glob("lake/explanations/*.parquet"))).to_pylist()
    return {row["case_id"]: row for row in rows if row["baseline"] == "paper"}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("faulty") / "project")
    boxes = {"pixels": (4, 10, 20, 30), "whole": (0, 0, 1, 1), "turned": (0.6, 0.2, 0.4, 0.4), "half": (0, 0, "", "")}
    rows = [page(box.root, name, 1, **sides(*fractions)) for name, fractions in boxes.items()]
    rows += [page(box.root, name, 1) for name in ("gone", "changed", *"abcdef")]
    rows += [page(box.root, "again", 1, receipt_id="a"), page(box.root, "b", 1, case_id="copy", receipt_id="copy")]
    freeze(box, rows)
    (box.root / "gone.png").unlink()
    Image.new("L", (8, 8)).save(box.root / "changed.png")
    adopt(box, ReadsSmear())
    return box


def test_bad_boxes_and_images_are_named_and_the_other_cases_are_measured(faulty):
    result = faulty.json("explain", "--patch", 8, "--stride", 8)
    notes, rows = "\n".join(result["notes"]), stored(faulty)
    assert 'case "pixels": a box outside the image' in notes
    assert 'case "whole": a box so large that no background region fits' in notes
    assert '2 cases, such as "half": a box with a side missing, or with no area' in notes
    assert 'missing_image: case "gone"' in notes
    assert 'changed_image: case "changed"' in notes
    assert "no confident wrong case" in notes
    assert rows["whole"]["excess"] is None
    assert len(rows["whole"]["map"]) == len(rows["pixels"]["randomised_map"]) == 24
    assert len({"a", "again"} & rows.keys()) == len({"b", "copy"} & rows.keys()) == 1
    assert result["untested_classes"] == {"clean": "the sample has no confident right case"}
    assert result["tested_classes"] == ["smeared"]


def test_too_few_cases_neither_pass_nor_fail_a_model(faulty):
    result = faulty.json("explain", "--patch", 8, "--right", 4)
    assert result["verdict"] == "inconclusive"
    assert "needs 5 confident right cases" in result["untested_classes"]["smeared"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--budget", 10), "One case takes 36 forward passes, or 11 without its maps"),
        (("--patch", 33), "no room to slide in the model's 48 x 32 input"),
        (("--stride", 17), "would leave gaps"),
        (("--right", 0), "--right is 0"),
        (("--seed", -1), "--seed is -1"),
        (("--baselines", "paper,paper"), "needs two of"),
        (("--baselines", "paper,mauve"), "needs two of"),
        (("--blur-radius", "nan"), "--blur-radius is nan"),
        (("--release", "nope"), "release list"),
        (("--source", "production"), "no labelled image among the stored cases"),
    ],
)
def test_wrong_options_are_explained_and_nothing_is_stored(faulty, options, words):
    before = sorted(faulty.root.rglob("*"))
    assert words in faulty.command("explain", *SMALL, *options, exits=2).stderr
    assert sorted(faulty.root.rglob("*")) == before


def test_no_release_no_model_and_no_labels_are_each_explained(box):
    assert "No release is active" in box.configure(SETTINGS, CLASSES).command("explain", exits=2).stderr
    box.adopt()
    assert "has no model" in box.json("explain", exits=2)["message"]
    adopt(box, ReadsSmear())
    assert "reviewdesk split FILE" in box.command("explain", exits=2).stderr


def test_production_cases_exclude_test_ids_and_images_and_get_maps_but_no_pass(box):
    freeze(box, [page(box.root, "held", 1, population="test")])
    rows = [page(box.root, f"p{n}", n % 2) for n in range(12)] + [page(box.root, "wrong", 1, label="clean")]
    rows += [
        page(box.root, "held", 1),
        page(box.root, "twin", 1, receipt_id="held"),
        page(box.root, "new", 1, label=""),
        page(box.root, "renamed", 1),
    ]
    shutil.copyfile(box.root / "held.png", box.root / "renamed.png")
    kept = [{name: row[name] for name in ("case_id", "receipt_id", "label")} for row in rows]
    box.write("receipts/a.csv", [r | {"image": f"../../{r['case_id']}.png", "received_at": "2026-03-02"} for r in kept])
    adopt(box, ReadsSmear())
    box.run()
    result = box.json("explain", "--patch", 8, "--stride", 8)
    assert set(stored(box)) == {"wrong", *(f"p{n}" for n in range(12))}
    assert (result["verdict"], result["protocol"]["source"]) == ("inconclusive", "production")
    assert [check["cases"] for check in result["randomisation"]] == [13, 13]
    assert list(result["untested_classes"]) == CLASSES
    assert "No case has a defect box" in result["notes"][0]
    assert 'Left out as test_image: case "renamed".' in result["notes"]


def test_a_box_follows_its_image_through_rotation_and_padding(box):
    row = page(box.root, "a", 1, **sides(0.25, 0.5, 0.5, 0.75))
    with Image.open(box.root / "a.png") as upright:
        (exif := Image.Exif())[0x0112] = 6
        upright.crop((0, 16, 32, 48)).rotate(90).resize((32, 64)).save(box.root / "a.png", exif=exif)
    freeze(box, [row])
    box.configure(SETTINGS + '\nresize = "pad"', CLASSES)
    model = ReadsSmear()
    model.head.bias.data = torch.tensor([-9.0, 9.0])
    adopt(box, model)
    box.command("explain", *SMALL)
    # Upright, it is 64 wide and 32 high, so it fills rows 16 to 32 of the input.
    assert stored(box)["a"]["defect_box"] == [8, 24, 16, 28]
    assert [top >= 16 and bottom <= 32 for _, top, _, bottom in stored(box)["a"]["background_boxes"]] == [True] * 4


def test_a_model_that_gives_nan_when_a_region_is_hidden_passes_nothing(box):
    class Brittle(ReadsSmear):
        def forward(self, batch):
            return super().forward(batch) + 0 * (batch[:, :, 6:].diff(dim=3).abs().sum((1, 2, 3)) - 40).log()[:, None]

    freeze(box, [page(box.root, f"p{n}", 1) for n in range(6)])
    adopt(box, Brittle())
    result = box.json("explain", "--patch", 32, "--stride", 8)
    assert result["verdict"] == "inconclusive"
    assert "not finite" in result["untested_classes"]["smeared"]
    assert "Maps are missing for 6 cases" in result["notes"][-1]


def test_a_release_that_is_never_confident_is_inconclusive(box):
    freeze(box, [page(box.root, "a", 1)])
    model = ReadsSmear().requires_grad_(False)
    model.head.weight.zero_(), model.head.bias.zero_()
    adopt(box, model)
    result = box.json("explain")
    assert (result["verdict"], result["forward_passes"]) == ("inconclusive", 1)
    assert "no confident case among the 1 screened" in result["notes"][0]
    assert (box.root / result["report"]).is_file()


def test_a_renamed_device_is_sampled_at_the_threshold_of_its_old_name(box):
    """A clean page has logits of 3 and -3, and so a confidence of 0.9975."""
    freeze(box, [page(box.root, "a", 0), page(box.root, "b", 0, device="old"), page(box.root, "c", 0, device="kiosk")])
    box.configure(f'device_aliases.phone = ["old"]\n{SETTINGS}', CLASSES)
    project = Project(box.root)
    manifest = new_manifest(project, threshold=0.999, device_thresholds={"old": 0.99})
    release = write_release(project.releases, manifest, export(box.root / "m.pt2", ReadsSmear(), (1, HEIGHT, WIDTH)))
    sample = box.json("explain", "--release", release.id, "--budget", 50)["sample"]
    assert (sample["screened"], sample["right"], sample["devices"]) == (3, 2, ["phone"])


def test_under_a_crop_a_defect_is_hidden_where_the_model_sees_it(box):
    rows = [page(box.root, name, 1) for name in "abcdef"]
    for row in rows:  # the crop takes off exactly these margins
        ImageOps.expand(Image.open(box.root / row["image"]), (0, HEIGHT // 2), 230).save(box.root / row["image"])
        row |= {side: 0.25 + row[side] / 2 for side in ("defect_top", "defect_bottom")}
    rows[0] |= sides(0, 0, 0.3, 0.2)
    freeze(box, rows)
    adopt(box.configure(f'{SETTINGS}\nresize = "crop"\ncrop_fraction = 1', CLASSES), ReadsSmear())
    result = box.json("explain", *SMALL)
    assert """case "a": a box that the model's crop leaves out""" in "\n".join(result["notes"])
    # A smear has 7 by 7 upright edges, each worth about 0.4 in the gap between the logits. A background has none.
    assert all(row["excess"] > 5 for name, row in stored(box).items() if name != "a")
