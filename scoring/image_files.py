"""Open an image file of any accepted format, and find its pages. The format is known by the content."""

import io
import re
from collections.abc import Callable
from functools import cache, partial

from PIL import Image

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "BMP", "GIF")  # JPEG includes MPO; HEIC is added when one is met
PDF_START = re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-")  # web apps often print a byte order mark or a blank line first
MAX_PIXELS = 260_000_000
MAX_SIDE = 100_000  # resizing needs memory by the length of a side
NEW_SUBFILE_TYPE, OLD_SUBFILE_TYPE, DNG_VERSION = 254, 255, 50706  # TIFF tags

Page = Callable[[], Image.Image]  # opens the page. Pillow decodes it when its pixels are first needed

# Pillow has only a process-wide limit, and its default refuses a 200-megapixel phone photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def file_pages(content: bytes) -> list[Page]:
    if PDF_START.match(content):
        from reviewdesk.scoring import pdf

        return [partial(pdf.render_page, content, number, check_size) for number in range(pdf.count_pages(content))]
    may_be_heic = content[4:8] == b"ftyp" and content[8:12] not in (b"avif", b"avis")
    image = Image.open(io.BytesIO(content), formats=FORMATS + (_register_heic() if may_be_heic else ()))
    return [partial(_at_frame, image, frame) for frame in page_frames(image)]


def page_frames(image: Image.Image) -> list[int]:
    """The frames that are pages. Thumbnails and masks are not, nor are an MPO's previews and depth maps.

    Those of a HEIC or AVIF are not frames at all. The image is left at the frame that it was at.
    """
    start = image.tell()
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return [start] if _is_page(image) else []
    frames = range(getattr(image, "n_frames", 1))
    pages = [frame for frame in frames if image.format != "TIFF" or _is_page(_at_frame(image, frame))]
    _at_frame(image, start)
    return pages


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ValueError("no pixels, or too many")


def _is_page(image: Image.Image) -> bool:
    """A camera's raw file is a TIFF of which Pillow reads only the preview."""
    tags = getattr(image, "tag_v2", {})
    reduced_or_mask = tags.get(NEW_SUBFILE_TYPE, 0) & 0b101 or tags.get(OLD_SUBFILE_TYPE) == 2
    return not reduced_or_mask and DNG_VERSION not in tags


def _at_frame(image: Image.Image, frame: int) -> Image.Image:
    if image.tell() != frame:
        image.seek(frame)
    return image


@cache
def _register_heic() -> tuple[str, ...]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return ("HEIF",)
