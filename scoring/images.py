"""Read an image, and decode, rotate and resize it to the pixels that a model takes."""

import errno
import os
import stat
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from reviewdesk.errors import UsageError
from reviewdesk.scoring.image_files import MAX_PIXELS, check_size, file_pages, page_frames
from reviewdesk.scoring.photo_measures import Measures, measure
from reviewdesk.scoring.preprocessing import Box, Preprocessing, clipped
from reviewdesk.storage.s3 import SCHEME, S3Path

MAX_BYTES = 2**30
BYTES = (bytes, bytearray, memoryview)
EXIF_ERRORS = (SyntaxError, TypeError, ValueError, AttributeError, ZeroDivisionError, struct.error)

T = TypeVar("T")
ImagePath = str | os.PathLike[str] | S3Path | None
ImageSource = ImagePath | bytes | bytearray | memoryview | Image.Image | NDArray[np.uint8]
Content = bytes | Image.Image  # a file's bytes, or an image that the caller has opened

# Reusing up to 16 freed blocks of 16 MB avoids page faults, which take a fifth of the time of a full decode.
Image.core.set_blocks_max(max(Image.core.get_blocks_max(), 16))
warnings.filterwarnings("ignore", module=r"PIL\.")

_copying = threading.Lock()  # Pillow reads an opened file lazily, and a caller may pass one image many times


class BadImage(Exception):
    """A permanent fault of the image itself. `reason` becomes the fallback reason of its case."""

    def __init__(self, reason: Literal["missing_image", "unreadable_image", "several_pages"]) -> None:
        super().__init__(reason)
        self.reason = reason


class DecodedImage(NamedTuple):
    pixels: NDArray[np.uint8]  # the model's input before normalisation, as (height, width, channels)
    frame: Box  # where the whole image lies in them, or would without its crop
    measures: Measures


def load_image(source: ImageSource, preprocessing: Preprocessing, scaled: bool = False) -> NDArray[np.uint8]:
    """The `pixels` of `decode_image`."""
    return decode_image(source, preprocessing, scaled).pixels


def decode_image(source: ImageSource, preprocessing: Preprocessing, scaled: bool) -> DecodedImage:
    """Decode a path, a file's bytes, a Pillow image or an array, in this process. The source is not changed.

    `scaled` decodes a JPEG file at the smallest of 1/8, 1/4 and 1/2 that still covers the input. A fault of the machine
    (a failing disk, no memory) is not turned into `BadImage`, since the resulting fallback would be permanent.
    """
    image, megapixels = upright_image(content_of(source), preprocessing, scaled)
    frame = preprocessing.frame(*image.size)
    resized = _resize(image, preprocessing)
    return DecodedImage(_place(resized, frame, preprocessing), frame, measure(resized, megapixels))


def upright_image(
    content: Content, preprocessing: Preprocessing, scaled: bool, page: int | None = None
) -> tuple[Image.Image, float]:
    """The image before it is resized (rotated by its EXIF, opaque, 8 bits a channel), and its original megapixels.

    A file of several pages is a `BadImage` unless `page` says which is wanted, since any of them may be the faulty one.
    """
    with _blaming_the_image():
        if isinstance(content, bytes):
            pages = file_pages(content)
            image = (_only(pages) if page is None else pages[page])()
        else:
            image = _copy(content)
        check_size(*image.size)
        megapixels = image.width * image.height / 1e6
        # Scaled decoding averages pixels, which is what `nearest` does not do.
        if scaled and image.format in ("JPEG", "MPO") and preprocessing.interpolation != "nearest":
            image.draft(preprocessing.mode, _draft_size(image, preprocessing))
        image.load()
        # Pillow rotates the pixels before it rewrites the EXIF, so a malformed tag fails only the rewrite.
        with suppress(*EXIF_ERRORS):
            ImageOps.exif_transpose(image, in_place=True)
        return _flatten(image, preprocessing.mode), megapixels


def count_pages(content: bytes) -> int:
    with _blaming_the_image():
        return len(file_pages(content))


def content_of(source: ImageSource) -> Content:
    """Read a path, or check an image in memory. Anything else is the caller's mistake, and no fallback."""
    if source is None or isinstance(source, str | os.PathLike | S3Path):
        return read_image(source)
    if isinstance(source, BYTES):
        if memoryview(source).nbytes > MAX_BYTES:
            raise BadImage("unreadable_image")
        return bytes(source)
    if isinstance(source, np.ndarray):
        return _from_array(source)
    if isinstance(source, Image.Image):
        return _undecoded_jpeg(source) or source
    raise UsageError(
        "An image must be a path, a file's bytes, a Pillow image or a NumPy array of uint8 (height, width, channels), "
        f"not {type(source).__name__}."
    )


def _undecoded_jpeg(image: Image.Image) -> bytes | None:
    """The file of a JPEG that was only opened, so that scaled decoding gives it the pixels of its path."""
    if not isinstance(image, JpegImageFile):
        return None
    with _copying, _blaming_the_image():
        if not (image.tile and image.fp) or image.tell() or image.decoderconfig:  # loaded, at a preview, or drafted
            return None
        image.fp.seek(0)
        return image.fp.read()


def _from_array(array: NDArray[np.uint8]) -> Image.Image:
    if array.dtype != np.uint8:
        raise UsageError(
            f"An image is an array of {array.dtype}, whose range could be 0 to 1, 0 to 255 or any other. "
            "Give its pixels as uint8 from 0 to 255, before any normalisation."
        )
    if array.ndim == 3 and array.shape[0] in (1, 3, 4):
        raise UsageError(
            f"An image is an array of shape {array.shape}, which may have its channels first. Give it as "
            "(height, width, channels), such as array.transpose(1, 2, 0), or as a Pillow image."
        )
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)) or array.shape[1] in (0, 1, 3, 4):
        raise UsageError(
            f"An image is an array of shape {array.shape}. Give one array an image: (height, width) for grey, "
            "or (height, width, channels) for RGB or RGBA."
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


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


@contextmanager
def _blaming_the_image() -> Iterator[None]:
    try:
        yield
    except (BadImage, MemoryError, ImportError):
        raise
    except Exception as error:  # Pillow's parsers raise a dozen types
        if "out of memory" in str(error):
            raise MemoryError("No memory was left to decode an image.") from error
        raise BadImage("unreadable_image") from error


def _only(pages: list[T]) -> T:
    if len(pages) != 1:
        raise BadImage("several_pages" if pages else "unreadable_image")
    return pages[0]


def _copy(image: Image.Image) -> Image.Image:
    """Of a caller's image, which is held to the same rules as its file."""
    with _copying:
        if _only(page_frames(image)) != image.tell():
            raise ValueError("the image is at its thumbnail")
        check_size(*image.size)
        return image.copy()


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


def _resize(image: Image.Image, preprocessing: Preprocessing) -> NDArray[np.uint8]:
    """As (height, width, 1 or 3)."""
    width, height = preprocessing.fitted(*image.size)
    if width * height > MAX_PIXELS:  # a sliver, whose shorter side would be enlarged for a crop
        raise BadImage("unreadable_image")
    if preprocessing.resizer == "pillow":
        resampling = Image.Resampling[preprocessing.interpolation.upper()]
        return np.atleast_3d(np.asarray(image.resize((width, height), resampling)))
    import torch

    nearest = preprocessing.interpolation == "nearest"
    batch = torch.from_numpy(np.atleast_3d(np.array(image))[None]).permute(0, 3, 1, 2)
    mode = "nearest-exact" if nearest else preprocessing.interpolation
    batch = torch.nn.functional.interpolate(batch, (height, width), mode=mode, antialias=not nearest)
    return batch[0].permute(1, 2, 0).contiguous().numpy()


def _place(resized: NDArray[np.uint8], frame: Box, preprocessing: Preprocessing) -> NDArray[np.uint8]:
    """The resized image in its frame, on a white page of the model's shape. Grey is repeated in each channel."""
    left, top, right, bottom = clipped(frame, preprocessing.width, preprocessing.height)
    visible = resized[top - frame[1] : bottom - frame[1], left - frame[0] : right - frame[0]]
    if visible.shape == preprocessing.shape:
        return np.ascontiguousarray(visible)
    page = np.full(preprocessing.shape, 255, np.uint8)
    for channel in range(preprocessing.channels):  # broadcasting along the last axis is several times slower
        page[top:bottom, left:right, channel] = visible[..., channel % visible.shape[2]]
    return page
