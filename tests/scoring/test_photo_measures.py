import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter

from reviewdesk.scoring.images import Preprocessing, decode_image


def measures(source, height=128, width=128, channels=1, resize="stretch", scaled=False):
    return decode_image(source, Preprocessing(height, width, channels, [0], [1], resize), scaled).measures


@pytest.fixture
def receipts(shared):
    return sorted((shared / "data/receipts/small").iterdir())[::70]


@pytest.mark.parametrize("spread", [1, 2, 5])
@pytest.mark.parametrize("white", [200, 50])
def test_an_edge_spread_over_n_pixels_has_a_sharpness_of_one_in_n_however_dark(spread, white):
    row = (np.clip(np.arange(128) - 63, 0, spread) * white // spread).astype(np.uint8)
    for pixels in (np.tile(row, (128, 1)), np.tile(row, (128, 1)).T):
        found = measures(pixels)
        assert found.sharpness == pytest.approx(1 / spread)
        assert found.brightness == pytest.approx(row.mean() / 255, abs=0.01)


def test_padding_is_not_measured_and_megapixels_are_those_of_the_file(tmp_path):
    Image.new("L", (2000, 500), 51).save(tmp_path / "a.jpg")
    assert measures(tmp_path / "a.jpg", resize="pad", scaled=True) == (0.2, 0, 1)


def test_real_receipts_have_the_measures_that_the_manual_defines_whatever_the_model(receipts):
    manual = (Path(__file__).parents[2] / "docs/scoring.md").read_text()
    exec(re.search(r"import numpy as np\nfrom PIL.*?\n    }\n", manual, re.DOTALL)[0], defined := {})
    for path in receipts:
        expected = defined["measures"](Image.open(path))
        for model in [(256, 160, 1, "stretch", True), (224, 224, 3, "stretch", False), (384, 384, 3, "pad", True)]:
            found = measures(path, *model)
            assert found.brightness == pytest.approx(expected["brightness"], abs=0.02)
            assert found.sharpness == pytest.approx(expected["sharpness"], rel=0.1)
            assert found.megapixels == expected["megapixels"]


def test_blur_lowers_the_sharpness_of_real_receipts_and_darkness_does_not(receipts):
    for photo in map(Image.open, receipts):
        sharp = measures(photo, 256, 160).sharpness
        assert measures(photo.filter(ImageFilter.GaussianBlur(3)), 256, 160).sharpness < 0.95 * sharp
        assert measures(photo.point(lambda level: level // 2), 256, 160).sharpness == pytest.approx(sharp, rel=0.02)
