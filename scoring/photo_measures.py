"""A photo's brightness, sharpness and megapixels, by which a change in the photos can be told from one in the model.

The first two are measured at a fixed grid of points in the resized photo. They are therefore cheap, and nearly the same
whatever size the model takes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LINES = 24  # rows, and as many columns
LENGTH = 128  # points on each
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R 601, as in Pillow
DECIMALS = 4


class Measures(NamedTuple):
    brightness: float  # the mean grey level, from 0 for black to 1 for white
    sharpness: float  # from 0 to 1, whatever the brightness and contrast
    megapixels: float


MEASURES = Measures._fields


def measure(pixels: NDArray[np.uint8], megapixels: float) -> Measures:
    """Of (height, width, 1 or 3). Sharpness is half the ratio of second to first differences.

    A step from one point to the next has 1, a step spread evenly over n points has 1/n, and a blank image has 0.
    """
    height, width = pixels.shape[:2]
    points = pixels.reshape(height * width, -1).take(_points(height, width), axis=0)
    lines = points @ LUMA if points.shape[2] == 3 else points.astype(np.float32)
    first = lines[1:] - lines[:-1]
    second = first[1:] - first[:-1]
    total, slopes, bends = (float(values.sum()) for values in (lines, np.abs(first), np.abs(second)))
    return Measures(round(total / lines.size / 255, DECIMALS), round(bends / max(2 * slopes, 1), DECIMALS), megapixels)


@lru_cache(64)
def _points(height: int, width: int) -> NDArray[np.intp]:
    """Flat indices of evenly spaced points on evenly spaced columns and rows, as (LENGTH, 2 * LINES)."""
    along, across = (np.arange(LENGTH)[:, None] + 0.5) / LENGTH, (np.arange(LINES) + 0.5) / LINES
    columns = (along * height).astype(np.intp) * width + (across * width).astype(np.intp)
    rows = (across * height).astype(np.intp) * width + (along * width).astype(np.intp)
    return np.hstack([columns, rows])
