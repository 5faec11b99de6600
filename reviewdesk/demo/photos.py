"""Real receipts from a folder of photos or scans, to capture in place of made-up ones."""

import csv
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from reviewdesk.demo.captures import HEIGHT, WIDTH
from reviewdesk.demo.receipts import Receipt
from reviewdesk.errors import UsageError
from reviewdesk.files import sha256
from reviewdesk.progress import progress_bar
from reviewdesk.scoring.images import BadImage, load_image
from reviewdesk.scoring.preprocessing import Preprocessing

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif")
MIN_RECEIPTS = 10  # two for each population, and two for the traffic
PAGE = Preprocessing(height=1100, width=800, channels=1, mean=[0], std=[1], resize="pad")

log = logging.getLogger(__name__)


def read_photos(folder: Path, most: int, skip: Path) -> list[Receipt]:
    """Up to `most` receipts, shuffled, from the images anywhere in `folder` except under `skip`."""
    folder = folder.resolve()
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give --photos a folder of receipt photos.")
    photos = list(_by_receipt(folder, skip).items())
    Random("photos").shuffle(photos)
    with ThreadPoolExecutor(4) as pool:
        read = pool.map(lambda item: Receipt(item[0], list(filter(None, map(_read_view, item[1])))), photos[:most])
        progress = progress_bar("Reading photos", len(photos[:most]), "receipt", read)
        receipts = [receipt for receipt in progress if receipt.views]
    if len(receipts) < MIN_RECEIPTS:
        raise UsageError(
            f"The demo needs photos of at least {MIN_RECEIPTS} different receipts, and {folder} has {len(receipts)}. "
            "Add more (JPEG, PNG, WebP, TIFF or HEIC; some hundreds are best), or leave out --photos."
        )
    return receipts


def _by_receipt(folder: Path, skip: Path) -> dict[str, list[Path]]:
    """Each receipt's photos, without duplicates. A photo that is not in the index is a separate receipt."""
    index = _index(folder / "index.csv")
    paths = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and path.is_file()
        and not path.is_relative_to(skip)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    originals: dict[str, Path] = {}
    for path in sorted(paths, key=lambda path: (path not in index, path)):
        originals.setdefault(sha256(path), path)
    receipts: dict[str, list[Path]] = {}
    for path in originals.values():
        receipts.setdefault(index.get(path, path.relative_to(folder).as_posix()), []).append(path)
    return receipts


def _index(path: Path) -> dict[Path, str]:
    if not path.is_file():
        return {}
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = csv.DictReader(file, restval="")
        if not {"image", "receipt_id"} <= set(rows.fieldnames or ()):
            raise UsageError(f"{path} needs the columns image and receipt_id. Mend its first line, or remove it.")
        named = {row["image"].strip(): row["receipt_id"].strip() for row in rows}
    return {Path(os.path.normpath(path.parent / image)): receipt for image, receipt in named.items() if receipt}


def _read_view(path: Path) -> Callable[[], Image.Image] | None:
    try:
        page = Image.fromarray(load_image(path, PAGE, scaled=True)[..., 0])
    except BadImage:
        log.warning("%s cannot be read as an image, and is left out.", path)
        return None
    paper = _crop_to_print(page)
    if min(paper.size) < 32:
        log.warning("%s is too narrow to be a receipt, and is left out.", path)
        return None
    paper = ImageOps.contain(paper, (WIDTH * 5 // 4, HEIGHT * 5 // 4))
    # A capture with no defect is labelled readable, so faded print is first brought up to full contrast.
    return ImageOps.autocontrast(paper, cutoff=(0.5, 0)).copy


def _crop_to_print(page: Image.Image) -> Image.Image:
    """Crop to the print plus a margin, so that a small receipt fills the image and `cut_off` removes some print."""
    page = page.crop(ImageOps.invert(page).getbbox())  # the white that `PAGE` pads with
    small = page.reduce(2)
    ink = np.asarray(small.filter(ImageFilter.BoxBlur(3)), np.int16) - np.asarray(small) > 12
    if ink.sum() < 100:
        return page
    (top, bottom), (left, right) = (2 * np.quantile(places, (0.01, 0.99)) for places in np.nonzero(ink))
    margin = 8 + 0.05 * (right - left)
    right, bottom = min(right + margin, page.width), min(bottom + margin, page.height)
    return page.crop((max(left - margin, 0), max(top - margin, 0), right, bottom))
