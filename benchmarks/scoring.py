"""Time `reviewdesk run` on real scans beside DataLoader, Daft and bare decoding: whole processes, interleaved."""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image
from pillow_heif import register_heif_opener
from processes import HERE, SHARED, WORK, peer, python
from projects import new_project, stored_logits
from scans import FEW, REFERENCE, scans, write_receipts

from reviewdesk.cli.common import table

REFERENCE_SIZE = [REFERENCE.preprocessing[side] for side in ("width", "height")]


class Trial(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    logits: np.ndarray | None = None


def timed(*arguments: object, **options: Path) -> Trial:
    return Trial(*python(*arguments, **options))


def with_peer(script: str, receipts: Path, **options: Path) -> Trial:
    trial = timed(HERE / script, receipts, WORK / "logits.npy", **options)
    return trial._replace(logits=np.load(WORK / "logits.npy"))


def daft() -> Path:
    """With our versions of the libraries that do the work. It needs an older pyarrow than ours."""
    return peer("daft", "daft==0.7.26", *(f"{name}=={version(name)}" for name in ("torch", "numpy", "pillow")))


def with_reviewdesk(row: str, receipts: Path) -> Trial:
    project = new_project(row, receipts)
    return timed("-m", "reviewdesk", "run", "--project", project)._replace(logits=stored_logits(project))


# Each row's way, and the row that it is compared with.
ROWS: dict[str, tuple[Callable[[Path], Trial], str]] = {
    "dataloader": (partial(with_peer, "scoring_with_dataloader.py"), "dataloader"),
    "daft": (lambda receipts: with_peer("scoring_with_daft.py", receipts, interpreter=daft()), "dataloader"),
    "exact": (partial(with_reviewdesk, "exact"), "dataloader"),
    "scaled": (partial(with_reviewdesk, "scaled"), "dataloader"),
    "decode": (partial(timed, HERE / "scoring_decode_only.py"), "decode"),
    "resize": (lambda receipts: timed(HERE / "scoring_decode_only.py", receipts, *REFERENCE_SIZE), "decode"),
    "reference": (partial(with_reviewdesk, "reference"), "decode"),
}


def photo(kind: str) -> Path:
    """A phone's 12-megapixel HEIC, or its pixels as a PNG, or as a JPEG that lies on its side."""
    if kind == "heic":
        return max((SHARED / "data/formats/heif").glob("*.hei[cf]"), key=lambda path: path.stat().st_size)
    register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if kind == "jpeg" else 1
    Image.open(photo("heic")).convert("RGB").save(path := WORK / f"photo.{kind}", quality=92, exif=exif)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--images", type=int, default=200, help="the figures in the docs are for 2000")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--photo", choices=["jpeg", "png", "heic"], help="a 12-megapixel photo in place of the scans")
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    images, count = [photo(arguments.photo)] if arguments.photo else scans(), arguments.images
    few, many = write_receipts(FEW, images), write_receipts(count, images)
    start_up = {row: ROWS[row][0](few).seconds for row in arguments.rows}  # which also fills the bytecode cache
    rounds = [{row: ROWS[row][0](many) for row in arguments.rows} for _ in range(arguments.repeats)]

    seconds = {row: statistics.median(trials[row].seconds for trials in rounds) for row in arguments.rows}
    rates = {row: (count - FEW) / (seconds[row] - start_up[row]) for row in arguments.rows}
    lines = []
    for row, last in rounds[-1].items():
        line = [row, round(seconds[row], 1), round(1000 * last.cpu_seconds / count, 1), round(last.gigabytes, 2)]
        line += [round(start_up[row], 1), round(rates[row], 1), "", "", ""]
        if (base := ROWS[row][1]) in seconds:
            line[-3:-1] = f"{seconds[base] / seconds[row]:.2f} x {base}", f"{rates[row] / rates[base]:.2f}"
            if (expected := rounds[-1][base].logits) is not None:
                line[-1] = f"{np.abs(last.logits - expected).max():.0e}"
        if "daft" in seconds and row in ("exact", "scaled"):
            line[-3] += f" {seconds['daft'] / seconds[row]:.2f} x daft"
        lines.append(line)
    print(f"{count:,} images, median of {arguments.repeats}. 'Then' leaves out start-up, a run on {FEW} images.")
    headers = ["", "seconds", "CPU ms an image", "GB", "start-up", "then a second", "speed", "then", "logit gap"]
    print(table(headers, lines))


if __name__ == "__main__":
    main()
