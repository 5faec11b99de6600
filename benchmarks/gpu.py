"""Time scoring on a GPU beside DataLoader in half precision: whole processes. It needs only what `scoring` needs."""

import argparse
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import torch
from processes import ENVIRONMENT, HERE, WORK
from scans import DECIDE, FEW, RESNET, exported, scans, write_receipts

from reviewdesk.scoring.cores import usable_cores
from reviewdesk.scoring.engine import score
from reviewdesk.scoring.model import load_model
from reviewdesk.scoring.precision import try_lower_precision
from reviewdesk.scoring.preprocessing import Preprocessing
from reviewdesk.scoring.release_writer import write_release


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], env=ENVIRONMENT, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=20_000)
    count = parser.parse_args().images
    if not torch.cuda.is_available():
        return print("The GPU benchmark is skipped: torch finds no CUDA GPU.")
    shutil.rmtree(WORK / "gpu", ignore_errors=True)
    peer = (HERE / "scoring_with_dataloader.py",)
    ways = {
        "DataLoader, float16": lambda cases: timed(*peer, cases, WORK / "logits.npy"),
        "DataLoader, float16, Pillow's draft": lambda cases: timed(*peer, cases, WORK / "logits.npy", "draft"),
    }
    archive = exported(RESNET)
    for decoding in ("full", "scaled"):
        manifest = replace(RESNET, decoding=decoding)
        folder = write_release(WORK / "gpu", manifest, archive).folder
        ways[f"reviewdesk, float32, {decoding} decoding"] = partial(timed, "-c", DECIDE, folder)
    print(f"{count:,} scans, ResNet-18, {torch.cuda.get_device_name()}, {usable_cores()} cores")
    model = load_model(archive, Preprocessing(**RESNET.preprocessing), 3)
    tried = try_lower_precision(model, manifest, scans(), score(model, scans(), scaled=True)[0])
    print(f"A build would choose {tried.precision}: {tried.precision_trial}")
    baseline = 0.0
    for name, way in ways.items():
        start_up, seconds = (way(write_receipts(images, scans())) for images in (FEW, count))
        baseline, rate = baseline or seconds, (count - FEW) / (seconds - start_up)
        print(f"{name:38} {seconds:6.1f} s, {baseline / seconds:4.2f} times DataLoader", end="; ")
        print(f"{rate:5.0f} a second after {start_up:.1f} s of start-up")
    return None


if __name__ == "__main__":
    main()
