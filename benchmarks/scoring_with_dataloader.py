"""The usual way from image files to logits: `python scoring_with_dataloader.py RECEIPTS.csv LOGITS.npy [draft]`.

With `draft`, Pillow decodes JPEGs at a reduced scale, as reviewdesk does.
"""

import csv
import os
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from resnet import MEAN, SIZE, STD, resnet18
from torch.utils.data import DataLoader, Dataset


class Receipts(Dataset):
    def __init__(self, paths: list[str], draft: bool) -> None:
        self.paths, self.draft = paths, draft
        self.mean, self.std = torch.tensor(MEAN).view(3, 1, 1), torch.tensor(STD).view(3, 1, 1)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        image = Image.open(self.paths[index])
        if self.draft:
            image.draft("RGB", (SIZE, SIZE))
        image = image.convert("RGB").resize((SIZE, SIZE), Image.Resampling.BILINEAR)
        return (torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255 - self.mean) / self.std


def main(receipts: str, output: str, draft: str = "") -> None:
    with Path(receipts).open(newline="") as file:
        paths = [row["image"] for row in csv.DictReader(file)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gpu = torch.cuda.is_available()
    device, precision = ("cuda", torch.float16) if gpu else ("cpu", torch.float32)
    model = resnet18().to(device, precision)
    loader = DataLoader(Receipts(paths, bool(draft)), batch_size=32, num_workers=cores, pin_memory=gpu)
    with torch.inference_mode():
        logits = [model(batch.to(device, precision, non_blocking=True)) for batch in loader]
    np.save(output, torch.cat(logits).float().cpu().numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
