"""Read an image file, and decode, rotate and resize it to the pixels that a model takes."""

import errno
import io
import os
import stat
import struct
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from reviewdesk.storage.s3 import SCHEME, S3Path

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF")  # JPEG includes MPO; HEIC is added when one is met
MAX_PIXELS = 260_000_000
MAX_SIDE = 100_000  # resizing needs memory by the length of a side
MAX_BYTES = 2**30
EXIF_ERRORS = (SyntaxError, TypeError, ValueError, AttributeError, ZeroDivisionError, struct.error)

ImagePath = str | os.PathLike[str] | S3Path | None
Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels of the model's input

# Pillow has only a process-wide limit, and its default refuses a 200-megapixel phone photo.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
# Reusing up to 16 freed blocks of 16 MB avoids page faults, which take a fifth of the time of a full decode.
Image.core.set_blocks_max(max(Image.core.get_blocks_max(), 16))
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class Preprocessing:
    height: int
    width: int
    channels: int
    mean: Sequence[float]  # of pixels scaled to 0..1: one value, or one a channel
    std: Sequence[float]
    resize: Literal["stretch", "pad"]

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def mode(self) -> str:
        return "L" if self.channels == 1 else "RGB"

    def fitted(self, width: int, height: int) -> tuple[int, int]:
        """The width and height that an upright image has inside the model's input."""
        if self.resize == "stretch":
            return self.width, self.height
        scale = min(self.width / width, self.height / height)
        return max(1, round(width * scale)), max(1, round(height * scale))

    def frame(self, width: int, height: int) -> Box:
        """The box that an upright image of this size occupies in the model's input. The rest is padding."""
        width, height = self.fitted(width, height)
        left, top = (self.width - width) // 2, (self.height - height) // 2
        return left, top, left + width, top + height


class BadImage(Exception):
    """A permanent fault of the image itself. `reason` becomes the fallback reason of its case."""

    def __init__(self, reason: Literal["missing_image", "unreadable_image"]) -> None:
        super().__init__(reason)
        self.reason = reason


def load_image(path: ImagePath, preprocessing: Preprocessing, scaled: bool = False) -> NDArray[np.uint8]:
    """The model's input before normalisation, as (height, width, channels).

    `scaled` decodes a JPEG at the smallest of 1/8, 1/4 and 1/2 that still covers the input. A fault of the machine
    (a failing disk, no memory) is not turned into `BadImage`, since the resulting fallback would be permanent.
    """
    return decode_image(read_image(path), preprocessing, scaled)[0]


def decode_image(content: bytes, preprocessing: Preprocessing, scaled: bool) -> tuple[NDArray[np.uint8], Box]:
    """The pixels that `load_image` gives, and the box that the image occupies in them."""
    image = upright_image(content, preprocessing, scaled)
    pixels = np.asarray(_resize_and_pad(image, preprocessing).convert(preprocessing.mode)).reshape(preprocessing.shape)
    return pixels, preprocessing.frame(*image.size)


def upright_image(content: bytes, preprocessing: Preprocessing, scaled: bool) -> Image.Image:
    """The decoded image before it is resized: rotated by its EXIF, opaque, and with 8 bits a channel."""
    formats = _register_heic() if content[4:8] == b"ftyp" else FORMATS
    try:
        return _decode(content, formats, preprocessing, scaled)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's parsers raise a dozen types
        if "out of memory" in str(error):
            raise MemoryError("No memory was left to decode an image.") from error
        raise BadImage("unreadable_image") from error


def read_image(path: ImagePath) -> bytes:
    """Reading is separate from decoding, so that an I/O error is not mistaken for a corrupt image."""
    if isinstance(path, str) and path.startswith(SCHEME):
        path = S3Path(path)
    if isinstance(path, S3Path):
        if (content := path.read(MAX_BYTES + 1)) is None or len(content) > MAX_BYTES:
            raise BadImage("missing_image" if content is None else "unreadable_image")
        return content
    try:
        if not path or not stat.S_ISREG((status := Path(path).stat()).st_mode):
            raise BadImage("missing_image")
        if status.st_size > MAX_BYTES:
            raise BadImage("unreadable_image")
        return Path(path).read_bytes()
    except ValueError:  # a NUL in the path
        raise BadImage("missing_image") from None
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP):
            raise BadImage("missing_image") from None
        if isinstance(error, PermissionError):
            raise BadImage("unreadable_image") from error
        error.filename = path
        raise


@cache
def _register_heic() -> tuple[str, ...]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return ("HEIF",)


def _decode(content: bytes, formats: tuple[str, ...], preprocessing: Preprocessing, scaled: bool) -> Image.Image:
    image = Image.open(io.BytesIO(content), formats=formats)
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise ValueError("too many pixels")
    if scaled and image.format in ("JPEG", "MPO"):
        image.draft(preprocessing.mode, _draft_size(image, preprocessing))
    image.load()
    # Pillow rotates the pixels before it rewrites the EXIF, so a malformed tag fails only the rewrite.
    with suppress(*EXIF_ERRORS):
        ImageOps.exif_transpose(image, in_place=True)
    return _flatten(image, preprocessing.mode)


def _draft_size(image: Image.Image, preprocessing: Preprocessing) -> tuple[int, int]:
    """The size that the model needs, before EXIF rotation."""
    with suppress(*EXIF_ERRORS):
        if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
            height, width = preprocessing.fitted(image.height, image.width)
            return width, height
    return preprocessing.fitted(image.width, image.height)


def _flatten(image: Image.Image, mode: str) -> Image.Image:
    """Convert to 8 bits a channel, and composite transparency on white. Grey stays grey, which resizes faster."""
    if image.mode in ("I", "F"):
        raise ValueError("32-bit samples have no agreed white")
    if image.mode.startswith("I;16"):
        samples = np.asarray(image)
        grey = (samples >> 8).astype(np.uint8)
        if "transparency" in image.info:
            grey[samples == image.info["transparency"]] = 255
        image = Image.fromarray(grey)
    elif image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode in (mode, "L") else image.convert(mode)


def _resize_and_pad(image: Image.Image, preprocessing: Preprocessing) -> Image.Image:
    corner = preprocessing.frame(*image.size)[:2]
    image = image.resize(preprocessing.fitted(*image.size), Image.Resampling.BILINEAR)
    if preprocessing.resize == "stretch":
        return image
    page = Image.new(image.mode, (preprocessing.width, preprocessing.height), "white")
    page.paste(image, corner)
    return page
