"""Tiny exported models for tests."""

import torch
from torch import nn

DYNAMIC = torch.export.Dim("batch")


class Brightness(nn.Module):
    """Logits (10 * m, 0, -10 * m, 0, ...) of the mean input m.

    With mean and std 0.5, white is surely class 0 and black surely class 2, and mid-grey is a toss-up.
    """

    def __init__(self, classes=3):
        super().__init__()
        self.register_buffer("slopes", torch.tensor([10.0, 0.0, -10.0] + [0.0] * classes)[:classes].clone())

    def forward(self, batch):
        return batch.mean(dim=(1, 2, 3))[:, None] * self.slopes


def convolutional(channels=1, classes=3):
    """A seeded network whose batch norms are far from doing nothing."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = nn.Sequential(
            *(nn.Conv2d(channels, 4, 3, stride=2), nn.BatchNorm2d(4), nn.ReLU(inplace=True)),
            *(nn.Conv2d(4, 8, 3, stride=2, bias=False), nn.BatchNorm2d(8), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, classes)),
        )
        for norm in (network[1], network[4]):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                nn.init.uniform_(values, 0.1, 1)
    return network.eval()


def export(path, module=None, shape=(1, 256, 160), batch=DYNAMIC):
    """Save `module` (default `Brightness`) for inputs of `shape`. `batch` is a fixed size or a `Dim`."""
    fixed = isinstance(batch, int)
    example = torch.zeros(batch if fixed else max(2, int(batch.min)), *shape)
    module = Brightness() if module is None else module
    torch.export.save(torch.export.export(module, (example,), dynamic_shapes=None if fixed else ({0: batch},)), path)
    return path
