"""A night of plain photos, whose logits under `models.Brightness` are known."""

import pytest
from PIL import Image


def write_night(box, count):
    """Case `n` is a photo of shade `n`, of which there are 256. Returns the photos' paths."""
    rows = [{"case_id": f"{n:03}", "received_at": "2026-03-02 10:00", "image": f"{n}.png"} for n in range(count)]
    folder = box.write("receipts/day.csv", rows).parent
    paths = [folder / row["image"] for row in rows]
    for shade, path in enumerate(paths):
        Image.new("L", (3, 5), shade).save(path)
    return paths


def assert_scored(box, count):
    assert box.rows("select case_id, logits[1] from cases order by 1") == [
        (f"{shade:03}", pytest.approx(10 * (shade / 127.5 - 1), abs=1e-3)) for shade in range(count)
    ]
