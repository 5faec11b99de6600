"""Time `reviewdesk run` on real scans with ResNet-18, beside DataLoader and Pillow: whole processes, interleaved."""

import argparse
import csv
import itertools
import shutil
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from processes import HERE, SHARED, WORK, python
from resnet import MEAN, SIZE, STD, resnet18

import reviewdesk
from reviewdesk.cli.common import table

SCANS = SHARED / "data/receipts/scans"
SETTINGS = f"""
classes = ["readable", "blurred", "cut_off"]
model = {{ height = {SIZE}, width = {SIZE}, channels = 3, mean = {MEAN}, std = {STD} }}
"""
BASELINE = "DataLoader"

Trial = tuple[float, np.ndarray]  # seconds, and logits in the order of the cases


def write_receipts(count: int) -> Path:
    path = WORK / f"receipts-{count}.csv"
    scans = itertools.cycle(sorted(SCANS.glob("*.jpg")))
    with path.open("w", newline="") as file:
        rows = ((f"{number:08d}", "2025-03-03T12:00:00Z", next(scans)) for number in range(count))
        csv.writer(file).writerows([("case_id", "received_at", "image"), *rows])
    return path


def with_dataloader(receipts: Path) -> Trial:
    seconds = python(HERE / "scoring_with_dataloader.py", receipts, WORK / "logits.npy").seconds
    return seconds, np.load(WORK / "logits.npy")


def with_reviewdesk(receipts: Path, options: list[str]) -> Trial:
    project = WORK / "scoring"
    shutil.rmtree(project, ignore_errors=True)
    (project / "inbox/receipts").mkdir(parents=True)
    (project / "reviewdesk.toml").write_text(SETTINGS)
    shutil.copy(receipts, project / "inbox/receipts")
    adopt = ("release", "adopt", "--threshold", 0.9, "--model", WORK / "resnet18.pt2", *options)
    python("-m", "reviewdesk", *adopt, "--project", project)
    seconds = python("-m", "reviewdesk", "run", "--project", project).seconds
    with reviewdesk.connect(project) as warehouse:
        rows = warehouse.execute("select logits from cases order by case_id").fetchall()
    return seconds, np.array([logits for (logits,) in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if not SCANS.is_dir():
        sys.exit(f"{SCANS} does not exist. Set REVIEWDESK_SHARED to the folder that holds data/receipts/scans.")
    WORK.mkdir(parents=True, exist_ok=True)
    example, shapes = (torch.zeros(2, 3, SIZE, SIZE),), ({0: torch.export.Dim("batch")},)
    torch.export.save(torch.export.export(resnet18(), example, dynamic_shapes=shapes), WORK / "resnet18.pt2")

    ways: dict[str, Callable[[Path], Trial]] = {
        BASELINE: with_dataloader,
        "reviewdesk run, scaled decoding (--fast)": partial(with_reviewdesk, options=["--fast"]),
        "reviewdesk run, full decoding": partial(with_reviewdesk, options=[]),
    }
    for way in ways.values():  # fills the bytecode cache
        way(write_receipts(4))
    receipts = write_receipts(arguments.images)
    rounds = [{name: way(receipts) for name, way in ways.items()} for _ in range(arguments.repeats)]

    seconds = {name: [trials[name][0] for trials in rounds] for name in ways}
    rows = []
    for name, times in seconds.items():
        median = statistics.median(times)
        gap = np.abs(rounds[-1][name][1] - rounds[-1][BASELINE][1]).max()
        ratio = statistics.median(seconds[BASELINE]) / median
        spread = f"{min(times):.1f} to {max(times):.1f}"
        rows.append(
            [name, round(median, 1), spread, round(arguments.images / median, 1), round(ratio, 2), f"{gap:.1e}"]
        )
    print(f"{arguments.images:,} scans, ResNet-18 at {SIZE} x {SIZE}, median of {arguments.repeats}")
    print(table(["", "seconds", "range", "images a second", f"times {BASELINE}", "largest logit gap"], rows))


if __name__ == "__main__":
    main()
