"""What the scoring benchmarks share: real scans, and models with seeded random weights. It needs only `scoring`."""

import csv
import itertools
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from processes import SHARED, WORK
from resnet import MEAN, SIZE, STD, resnet18

from reviewdesk.scoring import training
from reviewdesk.scoring.exporter import write_archive
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.preprocessing import Preprocessing

SCANS = SHARED / "data/receipts/scans"
RESNET = Manifest(
    classes=["readable", "blurred", "cut_off"],
    threshold=0.9,
    preprocessing={"height": SIZE, "width": SIZE, "channels": 3, "mean": MEAN, "std": STD, "resize": "stretch"},
)
REFERENCE = replace(
    RESNET,
    preprocessing={"height": 256, "width": 160, "channels": 1, "mean": [0.5], "std": [0.5], "resize": "stretch"},
    decoding="scaled",
)
FEW = 8  # a run on so few images is all start-up
DECIDE = """
import csv, sys, reviewdesk
reviewdesk.load_release(sys.argv[1]).decide([row["image"] for row in csv.DictReader(open(sys.argv[2]))])
"""  # a program that takes a release's folder and a file of `write_receipts`


def scans() -> list[Path]:
    if not SCANS.is_dir():
        sys.exit(f"{SCANS} does not exist. Set REVIEWDESK_SHARED to the folder that holds data/receipts/scans.")
    return sorted(SCANS.glob("*.jpg"))


def write_receipts(count: int, images: Sequence[Path]) -> Path:
    """`count` cases, which take the images in turn."""
    WORK.mkdir(exist_ok=True)
    rows = ((f"{n:08d}", "2025-03-03T12:00:00Z", image) for n, image in zip(range(count), itertools.cycle(images)))
    with (path := WORK / f"receipts-{count}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("case_id", "received_at", "image"), *rows])
    return path


def network_of(manifest: Manifest) -> torch.nn.Module:
    torch.manual_seed(0)
    return training.Network(Preprocessing(**manifest.preprocessing), 3).eval() if manifest is REFERENCE else resnet18()


def exported(manifest: Manifest) -> Path:
    WORK.mkdir(exist_ok=True)
    write_archive(network_of(manifest), WORK / "model.pt2", Preprocessing(**manifest.preprocessing).model_shape)
    return WORK / "model.pt2"
