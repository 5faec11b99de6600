"""A case's image as a JPEG that any browser shows: upright, 8-bit, of bounded size, and with no metadata.

Scoring's decoder reads it, in a child process and under the same limits, so the page shows every image that can be
scored, and a file that crashes or hangs the decoder cannot take the server down.
"""

import io
import math
from dataclasses import dataclass

from reviewdesk.scoring.decoders import idle_decoders, read_and_decode
from reviewdesk.scoring.images import Content, ImagePath, Preprocessing, upright_image

MOST_PIXELS = 13_000_000  # a phone's usual 12 megapixels are not scaled, since a reviewer may be judging sharpness
LONGEST_SIDE = 16_000
QUALITY = 90


@dataclass(frozen=True)
class _ForScreen(Preprocessing):
    def fitted(self, width: int, height: int) -> tuple[int, int]:
        factor = _reduction(width, height, self.width)
        return max(1, width // factor), max(1, height // factor)


def render_photo(path: ImagePath, longest_side: int = LONGEST_SIDE) -> bytes | str:
    """The JPEG, or else `missing_image` or `unreadable_image`. A fault of the disk or of S3 is raised."""
    screen = _ForScreen(longest_side, longest_side, channels=3, mean=[0], std=[1], resize="pad")
    return read_and_decode(idle_decoders(_as_jpeg), screen, True, path)


def _as_jpeg(content: Content, screen: Preprocessing, scaled: bool) -> bytes:
    image, _ = upright_image(content, screen, scaled)
    image = image.reduce(_reduction(*image.size, screen.width))
    image.info.clear()
    image.save(encoded := io.BytesIO(), "JPEG", quality=QUALITY)
    return encoded.getvalue()


def _reduction(width: int, height: int, longest_side: int) -> int:
    """A power of two, since a JPEG decodes straight to those sizes, several times faster than it can be resized."""
    excess = max(1, math.sqrt(width * height / MOST_PIXELS), max(width, height) / longest_side)
    return 2 ** math.ceil(math.log2(excess))
