import errno
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFile

from reviewdesk.errors import UsageError
from reviewdesk.scoring.images import BadImage, Preprocessing, load_image

RGB = Preprocessing(height=24, width=16, channels=3, mean=[0.5], std=[0.5], resize="stretch")
GREY = replace(RGB, channels=1)
PADDED = replace(RGB, resize="pad")
QUARTERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], np.uint8)

# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def picture(height=192, width=128):
    return Image.fromarray(QUARTERS.repeat(height // 2, axis=0).repeat(width // 2, axis=1))


def noise(height, width):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def resized(image, mode="RGB"):
    return np.asarray(image.convert(mode).resize((16, 24), Image.Resampling.BILINEAR)).reshape(24, 16, -1)


def gap(first, second):
    return np.abs(first.astype(int) - second).mean()


def saved(image, path, **options):
    image.save(path, **options)
    return path


def turned(image, orientation, path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(np.ascontiguousarray(STORED[orientation](np.asarray(image))))
    return saved(stored, path, exif=exif, **({} if path.suffix == ".tiff" else {"quality": 95, "lossless": True}))


def reason(path, scaled=False):
    with pytest.raises(BadImage) as caught:
        load_image(path, RGB, scaled)
    return caught.value.reason


@pytest.mark.parametrize("stored", ["RGB", "L"])
@pytest.mark.parametrize(("preprocessing", "mode"), [(RGB, "RGB"), (GREY, "L")])
def test_full_decoding_gives_the_pixels_of_plain_pillow(tmp_path, stored, preprocessing, mode):
    path = saved(noise(301, 203).convert(stored), tmp_path / "a.jpg")
    pixels = load_image(path, preprocessing, scaled=False)
    assert pixels.dtype == np.uint8
    np.testing.assert_array_equal(pixels, resized(Image.open(path), mode))


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("suffix", ["png", "webp", "tiff"])
def test_every_orientation_gives_the_same_upright_input(tmp_path, suffix, orientation):
    path = turned(noise(60, 50), orientation, tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(load_image(path, RGB), resized(noise(60, 50)))


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("preprocessing", [RGB, PADDED])
def test_scaled_decoding_is_upright_too(tmp_path, preprocessing, orientation):
    path = turned(picture(768, 512), orientation, tmp_path / "a.jpg")
    assert gap(load_image(path, preprocessing, scaled=True), resized(picture())) < 8


def test_scaled_decoding_keeps_the_detail_that_a_sideways_photo_needs(tmp_path):
    stripes = Image.fromarray(np.repeat([0, 255] * 32, 2 * 32).astype(np.uint8).reshape(128, 32))
    pixels = load_image(turned(stripes, 6, tmp_path / "a.jpg"), replace(GREY, height=64, width=8), scaled=True)
    assert gap(pixels[:, 0, 0], np.array([0, 255] * 32)) < 10


@pytest.mark.parametrize("exif", [b"not a TIFF header", b"II*\0"])
@pytest.mark.parametrize("dpi", [(0, 0), (72, 72)])  # with none, Pillow meets the fault as it opens, and forgives it
def test_a_photo_with_broken_exif_is_still_scored(tmp_path, exif, dpi):
    path = saved(picture(), tmp_path / "a.jpg", exif=b"Exif\0\0" + exif, dpi=dpi)
    for scaled in (False, True):
        assert gap(load_image(path, RGB, scaled), resized(picture())) < 15


def test_pad_keeps_proportions_and_centres_on_white(tmp_path):
    pixels = load_image(saved(Image.new("L", (100, 50)), tmp_path / "a.png"), PADDED)
    assert (pixels == np.repeat([255, 0, 255], 8)[:, None, None]).all()


def test_pad_keeps_a_sliver_one_pixel_wide(tmp_path):
    pixels = load_image(saved(Image.new("L", (1, 2000)), tmp_path / "a.png"), PADDED)
    assert (pixels == 0).sum() == 24 * 3


@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"progressive": True}),
        ("PNG", {}),
        *((kind, {}) for kind in ("WEBP", "TIFF", "AVIF", "BMP", "GIF", "PDF")),
    ],
)
def test_an_image_cut_off_half_way_is_unreadable(tmp_path, kind, options, scaled):
    if kind == "PDF":
        pytest.importorskip("pypdfium2")
    path = saved(noise(200, 200), tmp_path / "a", format=kind, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert reason(path, scaled) == "unreadable_image"


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_sixteen_bit_grey_is_scaled_and_not_clipped(tmp_path, suffix):
    path = saved(Image.fromarray(np.full((30, 20), 32896, np.uint16)), tmp_path / f"a.{suffix}")
    assert (load_image(path, GREY) == 128).all()
    assert (load_image(path, RGB) == 128).all()


@pytest.mark.parametrize(
    ("mode", "name", "kind"), [("CMYK", "a.jpg", "JPEG"), ("P", "a.png", "PNG"), ("RGB", "a.png", "JPEG")]
)
def test_cmyk_palette_and_misnamed_files_are_as_their_rgb_twin(tmp_path, mode, name, kind):
    path = saved(picture().convert(mode), tmp_path / name, format=kind, quality=95, subsampling=0)
    assert gap(load_image(path, RGB), resized(picture())) < 1


def test_heic_is_as_its_rgb_twin(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_pillow(picture()).save(tmp_path / "a.jpg", quality=95)
    assert gap(load_image(tmp_path / "a.jpg", RGB), resized(picture())) < 4


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [
        ("RGBA", (0, 0, 0, 0), {}, 255),
        ("RGBA", (0, 0, 0, 51), {}, 204),
        ("LA", (0, 0), {}, 255),
        ("P", 0, {"transparency": 0}, 255),
        ("RGB", (1, 2, 3), {"transparency": (1, 2, 3)}, 255),
        ("I;16", 300, {"transparency": 300}, 255),
    ],
)
def test_transparency_lies_on_white(tmp_path, mode, colour, options, expected):
    path = saved(Image.new(mode, (8, 8), colour), tmp_path / "a.png", **options)
    assert (load_image(path, RGB) == expected).all()


@pytest.mark.parametrize("kind", ["EPS", "ICO", "PPM", "JPEG2000"])
def test_other_formats_are_unreadable_whatever_their_name(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: pytest.fail("a program was started"))
    assert reason(saved(picture(), tmp_path / "a.jpg", format=kind)) == "unreadable_image"


@pytest.mark.parametrize("content", [b"", b"<html>", b"\0\0\0\x18ftypheic"])
def test_a_file_that_is_no_image_is_unreadable(tmp_path, content):
    if b"heic" in content:
        pytest.importorskip("pillow_heif")
    (tmp_path / "a.jpg").write_bytes(content)
    assert reason(tmp_path / "a.jpg") == "unreadable_image"


def test_no_path_and_no_file_are_missing(tmp_path):
    paths = [None, "", tmp_path, tmp_path / "none.jpg", Path(__file__) / "a.jpg", "a\0.jpg", "a" * 5000]
    assert {reason(path) for path in paths} == {"missing_image"}


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_inside_the_limit(tmp_path):
    path = saved(Image.new("L", (16320, 12240), 200), tmp_path / "a.jpg")
    assert (load_image(path, GREY, scaled=True) == 200).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    picture().save(file := io.BytesIO(), "JPEG")
    content = bytearray(file.getvalue())
    size = content.index(b"\xff\xc0") + 5
    content[size : size + 4] = (20000).to_bytes(2) * 2
    (tmp_path / "a.jpg").write_bytes(content)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: pytest.fail("decoded"))
    assert reason(tmp_path / "a.jpg") == "unreadable_image"


@pytest.mark.parametrize(
    ("owner", "method", "fault", "raised"),
    [
        (Path, "read_bytes", OSError(errno.EIO, "Input/output error"), OSError),
        (Path, "read_bytes", OSError(errno.EMFILE, "Too many open files"), OSError),
        (ImageFile.ImageFile, "load", MemoryError(), MemoryError),
        (ImageFile.ImageFile, "load", OSError("out of memory when reading image file"), MemoryError),
    ],
)
def test_a_fault_of_the_machine_is_no_fallback(tmp_path, monkeypatch, owner, method, fault, raised):
    def fail(self):
        raise fault

    path = saved(picture(), tmp_path / "a.jpg")
    monkeypatch.setattr(owner, method, fail)
    with pytest.raises(raised):
        load_image(path, RGB)


@pytest.mark.parametrize("photo", ["Landscape", "Portrait"])
def test_real_photos_are_upright_in_every_orientation(shared, photo):
    folder = shared / "data/formats/exif_orientation"
    upright = resized(Image.open(folder / f"{photo}_1.jpg"))
    assert max(gap(load_image(folder / f"{photo}_{turn}.jpg", RGB, True), upright) for turn in range(9)) < 3


def test_a_rotated_iphone_photo_is_turned_once(shared):
    path = shared / "data/formats/heif/arrow.heic"
    pillow_heif = pytest.importorskip("pillow_heif")
    assert gap(load_image(path, RGB), resized(Image.fromarray(np.asarray(pillow_heif.open_heif(path))))) < 1


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg"),
        ("tiff_strip_cmyk_jpeg.tif", "pil_sample_rgb.jpg"),
        ("flower.webp", "flower.jpg"),
    ],
)
def test_real_cmyk_and_webp_files_are_as_their_rgb_twins(shared, name, twin):
    folder = shared / "data/formats/pillow"
    assert gap(load_image(folder / name, RGB), resized(Image.open(folder / twin))) < 8


def test_every_png_of_the_suite_has_the_pixels_that_another_decoder_gives(shared):
    png = pytest.importorskip("png")
    paths = list((shared / "data/formats/pngsuite").glob("*.png"))
    assert len(paths) == 161
    for path in paths:
        reader = png.Reader(bytes=path.read_bytes())
        reader.preamble()
        reader.sbit = None  # or pypng drops the bits that the file calls insignificant
        width, height, rows, about = reader.asRGBA()
        samples = np.array(list(map(list, rows))).reshape(height, width, 4) / (2 ** about["bitdepth"] - 1)
        on_white = 255 * (samples[..., :3] * samples[..., 3:] + 1 - samples[..., 3:])
        assert np.abs(load_image(path, replace(RGB, height=height, width=width)) - on_white).max() <= 2, path


def test_every_real_sample_of_a_supported_format_is_read(shared):
    pytest.importorskip("pillow_heif")
    folders = [shared / "data/formats" / name for name in ("pngsuite", "pillow", "heif")]
    paths = [path for folder in folders for path in folder.iterdir() if "LICENSE" not in path.name.upper()]
    assert len(paths) > 170
    documents = [path for path in paths if path.name in ("g4-multi.tiff", "multipage.tiff", "zPug_3.heic")]
    assert [reason(path) for path in documents] == ["several_pages"] * 3
    assert {load_image(path, RGB, scaled=True).shape for path in {*paths} - {*documents}} == {(24, 16, 3)}


def test_bytes_a_pillow_image_and_an_array_give_the_pixels_of_their_file(tmp_path):
    path = turned(noise(60, 50), 6, tmp_path / "a.png")
    with Image.open(path) as opened:
        for source in (path.read_bytes(), bytearray(path.read_bytes()), opened, np.asarray(noise(60, 50))):
            np.testing.assert_array_equal(load_image(source, RGB), resized(noise(60, 50)))
        assert opened.size == (60, 50), "the caller's image was turned"


@pytest.mark.parametrize(("shape", "expected"), [((9, 7), 51), ((9, 7, 1), 51), ((9, 7, 3), 51), ((9, 7, 4), 214)])
def test_an_array_is_grey_rgb_or_rgba(shape, expected):
    assert (load_image(np.full(shape, 51, np.uint8), RGB) == expected).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.ones((9, 7, 3), np.float32), "float32, whose range"),
        (np.ones((9, 7, 3), np.int64), "int64, whose range"),
        (np.ones((3, 9, 7), np.uint8), "channels first"),
        (np.ones((3, 9, 3), np.uint8), "channels first"),
        (np.ones((1, 9, 7, 3), np.uint8), "one array an image"),
        (np.ones((9, 7, 2), np.uint8), "one array an image"),
        (np.ones((9, 3), np.uint8), "one array an image"),  # a row of an image that was passed as the list
        (0, "not int"),
        ([[1, 2], [3, 4]], "not list"),
        (io.BytesIO(), "not BytesIO"),
    ],
)
def test_what_is_not_clearly_an_image_is_an_error_and_no_fallback(source, message):
    with pytest.raises(UsageError, match=message):
        load_image(source, RGB)
