"""Time scoring on a GPU beside DataLoader in half precision: whole processes. It needs only what `scoring` needs."""

import argparse
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import torch
from processes import ENVIRONMENT, HERE, WORK
from scans import DECIDE, RESNET, exported, scans, write_receipts

from reviewdesk.scoring.cores import usable_cores
from reviewdesk.scoring.release import write_release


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
    ways = {"DataLoader, float16": lambda cases: timed(HERE / "scoring_with_dataloader.py", cases, WORK / "logits.npy")}
    for decoding, fast in (("full", False), ("scaled", False), ("scaled", True)):
        release = write_release(WORK / "gpu", replace(RESNET, decoding=decoding), exported(RESNET), fast)
        name = f"reviewdesk, {decoding} decoding, {release.manifest.precision}"
        ways[name] = lambda cases, folder=release.folder: timed("-c", DECIDE, folder, cases)
    print(f"{count:,} scans, ResNet-18, {torch.cuda.get_device_name()}, {usable_cores()} cores")
    baseline = 0.0
    for name, way in ways.items():
        way(write_receipts(8, scans()))
        seconds = way(write_receipts(count, scans()))
        baseline = baseline or seconds
        print(f"{name:40} {seconds:6.1f} s {count / seconds:7.0f} a second {baseline / seconds:5.2f} times DataLoader")
    return None


if __name__ == "__main__":
    main()
