"""The reference classifier: hand-designed local sharpness features, followed by a small convolutional network.

The features summarise an image's fine detail on a grid of about 64 x 40 cells. They are computed once, so a training
step is cheap on a CPU, and its cost does not depend on the input size.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from reviewdesk.scoring.engine import one_thread
from reviewdesk.scoring.preprocessing import Preprocessing

BATCH = 16
CELLS = 64 * 40
LAYERS = ((16, 1), (32, 2), (32, 2), (48, 2))  # each convolution's channels and stride
LEARNING_RATE = 6e-3
JITTER = 0.15  # augmentation: noise on an image's features, to imitate other lighting or paler print


class Network(nn.Module):
    def __init__(self, preprocessing: Preprocessing, classes: int) -> None:
        super().__init__()
        self.cell = max(1, round(math.sqrt(preprocessing.height * preprocessing.width / CELLS)))
        self.mean = nn.Buffer(torch.tensor(preprocessing.mean, dtype=torch.float32).view(-1, 1, 1))
        self.std = nn.Buffer(torch.tensor(preprocessing.std, dtype=torch.float32).view(-1, 1, 1))
        self.layers = nn.Sequential()
        width = preprocessing.channels + 7  # six sharpness features, and the border
        for after, stride in LAYERS:
            self.layers.extend(
                [nn.Conv2d(width, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU(True)]
            )
            width = after
        self.head = nn.Linear(2 * width, classes)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self.classify(self.measure(batch * self.std + self.mean))

    def measure(self, images: torch.Tensor) -> torch.Tensor:
        """Each cell's colour, and the log of its first and second differences on both axes. Pixels are from 0 to 1."""
        grey = images.mean(1, keepdim=True)  # (N, 1, height, width)
        height, width = grey.shape[2:]
        padded = functional.pad(grey, (2, 2, 2, 2), mode="replicate")

        def shifted(down: int, across: int) -> torch.Tensor:
            return padded[:, :, 2 + down : 2 + down + height, 2 + across : 2 + across + width]

        def pooled(values: torch.Tensor) -> torch.Tensor:
            return functional.avg_pool2d(values, self.cell, ceil_mode=True)

        slopes = [shifted(y, x) - shifted(-y, -x) for y, x in ((0, 1), (1, 0))]
        curvatures = [shifted(y, x) + shifted(-y, -x) - 2 * grey for y, x in ((0, 1), (0, 2), (1, 0), (2, 0))]
        sharpness = torch.cat([pooled(change.abs()) for change in slopes + curvatures], dim=1)
        border = torch.full_like(sharpness[:, :1], 2.0)  # tells the convolutions where the frame ends
        border[:, :, 2:-2, 2:-2] = 0
        return torch.cat([2 * pooled(images) - 1, (25 * sharpness + 0.25).log(), border], dim=1)

    def classify(self, measures: torch.Tensor) -> torch.Tensor:
        """Global mean and max pooling, since a defect can cover the whole image or one spot."""
        features = self.layers(measures)
        return self.head(torch.cat([features.mean((2, 3)), features.amax((2, 3))], dim=1))


def default_steps(cases: int) -> int:
    """Thirty epochs, capped at about a minute of training."""
    return min(4000, max(200, 30 * cases // BATCH))


def fit(
    pixels: NDArray[np.uint8],
    labels: NDArray[np.int64],
    classes: int,
    preprocessing: Preprocessing,
    steps: int,
    seed: int,
    progress: Callable[[], object],
) -> tuple[Network, float]:
    """Train on `pixels` (N, height, width, channels). Returns the network and its training accuracy."""
    # One thread gives the same result on any number of cores, and steps this small gain little from more.
    with one_thread(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network, targets = Network(preprocessing, classes), torch.from_numpy(labels)
        images = torch.from_numpy(pixels).permute(0, 3, 1, 2)
        measures = torch.cat([network.measure(part / 255) for part in images.split(4)])
        measures = measures.contiguous(memory_format=torch.channels_last)
        optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: _warmup_then_decay(step / steps))
        order = torch.cat([torch.randperm(len(images)) for _ in range(math.ceil(steps * BATCH / len(images)))])
        for cases in order.split(BATCH)[:steps]:
            batch = measures[cases]
            batch[:, : preprocessing.channels] += JITTER * torch.randn(BATCH, 1, 1, 1)
            batch[:, preprocessing.channels : -1] += JITTER * torch.randn(BATCH, 1, 1, 1)
            functional.cross_entropy(network.classify(batch), targets[cases]).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            progress()
        network.eval().requires_grad_(False)
        predicted = torch.cat([network.classify(part).argmax(dim=1) for part in measures.split(BATCH)])
    return network, float((predicted == targets).double().mean())


def _warmup_then_decay(done: float) -> float:
    return min(0.1 + 9 * done, (1 - done) / 0.9)
