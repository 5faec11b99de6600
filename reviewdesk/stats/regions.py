"""Place a defect's box, and choose the background regions to compare it with. Neither depends on a model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing

from reviewdesk.stats.arrays import Floats

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

MAX_OVERSHOOT = 0.02  # how far a box may cross the image's edge, as a fraction of the image
INK_RATIO = 2  # a background's ink is within this factor of the defect's
INK_NOISE = 4  # grey levels of ink that count as none

# Why a case has no region to test.
FAULTS = {
    "no_box": "no defect box",
    "bad_box": "a box with a side missing, or with no area",
    "outside": "a box outside the image (sides are fractions from 0 to 1)",
    "too_large": "a box so large that no background region fits",
    "cropped": "a box that the model's crop leaves out",
    "no_like_ink": "no background region with a like amount of ink",
    "nonfinite": "logits that are not finite when a region is hidden",
}


class Regions(NamedTuple):
    defect: Box
    backgrounds: list[Box]
    ink: float  # grey levels by which the defect region is darker than the paper, on average
    background_ink: float


def box_fault(sides: Sequence[float | None]) -> str | None:
    """Why a box, given as fractions of the image, cannot be tested, as far as its coordinates tell."""
    given = [side for side in sides if side is not None and math.isfinite(side)]
    if len(given) < 4:
        return "bad_box" if given else "no_box"
    left, top, right, bottom = given
    if min(given) < -MAX_OVERSHOOT or max(given) > 1 + MAX_OVERSHOOT or min(right, bottom) < 0 or max(left, top) > 1:
        return "outside"
    if left >= right or top >= bottom:
        return "bad_box"
    return "too_large" if max(left, 1 - right) < right - left and max(top, 1 - bottom) < bottom - top else None


def place(sides: Sequence[float], frame: Box) -> Box:
    """Convert a box from fractions of an image to pixels of the input, where the image fills `frame`. Never empty."""

    def span(axis: int) -> tuple[int, int]:
        (low, high), (start, end) = sides[axis::2], frame[axis::2]
        first = min(max(start + round(low * (end - start)), start), end - 1)
        return first, min(max(start + round(high * (end - start)), first + 1), end)

    (left, right), (top, bottom) = span(0), span(1)
    return left, top, right, bottom


def visible_part(box: Box, frame: Box) -> Box | None:
    """What a crop to `frame` keeps of a box, if anything. The model can only have used that part of a defect."""
    left, top, right, bottom = *map(max, box[:2], frame[:2]), *map(min, box[2:], frame[2:])
    return (left, top, right, bottom) if left < right and top < bottom else None


def choose_regions(grey: Floats, paper: float, frame: Box, defect: Box, most: int) -> Regions:
    """Up to `most` regions of the defect's size, within `frame` and clear of the defect, with a like amount of ink.

    Best match first. A dark table is as dark as ink, so thin strokes (a black top-hat filter) are matched too.
    """
    image = grey[frame[1] : frame[3], frame[0] : frame[2]]
    x, y, width, height = defect[0] - frame[0], defect[1] - frame[1], defect[2] - defect[0], defect[3] - defect[1]
    ink = (paper - _window_means(image, height, width)).clip(0)  # by the region's top left corner
    strokes = _window_means(grey_closing(image, max(3, min(image.shape) // 10)) - image, height, width)
    mismatch = sum(np.abs(np.log((amount + INK_NOISE) / (amount[y, x] + INK_NOISE))) for amount in (ink, strokes))
    rows, columns = np.indices(ink.shape)
    free = (ink >= ink[y, x] / INK_RATIO) & (ink <= ink[y, x] * INK_RATIO + INK_NOISE)
    free &= (abs(rows - y) >= height) | (abs(columns - x) >= width)

    backgrounds: list[Box] = []
    inks = []
    while free.any() and len(backgrounds) < most:
        top, left = divmod(int(np.where(free, mismatch, np.inf).argmin()), ink.shape[1])
        free &= (abs(rows - top) >= height / 2) | (abs(columns - left) >= width / 2)
        backgrounds.append((frame[0] + left, frame[1] + top, frame[0] + left + width, frame[1] + top + height))
        inks.append(ink[top, left])
    return Regions(defect, backgrounds, float(ink[y, x]), float(np.mean(inks or [0])))


def _window_means(values: Floats, height: int, width: int) -> Floats:
    """The mean of every window of this size, from a summed-area table."""
    sums = np.pad(values.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    corners = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    return corners / (height * width)
