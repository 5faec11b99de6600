"""What bfloat16 would gain on a CPU with trained weights, which put real cases near the threshold.

ResNet-18 starts from ImageNet's weights, and its last stage learns generated blur and crop labels of real receipts. It
is then tried, as a build would try it, on full-size scans with the same kinds of defect.
"""

import argparse
import io
import statistics
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageFilter
from processes import SHARED, WORK, python
from resnet import resnet18
from safetensors.torch import load_file
from scans import DECIDE, RESNET, scans, write_receipts
from torch import nn

from reviewdesk.scoring import precision
from reviewdesk.scoring.engine import score
from reviewdesk.scoring.exporter import write_archive
from reviewdesk.scoring.images import decode_image
from reviewdesk.scoring.model import load_model
from reviewdesk.scoring.preprocessing import Preprocessing
from reviewdesk.scoring.release_writer import write_release

FOLDER = WORK / "trained"
INPUT = Preprocessing(**RESNET.preprocessing)
LAST_STAGE = 9  # where it starts among the network's layers
EPOCHS = 4


def with_defect(path: Path, label: int) -> bytes:
    """A JPEG of the receipt: as it is, blurred or cut off."""
    if label == 0:
        return path.read_bytes()
    image, random = Image.open(path).convert("RGB"), Random(f"{path.name} {label}")
    if label == 1:
        image = image.filter(ImageFilter.BoxBlur(image.width * random.uniform(0.004, 0.012)))
    else:
        lost = random.uniform(0.25, 0.5)
        left = random.choice((0, lost))
        image = image.crop((left * image.width, 0, (left + 1 - lost) * image.width, image.height))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()


def train(archive: Path) -> None:
    network, weights = resnet18(1000), load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    network.load_state_dict({ours: weights[theirs] for ours, theirs in timm_names(network).items()})
    network[-1] = nn.Linear(512, 3)
    frozen, last = network[:LAST_STAGE], network[LAST_STAGE:]
    receipts = sorted((SHARED / "data/receipts/small").glob("*.jpg"))[:300]
    contents = (with_defect(path, label) for path in receipts for label in range(3))
    pixels = np.stack([decode_image(content, INPUT, False).pixels for content in contents])
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (INPUT.mean, INPUT.std))
    with torch.no_grad():
        batches = torch.from_numpy(pixels).permute(0, 3, 1, 2).split(30)
        features = torch.cat([frozen((batch / 255 - mean) / std) for batch in batches])
    labels, optimiser = torch.arange(len(features)) % 3, torch.optim.AdamW(last.train().parameters(), 1e-3)
    for rows in (rows for _ in range(EPOCHS) for rows in torch.randperm(len(labels)).split(30)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(last(features[rows]), labels[rows]).backward()
        optimiser.step()
    write_archive(network, archive, INPUT.model_shape)


def timm_names(network: nn.Module) -> dict[str, str]:
    """timm's name for each of the network's tensors."""
    layers = {"0.0": "conv1", "0.1": "bn1", "13": "fc"}
    parts = {"body.0.0": "conv1", "body.0.1": "bn1", "body.2.0": "conv2", "body.2.1": "bn2"}
    parts |= {"shortcut.0": "downsample.0", "shortcut.1": "downsample.1"}
    for block in range(8):
        layers |= {
            f"{block + 3}.{ours}": f"layer{block // 2 + 1}.{block % 2}.{theirs}" for ours, theirs in parts.items()
        }
    split = {name: name.rpartition(".") for name in network.state_dict()}
    return {name: f"{layers[layer]}.{tensor}" for name, (layer, _, tensor) in split.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=2000)
    parser.add_argument("--threshold", type=float, default=0.9)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not (archive := FOLDER / "model.pt2").exists():
        train(archive)
    cases = {FOLDER / f"{scan.stem}-{label}.jpg": (scan, label) for scan in scans() for label in range(3)}
    for path, case in cases.items():
        if not path.exists():
            path.write_bytes(with_defect(*case))

    model, exact = load_model(archive, INPUT, 3), replace(RESNET, decoding="scaled", threshold=arguments.threshold)
    logits = score(model, list(cases), scaled=True)[0]
    precision.lower_precision = lambda _: "bfloat16"  # which the product does not offer
    precision.MIN_SPEEDUP = 0  # so that the release is timed whatever its trial's own timing says
    lower = precision.try_lower_precision(model, exact, list(cases), logits)
    print(f"Accuracy {np.mean(logits.argmax(axis=1) == np.arange(len(cases)) % 3):.1%}; {lower.precision_trial}")
    print(f"Margin {lower.precision_margin:.2f}")
    releases = [write_release(FOLDER, manifest, archive) for manifest in (exact, lower)]
    receipts = write_receipts(arguments.images, list(cases))
    rounds = [[python("-c", DECIDE, each.folder, receipts) for each in releases] for _ in range(arguments.repeats)]
    for release, costs in zip(releases, zip(*rounds, strict=True), strict=True):
        seconds, cpu_seconds = (statistics.median(cost[field] for cost in costs) for field in (0, 1))
        print(f"{release.manifest.precision:9} {seconds:6.1f} s {cpu_seconds:6.1f} CPU s")


if __name__ == "__main__":
    main()
