import shutil
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from random import Random

import numpy as np
import pytest
from PIL import Image

from reviewdesk.demo import example_project, owned_files
from reviewdesk.demo.captures import DEVICES, HEIGHT, WIDTH, capture
from reviewdesk.demo.photos import read_photos
from reviewdesk.demo.receipts import draw, made_up
from reviewdesk.demo.traffic import arrivals, stock
from reviewdesk.errors import UsageError

PERFECT = replace(DEVICES[0], background=(20, 20), tilt=0, softness=(0, 0), exposure=(1, 1), noise=0, tint=(1, 1, 1))
CHEQUERS = Image.fromarray(
    (np.indices((80, 48)).sum(axis=0) % 2 * 155 + 100).astype(np.uint8).repeat(5, 0).repeat(5, 1)
)


def captures(label):
    """Captures of a light chequered paper on a dark table, as grey pixels, each with its box in pixels."""
    for seed in range(30):
        image, box = capture(CHEQUERS, PERFECT, label, Random(seed))
        pixels = box and [round(side * size) for side, size in zip(box, (WIDTH, HEIGHT) * 2, strict=True)]
        yield np.asarray(image.convert("L"), int), pixels


def on_the_edge(pixels):
    """Where the paper touches the frame."""
    paper = pixels > 60
    paper[1:-1, 1:-1] = False
    return paper


def steepest(pixels):
    return max(np.abs(np.diff(pixels, axis=axis)).max() for axis in (0, 1))


def test_a_seed_draws_one_receipt_and_no_two_seeds_the_same():
    assert draw(3).tobytes() == draw(3).tobytes()
    assert len({draw(seed).tobytes() for seed in range(50)}) == 50


def test_a_readable_capture_is_whole_and_has_no_box():
    assert all(box is None and not on_the_edge(pixels).any() for pixels, box in captures("readable"))


def test_a_cut_off_captures_box_is_where_the_frame_cuts_the_paper():
    for pixels, (left, top, right, bottom) in captures("cut_off"):
        cut = on_the_edge(pixels)
        assert cut[top:bottom, left:right].sum() > 0.95 * cut.sum() > 100


def test_blur_is_sometimes_whole_and_sometimes_only_within_its_box():
    local = [(pixels, box) for pixels, box in captures("blurred") if box != [0, 0, WIDTH, HEIGHT]]
    assert 5 < len(local) < 25
    for pixels, (left, top, right, bottom) in local:
        inside = pixels[top + 20 : bottom - 20, left + 20 : right - 20]
        outside = np.delete(pixels, slice(max(top - 5, 0), bottom + 5), axis=0)[:, left + 20 : right - 20]
        assert steepest(inside) < 0.6 * steepest(outside)


def test_traffic_is_lighter_at_night_and_at_weekends():
    monday = date(2026, 3, 2)
    cases = list(arrivals([monday + timedelta(days=n) for n in range(14)], 200, stock(made_up(100), 20)))
    days, hours = Counter(c.received_at.weekday() for c in cases), Counter(c.received_at.hour for c in cases)
    assert days[6] < 0.7 * days[0]
    assert hours[3] < 0.2 * hours[12]
    assert Counter(case.shot.device.name for case in cases[:1000]).most_common()[-1][0] == "old-kiosk"


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/deep").mkdir(parents=True)
    for number in range(12):
        draw(number).save(tmp_path / f"photos/deep/{number}.JPG")
    return tmp_path / "photos"


def test_photos_of_one_receipt_stay_together_and_copies_and_broken_files_are_left_out(photos):
    (photos / "index.csv").write_text("image,receipt_id\ndeep/0.JPG,twice\n./deep/1.JPG,twice\n")
    shutil.copy(photos / "deep/0.JPG", photos / "a copy.jpg")
    (photos / "broken.png").write_text("not an image")
    Image.new("L", (1, 3000)).save(photos / "sliver.png")
    views = {receipt.id: len(receipt.views) for receipt in read_photos(photos, 100, skip=photos / "demo")}
    assert views == {"twice": 2} | {f"deep/{number}.JPG": 1 for number in range(2, 12)}


def test_too_few_photos_are_explained_before_an_earlier_demo_is_touched(photos, tmp_path):
    for number in range(3):
        (photos / f"deep/{number}.JPG").unlink()
    earlier = owned_files.start(tmp_path / "demo").root / owned_files.LABELLED
    earlier.touch()
    with pytest.raises(UsageError, match=r"at least 10 different receipts, and .* has 9"):
        example_project.build(tmp_path / "demo", photos)
    assert earlier.exists()


def test_a_small_receipt_on_a_large_scan_is_trimmed_to_its_print(photos):
    page = Image.new("L", (2000, 2800), 255)
    page.paste(CHEQUERS.resize((400, 1200)), (900, 200))
    page.save(photos / "page.png")
    [receipt] = [receipt for receipt in read_photos(photos, 100, skip=photos / "demo") if receipt.id == "page.png"]
    paper = receipt.views[0]()
    assert 2.3 < paper.height / paper.width < 3


def test_real_scans_can_be_captured(shared, tmp_path):
    receipts = read_photos(shared / "data/receipts", 12, skip=tmp_path)
    assert len(receipts) == 12
    for receipt in receipts:
        assert np.std(capture(receipt.views[0](), DEVICES[0], "blurred", Random(0))[0]) > 10
