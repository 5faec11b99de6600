"""Sizes and offsets worked out by hand from torchvision's and timm's rules. `test_pretrained.py` runs them."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from reviewdesk.scoring.images import BadImage, load_image
from reviewdesk.scoring.preprocessing import Preprocessing, fraction_for

CROP = Preprocessing(224, 224, 3, [0], [1], "crop")


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


@pytest.mark.parametrize(
    ("changes", "size", "resized", "corner"),
    [
        ({}, (300, 500), (256, 426), (16, 101)),  # 426.7 is rounded down
        ({}, (500, 300), (426, 256), (101, 16)),
        ({}, (100, 150), (256, 384), (16, 80)),
        ({"crop_fraction": 0.95}, (470, 910), (235, 455), (6, 116)),  # 5.5 and 115.5 go to the even number
        ({"crop_fraction": 0.95}, (470, 914), (235, 457), (6, 116)),  # and so does 116.5
        ({"crop_fraction": 0.95, "crop_rounding": "down"}, (470, 910), (235, 455), (5, 115)),
        ({"crop_fraction": 1}, (300, 300), (224, 224), (0, 0)),
        ({"resize": "squash"}, (300, 500), (256, 256), (16, 16)),
        ({"height": 256, "width": 160}, (300, 700), (182, 425), (11, 84)),  # to cover 182 by 292; 424.7 is rounded
    ],
)
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos", "nearest"])
def test_a_crop_has_the_pixels_of_a_resize_and_a_cut(changes, size, resized, corner, interpolation):
    preprocessing, (left, top) = replace(CROP, interpolation=interpolation, **changes), corner
    whole = noise(*size).resize(resized, getattr(Image, interpolation.upper()))
    expected = whole.crop((left, top, left + preprocessing.width, top + preprocessing.height))
    np.testing.assert_array_equal(load_image(noise(*size), preprocessing), expected)


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_torch_resizes_as_pillow_does_up_to_rounding(mode, interpolation):
    image, pillow = noise(300, 500).convert(mode), replace(CROP, interpolation=interpolation)
    gaps = load_image(image, replace(pillow, resizer="torch")).astype(int) - load_image(image, pillow)
    assert 0 < np.abs(gaps).max() <= 2


def test_scaled_decoding_keeps_the_detail_that_a_crop_enlarges(tmp_path):
    stripes = np.tile(np.repeat(np.array([0, 255] * 32, np.uint8), 2), (128, 1))  # one pixel each at half size
    Image.fromarray(stripes).save(tmp_path / "a.jpg", quality=95)
    pixels = load_image(tmp_path / "a.jpg", Preprocessing(32, 32, 1, [0], [1], "crop", crop_fraction=0.5), scaled=True)
    assert np.abs(pixels[0, :, 0] - np.array([0, 255] * 16)).mean() < 10


def test_scaled_decoding_does_not_smooth_what_nearest_would_sample(tmp_path):
    noise(400, 400).save(path := tmp_path / "a.jpg")
    nearest = Preprocessing(20, 20, 3, [0], [1], "stretch", interpolation="nearest")
    np.testing.assert_array_equal(load_image(path, nearest, scaled=True), load_image(path, nearest))


def test_a_sliver_that_a_crop_would_enlarge_to_gigabytes_is_unreadable():
    with pytest.raises(BadImage, match="unreadable_image"):
        load_image(Image.new("L", (1, 50_000)), CROP)


def test_a_printed_fraction_gives_back_the_resized_side():
    assert [fraction_for(224, side) for side in (224, 232, 256)] == [1, 0.965, 0.875]
    for side in range(384, 900):
        assert replace(CROP, height=384, width=384, crop_fraction=fraction_for(384, side)).fitted(9, 9) == (side, side)
