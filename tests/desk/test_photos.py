import io
import re

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image
from review_desk import Desk, loaded, referral

from reviewdesk.desk.photo_rendering import render_photo
from reviewdesk.errors import StorageError
from reviewdesk.scoring.images import Preprocessing, load_image

UPRIGHT = np.kron([[0, 80], [160, 240]], np.ones((48, 32))).astype(np.uint8)  # a shade in each corner


def write_formats(folder):
    upright, exif = Image.fromarray(UPRIGHT), Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "private"
    upright.rotate(90, expand=True).save(folder / "turned.jpg", exif=exif, comment="private", xmp=b"private")
    upright.convert("CMYK").save(folder / "cmyk.tif")
    Image.fromarray(UPRIGHT.astype(np.uint16) * 257).save(folder / "16-bit.png")
    upright.convert("RGBA").save(folder / "a.webp", lossless=True)
    pillow_heif.from_pillow(upright.convert("RGB")).save(folder / "a.heic")
    for suffix in ("avif", "bmp", "gif", "pdf"):
        upright.save(folder / f"a.{suffix}")
    return sorted(path.name for path in folder.iterdir())


def test_every_format_is_shown_upright_with_no_metadata_and_any_other_file_as_the_cases_id(box, monkeypatch):
    (folder := box.root / "photos").mkdir()
    names = write_formats(folder)
    (folder / "page.jpg").write_text("<script>alert(1)</script>")
    paths = [str(folder / name) for name in [*names, "page.jpg", "gone.jpg"]] + ["s3://not-configured/a.jpg", None]
    loaded(box, [referral(f"{number:02}", image=path) for number, path in enumerate(paths)])
    with Desk(box) as desk:
        kim, replies = desk.reviewer("kim"), []
        kim.post("resume")
        with monkeypatch.context() as patch:
            patch.setattr("reviewdesk.scoring.decoders.content_of", failing)
            assert (kim.photo().status_code, "/disk" in kim.photo().text) == (503, False)
        while kim.state["current"]:
            replies.append(kim.photo())
            kim.post("skip", ticket=kim.ticket)

    for reply in replies[: len(names)]:
        assert (reply.headers["content-type"], b"private" in reply.content) == ("image/jpeg", False)
        assert np.abs(np.asarray(Image.open(io.BytesIO(reply.content)).convert("L"), float) - UPRIGHT).mean() < 3
    assert [tuple(reply.json().values()) for reply in replies[len(names) :]] == [
        ("09", "unreadable_image"),
        ("10", "missing_image"),
        ("11", "missing_image"),
        ("12", "no_image"),
    ]


def failing(path):
    raise StorageError("/disk has failed")


@pytest.mark.parametrize(("size", "shown"), [((4032, 3024), (4032, 3024)), ((4000, 5000), (2000, 2500))])
def test_only_a_photo_of_over_13_megapixels_is_scaled_down(tmp_path, size, shown):
    Image.new("L", size).save(tmp_path / "a.jpg")
    assert Image.open(io.BytesIO(render_photo(tmp_path / "a.jpg"))).size == shown


@pytest.mark.parametrize("suffix", ["pdf", "tiff"])
def test_a_reviewer_sees_every_page_of_a_document_in_order(tmp_path, suffix):
    first, *others = (Image.new("L", (600, 200), shade) for shade in (10, 160, 240))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=others)
    shown = np.asarray(Image.open(io.BytesIO(render_photo(path))).convert("L"))
    assert [part[len(part) // 2, 300] for part in np.array_split(shown, 3)] == pytest.approx([10, 160, 240], abs=3)


def test_real_files_of_every_format_look_as_they_do_to_the_model(shared):
    small = Preprocessing(16, 16, 1, [0], [1], "stretch")
    folders = [shared / "data/formats" / name for name in ("heif", "pillow")]
    paths = [path for folder in folders for path in folder.iterdir()]
    for path in [path for path in paths if not re.search("LICENSE|multi|_3", path.name)]:
        shown = Image.open(io.BytesIO(render_photo(path))).convert("L").resize((16, 16), Image.Resampling.BILINEAR)
        assert np.abs(np.asarray(shown, float) - load_image(path, small)[..., 0]).mean() < 2, path
