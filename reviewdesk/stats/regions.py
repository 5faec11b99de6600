"""A defect's box, and the background regions that it is compared with. No model has a say in either."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing

from reviewdesk.stats.arrays import Floats

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

SLACK = 0.02  # of the image, by which a drawn box may overshoot its edge
LIKE = 2  # a like amount of ink is within this factor
GRAIN = 4  # grey levels of ink that are not told from none

# Why a case has no region to test.
FAULTS = {
    "no_box": "no defect box",
    "bad_box": "a box with a side missing, or with no area",
    "outside": "a box outside the image (sides are fractions from 0 to 1)",
    "too_large": "a box so large that no background region fits",
    "no_like_ink": "no background region with a like amount of ink",
    "nonfinite": "logits that are not finite when a region is hidden",
}


class Regions(NamedTuple):
    defect: Box
    backgrounds: list[Box]
    ink: float  # grey levels by which the defect region is darker than the paper, on average
    background_ink: float


def box_fault(sides: Sequence[float | None]) -> str | None:
    """Why a box, given as fractions of the image, cannot be tested, if that shows without the image."""
    given = [side for side in sides if side is not None and math.isfinite(side)]
    if len(given) < 4:
        return "bad_box" if given else "no_box"
    left, top, right, bottom = given
    if min(given) < -SLACK or max(given) > 1 + SLACK or min(right, bottom) < 0 or max(left, top) > 1:
        return "outside"
    if left >= right or top >= bottom:
        return "bad_box"
    return "too_large" if max(left, 1 - right) < right - left and max(top, 1 - bottom) < bottom - top else None


def place(sides: Sequence[float], frame: Box) -> Box:
    """A box in fractions of an image, as pixels of the input in which the image fills `frame`. It is never empty."""

    def span(axis: int) -> tuple[int, int]:
        (low, high), (start, end) = sides[axis::2], frame[axis::2]
        first = min(max(start + round(low * (end - start)), start), end - 1)
        return first, min(max(start + round(high * (end - start)), first + 1), end)

    (left, right), (top, bottom) = span(0), span(1)
    return left, top, right, bottom


def choose_regions(grey: Floats, paper: float, frame: Box, defect: Box, most: int) -> Regions:
    """Up to `most` regions of the defect's size, within `frame` and clear of the defect, with a like amount of ink.

    The best come first. A dark table is as dark as ink, so they are ranked by their thin strokes as well.
    """
    image = grey[frame[1] : frame[3], frame[0] : frame[2]]
    x, y, width, height = defect[0] - frame[0], defect[1] - frame[1], defect[2] - defect[0], defect[3] - defect[1]
    ink = (paper - _means(image, height, width)).clip(0)  # by the region's top left corner
    strokes = _means(grey_closing(image, max(3, min(image.shape) // 10)) - image, height, width)
    mismatch = sum(np.abs(np.log((amount + GRAIN) / (amount[y, x] + GRAIN))) for amount in (ink, strokes))
    rows, columns = np.indices(ink.shape)
    free = (ink >= ink[y, x] / LIKE) & (ink <= ink[y, x] * LIKE + GRAIN)
    free &= (abs(rows - y) >= height) | (abs(columns - x) >= width)

    backgrounds: list[Box] = []
    inks = []
    while free.any() and len(backgrounds) < most:
        top, left = divmod(int(np.where(free, mismatch, np.inf).argmin()), ink.shape[1])
        free &= (abs(rows - top) >= height / 2) | (abs(columns - left) >= width / 2)
        backgrounds.append((frame[0] + left, frame[1] + top, frame[0] + left + width, frame[1] + top + height))
        inks.append(ink[top, left])
    return Regions(defect, backgrounds, float(ink[y, x]), float(np.mean(inks or [0])))


def _means(values: Floats, height: int, width: int) -> Floats:
    """The mean of every window of this size."""
    sums = np.pad(values.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    corners = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    return corners / (height * width)
