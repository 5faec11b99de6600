"""Simulated devices, and their captures of a receipt: readable, blurred or cut off."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from reviewdesk.demo.receipts import Receipt
from reviewdesk.progress import progress_bar

Box = tuple[float, float, float, float]  # left, top, right and bottom, as fractions of the image
Range = tuple[float, float]

CLASSES = ("readable", "blurred", "cut_off")
WIDTH, HEIGHT = 280, 448
FOLDER = "images"


@dataclass(frozen=True)
class Device:
    name: str
    share: float  # of weekday traffic
    weekend_share: float
    background: Range  # grey level of what the paper lies on
    tilt: float  # degrees, either way
    softness: Range  # blur radius of a good capture, in pixels
    exposure: Range
    noise: float  # grey levels
    quality: int  # JPEG
    tint: tuple[float, float, float]


DEVICES = (
    Device("phone-a", 0.40, 0.52, (30, 160), 4, (0.0, 0.7), (0.85, 1.0), 2, 75, (1.0, 0.97, 0.92)),
    Device("phone-b", 0.28, 0.34, (30, 160), 6, (0.2, 0.9), (0.7, 1.0), 3, 65, (0.95, 0.97, 1.0)),
    Device("scanner", 0.25, 0.06, (185, 215), 1, (0.0, 0.4), (0.97, 1.0), 1, 75, (1.0, 1.0, 1.0)),
    Device("old-kiosk", 0.07, 0.08, (70, 170), 7, (0.6, 1.3), (0.4, 0.65), 7, 40, (0.92, 1.0, 0.88)),
)


@dataclass(frozen=True)
class Shot:
    """The specification of one image. `case_id` is its random seed."""

    case_id: str
    receipt: Receipt
    device: Device
    label: str

    @property
    def image(self) -> str:
        return f"{FOLDER}/{self.case_id}.jpg"


def shoot(shots: Sequence[Shot], root: Path, title: str) -> list[Box | None]:
    """Write each shot's image under `root`, and return its defect box."""

    def write(shot: Shot) -> Box | None:
        rng = Random(shot.case_id)
        image, defect = capture(rng.choice(shot.receipt.views)(), shot.device, shot.label, rng)
        image.save(root / shot.image, quality=shot.device.quality)
        return defect

    (root / FOLDER).mkdir(exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        return list(progress_bar(title, len(shots), over=pool.map(write, shots)))


def capture(paper: Image.Image, device: Device, label: str, rng: Random) -> tuple[Image.Image, Box | None]:
    """The device's picture of the paper, and its defect box. Mild defects are hard to see, as real ones are."""
    edge = rng.choice(("left", "top", "right", "bottom")) if label == "cut_off" else None
    if edge:
        paper = _crop_edge(paper, edge, rng.triangular(0.12, 0.45, 0.25))
    scale = min(WIDTH / paper.width, HEIGHT / paper.height) * rng.uniform(0.74, 0.96)
    paper = paper.resize((math.ceil(paper.width * scale), math.ceil(paper.height * scale)), Image.Resampling.BILINEAR)
    x = WIDTH / 2 + rng.uniform(-0.45, 0.45) * (WIDTH - paper.width)
    y = HEIGHT / 2 + rng.uniform(-0.45, 0.45) * (HEIGHT - paper.height)
    angle = rng.triangular(-device.tilt, device.tilt)
    defect = None
    if edge:
        x, y, defect = _align_with_edge(edge, paper, x, y, angle)
    image = _place_on_table(paper, x, y, angle, rng.uniform(*device.background), rng)
    if label == "blurred":
        local = rng.random() < 0.5
        image, defect = _blur_band(image, paper, x, y, rng) if local else (_blur_all(image, rng), (0, 0, 1, 1))
    return _apply_camera(image, device, rng), defect


def _box(left: float, top: float, right: float, bottom: float) -> Box:
    """Convert pixels to fractions of the image, clipped to the frame."""
    return max(left / WIDTH, 0), max(top / HEIGHT, 0), min(right / WIDTH, 1), min(bottom / HEIGHT, 1)


def _crop_edge(paper: Image.Image, edge: str, lost: float) -> Image.Image:
    """Crop a fraction from one edge. The rest is scaled like a whole receipt, so size does not leak the label."""
    left, top, right, bottom = (lost * (edge == side) for side in ("left", "top", "right", "bottom"))
    return paper.crop((left * paper.width, top * paper.height, (1 - right) * paper.width, (1 - bottom) * paper.height))


def _align_with_edge(edge: str, paper: Image.Image, x: float, y: float, angle: float) -> tuple[float, float, Box]:
    """The centre that puts the cropped side just outside the frame, and the defect box: a strip along that edge."""
    skew, strip = abs(math.sin(math.radians(angle))), 56
    dx, dy = (paper.width - skew * paper.height) / 2 - 2, (paper.height - skew * paper.width) / 2 - 2
    left, top, right, bottom = x - paper.width / 2, y - paper.height / 2, x + paper.width / 2, y + paper.height / 2
    return {
        "left": (dx, y, _box(0, top, strip, bottom)),
        "top": (x, dy, _box(left, 0, right, strip)),
        "right": (WIDTH - dx, y, _box(WIDTH - strip, top, WIDTH, bottom)),
        "bottom": (x, HEIGHT - dy, _box(left, HEIGHT - strip, right, HEIGHT)),
    }[edge]


def _place_on_table(paper: Image.Image, x: float, y: float, angle: float, level: float, rng: Random) -> Image.Image:
    """The paper with its centre at (x, y), rotated by `angle`, on a mottled surface of about grey `level`."""
    mottle = np.array([[level + rng.uniform(-10, 10) for _ in range(4)] for _ in range(6)], np.uint8)
    table = Image.fromarray(mottle).resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR)
    outline = Image.new("L", paper.size, 255).rotate(angle, expand=True)
    paper = paper.rotate(angle, Image.Resampling.BILINEAR, expand=True, fillcolor=round(level))
    table.paste(paper, (round(x - paper.width / 2), round(y - paper.height / 2)), outline)
    return table


def _blur_all(image: Image.Image, rng: Random) -> Image.Image:
    """Defocus or motion blur over the whole image."""
    radius = rng.triangular(0.8, 3.2, 1.5)
    radii = rng.choice([(radius, radius), (radius, radius), (1.6 * radius, 0.6), (0.6, 1.6 * radius)])
    return image.filter(ImageFilter.GaussianBlur(radii))


def _blur_band(image: Image.Image, paper: Image.Image, x: float, y: float, rng: Random) -> tuple[Image.Image, Box]:
    """Blur one band, as a greasy lens would. Bands with more print are more likely to be chosen."""
    detail = np.abs(np.diff(np.asarray(paper, np.int16), axis=1)).sum(axis=1) + 1
    half = math.ceil(paper.height * rng.uniform(0.12, 0.17))
    within = np.convolve(detail, np.ones(2 * half), "valid")
    top = y - paper.height / 2 + rng.choices(range(len(within)), list(within**3))[0]
    band = (x - paper.width / 2, top, x + paper.width / 2, top + 2 * half)
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).rounded_rectangle(band, half // 2, 255)
    blurred = image.filter(ImageFilter.GaussianBlur(rng.triangular(1.2, 4.0, 2.4)))
    return Image.composite(blurred, image, mask.filter(ImageFilter.BoxBlur(3))), _box(*band)


def _apply_camera(image: Image.Image, device: Device, rng: Random) -> Image.Image:
    """Apply the device's lens blur, uneven lighting, sensor noise and tint."""
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(*device.softness))), np.float32)
    light = np.linspace(rng.uniform(*device.exposure), rng.uniform(*device.exposure), HEIGHT, dtype=np.float32)
    grain = np.frombuffer(rng.randbytes(pixels.size), np.int8).reshape(pixels.shape) * np.float32(device.noise / 74)
    grey = Image.fromarray((pixels * light[:, None] + grain).clip(0, 255).astype(np.uint8))
    return Image.merge("RGB", [grey.point((np.arange(256) * gain).astype(int).tolist()) for gain in device.tint])
