"""Pages whose evidence is known, and models that each read one part of it.

Print is level stripes. A smear turns them upright in one box, which keeps the ink as it was. Every smeared page also
has a mark in its top left corner.
"""

import numpy as np
import torch
from models import export
from PIL import Image
from torch import nn
from torch.nn import functional

from reviewdesk.demo.owned_files import write_csv
from reviewdesk.inbox.labelled_file import BOX

HEIGHT, WIDTH, SMEAR = 48, 32, 8
CLASSES = ["clean", "smeared"]
SETTINGS = f"[model]\nheight = {HEIGHT}\nwidth = {WIDTH}"


def page(root, name, smeared, **more):
    """Draw a page, and return its row of the labelled file."""
    random = np.random.default_rng(list(name.encode()))
    pixels, ink = np.full((HEIGHT, WIDTH), 230, np.uint8), random.integers(20, 80)
    pixels[8::2] = ink
    row = {"case_id": name, "receipt_id": name, "device": "phone", "label": CLASSES[smeared], "image": f"{name}.png"}
    if smeared:
        left, top = random.integers(0, WIDTH - SMEAR), random.integers(12, HEIGHT - SMEAR)
        pixels[top : top + SMEAR, left : left + SMEAR] = [ink, 230] * (SMEAR // 2)
        pixels[:4, :4] = 0
        row |= sides(left / WIDTH, top / HEIGHT, (left + SMEAR) / WIDTH, (top + SMEAR) / HEIGHT)
    Image.fromarray(pixels).save(root / row["image"])
    return row | {"population": "calibration"} | more


def sides(*fractions):
    return dict(zip(BOX, fractions, strict=True))


def freeze(box, rows):
    box.configure(SETTINGS, CLASSES)
    write_csv(box.root / "labelled.csv", rows)
    box.command("split", box.root / "labelled.csv")


def adopt(box, module):
    return box.adopt(0.9, "--model", export(box.root / "model.pt2", module, (1, HEIGHT, WIDTH)))


def _set(layer, weight, bias):
    layer.weight.data, layer.bias.data = torch.as_tensor(weight).view_as(layer.weight), torch.tensor(bias)
    return layer


class ReadsSmear(nn.Module):
    """Counts upright edges below the top margin."""

    def __init__(self):
        super().__init__()
        self.edges = _set(nn.Conv2d(1, 2, 2), [1.0, -1, 1, -1, -1, 1, -1, 1], [-0.2, -0.2])
        self.head = _set(nn.Linear(2, 2), [-0.1, -0.1, 0.1, 0.1], [3.0, -3.0])

    def forward(self, batch):
        return self.head(self.edges(batch[:, :, 6:]).relu().sum((2, 3)))


class ReadsMark(nn.Module):
    """Weighs the brightness of every cell, and has learnt to heed only the corner's."""

    def __init__(self):
        super().__init__()
        weight = torch.zeros(2, HEIGHT * WIDTH // 16)
        weight[:, 0] = torch.tensor([4.0, -4.0])
        self.head = _set(nn.Linear(weight.shape[1], 2), weight, [0.0, 0.0])

    def forward(self, batch):
        return self.head(functional.avg_pool2d(batch, 4).flatten(1))


class IgnoresWeights(nn.Module):
    """Counts upright edges by a fixed rule. Its only weights are an offset."""

    def __init__(self):
        super().__init__()
        self.offset = nn.Parameter(torch.tensor([3.0, -3.0]))

    def forward(self, batch):
        edges = batch[:, :, 6:].diff(dim=3).abs().sum((1, 2, 3))
        return 0.15 * torch.stack([-edges, edges], dim=1) + self.offset
