"""The `[model]` settings, and the geometry that they give an image. Sizes are rounded as in timm and torchvision."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels of the model's input
Resize = Literal["stretch", "pad", "crop", "squash"]
Interpolation = Literal["bilinear", "bicubic", "lanczos", "nearest"]
CropRounding = Literal["even", "down"]
Resizer = Literal["pillow", "torch"]


@dataclass(frozen=True)
class Preprocessing:
    """The defaults are what a release does that was made before a setting existed."""

    height: int
    width: int
    channels: int
    mean: Sequence[float]  # of pixels scaled to 0..1: one value, or one a channel
    std: Sequence[float]
    resize: Resize
    _: KW_ONLY
    crop_fraction: float = 0.875
    crop_rounding: CropRounding = "even"
    interpolation: Interpolation = "bilinear"
    resizer: Resizer = "pillow"

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def model_shape(self) -> tuple[int, int, int]:
        return self.channels, self.height, self.width

    @property
    def mode(self) -> str:
        return "L" if self.channels == 1 else "RGB"

    @property
    def crops(self) -> bool:
        return self.resize in ("crop", "squash")

    def fitted(self, width: int, height: int) -> tuple[int, int]:
        """The width and height to which an upright image is resized, before it is padded or cropped."""
        if self.resize == "stretch":
            return self.width, self.height
        if self.resize == "pad":
            scale = min(self.width / width, self.height / height)
            return max(1, round(width * scale)), max(1, round(height * scale))
        across, down = math.floor(self.width / self.crop_fraction), math.floor(self.height / self.crop_fraction)
        if self.resize == "squash":
            return across, down
        if across == down:
            return across * width // min(width, height), down * height // min(width, height)
        ratio = min(width / across, height / down)
        return round(width / ratio), round(height / ratio)

    def frame(self, width: int, height: int) -> Box:
        """Where an upright image of this size lies in the model's input. A cropped one reaches past its edges."""
        width, height = self.fitted(width, height)
        left, top = self._offset(self.width, width), self._offset(self.height, height)
        return left, top, left + width, top + height

    def _offset(self, side: int, image: int) -> int:
        if image <= side:
            return (side - image) // 2
        return -(round((image - side) / 2) if self.crop_rounding == "even" else (image - side) // 2)


def clipped(box: Box, width: int, height: int) -> Box:
    """The part of a box that lies within an input of this size. It has no area if there is none."""
    left, top, right, bottom = (min(max(side, 0), most) for side, most in zip(box, (width, height) * 2, strict=True))
    return left, top, right, bottom


def fraction_for(side: int, resized: int) -> float:
    """The shortest `crop_fraction` under which a side of the input is cut from `resized` pixels."""
    fractions = (math.floor(side / resized * 10**places) / 10**places for places in range(3, 10))
    return next(fraction for fraction in fractions if math.floor(side / fraction) == resized)
