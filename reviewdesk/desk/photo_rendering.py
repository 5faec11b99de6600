"""A case's image as a JPEG that any browser shows: upright, 8-bit, of bounded size, and with no metadata.

Scoring's decoder reads it, in a child process and under the same limits, so the page shows every image that can be
scored, and a file that crashes or hangs the decoder cannot take the server down.
"""

import io
import math
from dataclasses import dataclass

from PIL import Image, ImageDraw

from reviewdesk.scoring.decoders import idle_decoders, read_and_decode
from reviewdesk.scoring.images import Content, ImagePath, count_pages, upright_image
from reviewdesk.scoring.preprocessing import Preprocessing

MAX_SHOWN_PIXELS = 13_000_000  # a phone's usual 12 megapixels are not scaled, since a reviewer may judge sharpness
LONGEST_SIDE = 16_000
MAX_SHOWN_PAGES = 10
QUALITY = 90


@dataclass(frozen=True)
class _ForScreen(Preprocessing):
    def fitted(self, width: int, height: int) -> tuple[int, int]:
        factor = _reduction(width, height, self.width)
        return max(1, width // factor), max(1, height // factor)


def render_photo(path: ImagePath, longest_side: int = LONGEST_SIDE) -> bytes | str:
    """The JPEG, or else the fallback reason. A fault of the disk or of S3 is raised."""
    screen = _ForScreen(longest_side, longest_side, channels=3, mean=[0], std=[1], resize="pad")
    return read_and_decode(idle_decoders(_as_jpeg), screen, True, path)


def _as_jpeg(content: Content, screen: Preprocessing, scaled: bool) -> bytes:
    if isinstance(content, bytes) and (pages := count_pages(content)) > 1:
        image = _stacked(content, pages, screen)
    else:
        image, _ = upright_image(content, screen, scaled)
    image = image.reduce(_reduction(*image.size, screen.width))
    image.info.clear()
    image.save(encoded := io.BytesIO(), "JPEG", quality=QUALITY)
    return encoded.getvalue()


def _stacked(content: bytes, count: int, screen: Preprocessing) -> Image.Image:
    """A document's pages, one below another, each under its number."""
    shown, pages = min(count, MAX_SHOWN_PAGES), []
    for number in range(shown):
        page, _ = upright_image(content, screen, False, number)
        pages.append(page.reduce(_reduction(page.width, page.height * shown, LONGEST_SIDE)))
    width = max(page.width for page in pages)
    band, top = min(max(width // 25, 12), 100), 0
    stack = Image.new("RGB", (width, sum(page.height + band for page in pages)), "dimgrey")
    rest = f" (only {shown} are shown)" if count > shown else ""
    for number, page in enumerate(pages, 1):
        ImageDraw.Draw(stack).text((band / 4, top), f"Page {number} of {count}{rest}", "white", font_size=0.8 * band)
        stack.paste(page, (0, top + band))
        top += band + page.height
    return stack


def _reduction(width: int, height: int, longest_side: int) -> int:
    """A power of two, since a JPEG decodes straight to those sizes, several times faster than it can be resized."""
    excess = max(1, math.sqrt(width * height / MAX_SHOWN_PIXELS), max(width, height) / longest_side)
    return 2 ** math.ceil(math.log2(excess))
