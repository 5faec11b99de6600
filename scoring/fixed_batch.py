"""A release's golden test: generated images, whose recorded decisions a machine must reproduce before it scores."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from reviewdesk.scoring.engine import score
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.model import Model

FOLDER = "fixed_batch"
DECISIONS = "decisions.json"

# Far above the rounding differences between processors, and far below the effect of wrong weights or preprocessing.
LOGIT_TOLERANCE = 0.01
CONFIDENCE_TOLERANCE = 0.01


def draw(folder: Path) -> list[Path]:
    paths = [folder / f"{number}.jpg" for number in range(4)]
    for number, path in enumerate(paths):
        _page(number).save(path, quality=60)
    return paths


def record(release: Path, model: Model, manifest: Manifest) -> pa.Table:
    """Draw the images in a release's folder, and record and return their decisions."""
    folder = release / FOLDER
    folder.mkdir()
    paths = draw(folder)
    decisions = _decide(model, manifest, paths)
    rows = decisions.add_column(0, "image", [[path.name for path in paths]]).to_pylist()
    (folder / DECISIONS).write_text(json.dumps(rows, indent=2) + "\n", "utf-8")
    return decisions


def differences(release: Path, model: Model, manifest: Manifest) -> list[str]:
    """The names of the images whose results differ from the recorded ones."""
    paths, recorded = _recorded(release)
    pairs = zip(recorded, _decide(model, manifest, paths).to_pylist(), strict=True)
    return [old["image"] for old, new in pairs if not _matches(old, new, manifest.threshold)]


def recorded_logits(release: Path, classes: int) -> tuple[list[Path], NDArray[np.float64]]:
    """The images, and their float32 logits, which are NaN for a fallback."""
    paths, recorded = _recorded(release)
    return paths, np.array([row["logits"] or [np.nan] * classes for row in recorded])


def _decide(model: Model, manifest: Manifest, paths: Sequence[Path]) -> pa.Table:
    logits, fallbacks = score(model, paths, manifest.scaled_decoding)
    return manifest.policy.decide(manifest.policy.predict(logits, pa.array(fallbacks, pa.string())))


def _recorded(release: Path) -> tuple[list[Path], list[dict[str, Any]]]:
    rows = json.loads((release / FOLDER / DECISIONS).read_bytes())
    return [release / FOLDER / row["image"] for row in rows], rows


def _matches(old: dict[str, Any], new: dict[str, Any], threshold: float) -> bool:
    if old["logits"] is None or new["logits"] is None:
        return old["reason"] == new["reason"]
    borderline = abs(old["confidence"] - threshold) < CONFIDENCE_TOLERANCE
    close = np.allclose(new["logits"], old["logits"], rtol=1e-3, atol=LOGIT_TOLERANCE)
    return close and (borderline or old["decision"] == new["decision"])


def _page(number: int) -> Image.Image:
    """Lines of marks on tinted paper, each page longer and more blurred than the last. No user's image is copied."""
    random = np.random.default_rng(number)
    page = Image.new("RGB", (520, 640 + 160 * number), tuple(random.integers(190, 256, 3).tolist()))
    draw = ImageDraw.Draw(page)
    for top in range(40, page.height - 40, 28):
        for left in range(30, int(random.integers(150, 490)), 16):
            draw.rectangle((left, top, left + int(random.integers(2, 12)), top + 14), fill=(30, 30, 60))
    return page.filter(ImageFilter.GaussianBlur(2 * number))
