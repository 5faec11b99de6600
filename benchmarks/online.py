"""Time `decide` on one image beside eager torch with Pillow, in one process. It needs only what `scoring` needs."""

import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from processes import WORK
from scans import REFERENCE, RESNET, exported, network_of, scans

from reviewdesk.scoring.hardware import device_kind, usable_devices
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.preprocessing import Preprocessing
from reviewdesk.scoring.release_writer import write_release


def eager(manifest: Manifest, device: torch.device) -> Callable[[Path], object]:
    network, given = network_of(manifest).to(device), Preprocessing(**manifest.preprocessing)
    mean, std = (torch.tensor(values, device=device).view(-1, 1, 1) for values in (given.mean, given.std))

    @torch.inference_mode()
    def decide(path: Path) -> object:
        image = Image.open(path).convert(given.mode).resize((given.width, given.height), Image.Resampling.BILINEAR)
        pixels = torch.from_numpy(np.array(image).reshape(given.shape)).to(device).permute(2, 0, 1)
        return network(((pixels / 255 - mean) / std)[None]).softmax(1).tolist()

    return decide


def milliseconds(decide: Callable[[Path], object]) -> float:
    """The mean over the scans."""
    start = time.perf_counter()
    for path in (paths := scans()):
        decide(path)
    return 1000 * (time.perf_counter() - start) / len(paths)


def main() -> None:
    shutil.rmtree(WORK / "online", ignore_errors=True)
    print(device_kind(device := usable_devices()[0]))
    for name, manifest in {"ResNet-18": RESNET, "The reference model": REFERENCE}.items():
        release = write_release(WORK / "online", manifest, exported(manifest))
        ways = (eager(manifest, device), lambda path, release=release: release.decide([path]))
        rounds = [[milliseconds(way) for way in ways] for _ in range(3)]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name}, {manifest.decoding} decoding: {ours:.1f} ms, against {theirs:.1f} for eager torch with Pillow")


if __name__ == "__main__":
    main()
