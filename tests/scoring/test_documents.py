"""PDFs, and files that hold more than one image."""

import io

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from reviewdesk.scoring.decoders import decoding
from reviewdesk.scoring.images import BadImage, Preprocessing, decode_image, load_image

INPUT = Preprocessing(height=60, width=40, channels=3, mean=[0], std=[1], resize="stretch")
QUARTERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 0)]], np.uint8)
PHOTO = Image.fromarray(QUARTERS.repeat(96, axis=0).repeat(64, axis=1))
OTHER = Image.new("RGB", PHOTO.size, "grey")


def file(kind, first=PHOTO, *others, **options):
    pages = {"save_all": True, "append_images": [other.copy() for other in others]} if others else {}
    if kind == "PDF":
        pytest.importorskip("pypdfium2")
    if kind == "HEIF":
        pillow_heif = pytest.importorskip("pillow_heif")
        pillow_heif.register_heif_opener()
    first.copy().save(content := io.BytesIO(), kind, **pages, **options)
    return content.getvalue()


def tiff(*frames):
    """Of (image, NewSubfileType)."""
    with TiffImagePlugin.AppendingTiffWriter(content := io.BytesIO()) as writer:
        for image, kind in frames:
            image.copy().save(writer, "TIFF", tiffinfo={254: kind})
            writer.newFrame()
        return content.getvalue()


def drawn_pdf(width, height, drawing=b"0 0 36 36 re f", page=b""):
    """One page, in points. PDFium rebuilds the missing cross-reference table."""
    pytest.importorskip("pypdfium2")
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 %d %d]/Contents 4 0 R%s>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>\n%%%%EOF"
    ) % (width, height, page, len(drawing), drawing)


def gap(source, photo=PHOTO):
    return np.abs(load_image(source, INPUT).astype(int) - load_image(photo, INPUT)).mean()


def reason(source):
    with pytest.raises(BadImage) as caught:
        load_image(source, INPUT)
    return caught.value.reason


@pytest.mark.parametrize("kind", ["AVIF", "BMP", "GIF", "PDF"])
def test_each_format_is_as_its_rgb_twin_in_a_decoder_process(kind):
    with decoding([file(kind, quality=95)], INPUT, scaled=True) as images:
        assert np.abs(next(images).pixels.astype(int) - load_image(PHOTO, INPUT)).mean() < 3


def test_a_sideways_avif_is_turned_once():
    (exif := Image.Exif())[0x0112] = 6
    assert gap(file("AVIF", PHOTO.rotate(90, expand=True), exif=exif, quality=95)) < 3


@pytest.mark.parametrize("dpi", [72, 203, 600])
def test_a_scan_in_a_pdf_has_the_pixels_of_its_jpeg_whatever_the_size_of_its_page(dpi):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (301, 203, 3), np.uint8))
    in_pdf, alone = (decode_image(file(kind, noise, resolution=dpi), INPUT, False) for kind in ("PDF", "JPEG"))
    np.testing.assert_array_equal(in_pdf.pixels, alone.pixels)
    assert in_pdf.measures == alone.measures


def test_a_drawn_page_is_rendered_upright_on_white_at_200_dpi():
    upright, turned = (decode_image(drawn_pdf(72, 72, page=page), INPUT, False) for page in (b"", b"/Rotate 90"))
    assert upright.measures.megapixels == 0.04
    assert upright.pixels[15::30, 10::20, 0].tolist() == [[255, 255], [0, 255]]
    assert turned.pixels[15::30, 10::20, 0].tolist() == [[0, 255], [255, 255]]


def test_a_drawing_on_a_coarse_background_is_not_rendered_at_the_backgrounds_resolution():
    background = b"q 72 0 0 72 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID \xee\xee\xee\xee EI Q "
    page = decode_image(drawn_pdf(72, 72, background + b"0 0 36 36 re f"), INPUT, False)
    assert page.measures.megapixels == 0.04
    assert page.pixels[15::30, 10::20, 0].tolist() == [[238, 238], [0, 238]]


@pytest.mark.parametrize("start", [b"\r\n", b"\xef\xbb\xbf"])
def test_a_pdf_may_follow_a_blank_line_or_a_byte_order_mark(start):
    assert gap(start + file("PDF", quality=95)) < 3


def test_a_huge_drawn_page_is_rendered_smaller():
    assert decode_image(drawn_pdf(14400, 14400), INPUT, False).measures.megapixels == 16


def test_a_pdf_whose_scan_is_past_the_limit_damaged_or_cut_short_is_unreadable():
    whole = file("PDF")
    huge = whole.replace(b"/Width 128", b"/Width 20000").replace(b"/Height 192", b"/Height 20000")
    damaged = whole.replace(b"\xff\xc0", b"\0\0").replace(b"\xff\xda", b"\0\0")
    contents = [huge, damaged, whole[:-8], b"%PDF-1.4\n%%EOF", drawn_pdf(72, 72).replace(b"[3 0 R]/Count 1", b"[]")]
    assert [reason(content) for content in contents] == ["unreadable_image"] * 5


@pytest.mark.parametrize("kind", ["PDF", "TIFF", "GIF", "PNG", "WEBP", "AVIF", "HEIF"])
def test_a_file_of_several_pages_is_not_judged_by_its_first(kind):
    content = file(kind, PHOTO, OTHER)
    assert reason(content) == "several_pages"
    if kind != "PDF":
        opened = Image.open(io.BytesIO(content))
        assert (reason(opened), opened.tell()) == ("several_pages", 0)
        assert gap(opened.copy()) < 15


def test_a_photo_with_its_thumbnail_or_depth_map_is_one_photo():
    small = OTHER.resize((16, 24))
    assert gap(tiff((PHOTO, 0), (small, 1))) == gap(tiff((small, 1), (PHOTO, 0))) == 0
    assert gap(tiff((PHOTO, 2), (small.convert("1"), 4))) == 0
    assert gap(file("MPO", PHOTO, small, quality=95)) < 3
    assert gap(file("HEIF", thumbnails=[32], quality=95)) < 4


def test_a_thumbnail_is_never_scored_in_place_of_its_photo():
    assert reason(tiff((OTHER, 1))) == "unreadable_image"
    assert reason(Image.open(io.BytesIO(tiff((OTHER, 1), (PHOTO, 0))))) == "unreadable_image"


def test_a_cameras_raw_file_is_not_scored_by_its_preview(shared):
    assert reason(shared / "samples/raw_photo/0.dng") == "unreadable_image"
