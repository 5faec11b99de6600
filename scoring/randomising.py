"""An exported model with random weights, for the sanity check of Adebayo et al. (2018).

An archive does not say how its layers were initialised, so each tensor is resampled at its own root mean square.
"""

import gc
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn

from reviewdesk.scoring.archive import load_program
from reviewdesk.scoring.engine import one_thread
from reviewdesk.scoring.model import Model


def randomised(path: Path, like: Model, seed: int) -> Iterator[Model]:
    """Endless copies of the model in `path`, each with new random parameters, buffers and constants."""
    program, generator = load_program(path, str(path)), torch.Generator().manual_seed(seed)
    stores = (program.state_dict, program.constants)
    trained = [dict(store) for store in stores]
    while True:
        with one_thread():
            for store, tensors in zip(stores, trained, strict=True):
                store.update({name: redraw(tensor, generator) for name, tensor in tensors.items()})
            model = Model(program, like.preprocessing, like.classes, str(like.device))
        yield model
        del model
        gc.collect(1)  # the graph has reference cycles, which would keep each draw's weights in memory


@torch.no_grad()
def redraw(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    if tensor.dtype in (torch.int8, torch.uint8):  # quantised weights
        drawn = tensor.flatten()[torch.randperm(tensor.numel(), generator=generator)].view(tensor.shape)
    elif tensor.is_floating_point():
        finite = tensor.isfinite()  # the rest are masks
        noise = torch.randn(tensor.shape, generator=generator)
        if not isinstance(tensor, nn.Parameter) and (tensor >= 0).all():  # a variance, or a divisor
            noise = (noise / 2).exp()
        drawn = torch.where(finite, noise * tensor[finite].float().square().mean().sqrt(), tensor).to(tensor.dtype)
    else:  # indices, counts and flags
        return tensor
    return nn.Parameter(drawn, requires_grad=False) if isinstance(tensor, nn.Parameter) else drawn
