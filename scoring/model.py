"""An exported model, checked against its settings and made ready for this machine."""

import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_leaves, tree_unflatten

from reviewdesk.errors import UsageError
from reviewdesk.scoring import signature
from reviewdesk.scoring.archive import HOW_TO_EXPORT, load_program, quiet
from reviewdesk.scoring.graph import speed_up
from reviewdesk.scoring.images import Preprocessing

BATCH_SIZES = {"cpu": 4, "cuda": 64}


class Model:
    """Float batches to logits. Many threads may call it at once.

    Every forward pass has `batch_size` rows, padded if need be. That suits any exported range of sizes, and an image's
    logits do not depend on how many others came with it.
    """

    def __init__(self, program: ExportedProgram, preprocessing: Preprocessing, classes: int, device: str) -> None:
        self.preprocessing, self.classes, self.device = preprocessing, classes, torch.device(device)
        self.batch_size = signature.batch_size(program, BATCH_SIZES[self.device.type])
        self._on_gpu = self.device.type == "cuda"
        self._gpu_turn = threading.Lock()
        self._inputs = program.call_spec.in_spec
        self._mean, self._std = (
            torch.tensor(values, dtype=torch.float32, device=self.device).view(-1, 1, 1)
            for values in (preprocessing.mean, preprocessing.std)
        )
        with quiet():
            if self._on_gpu:
                program = move_to_device_pass(program, self.device)
            self._network, self._layout = program.module(check_guards=False), torch.contiguous_format
            self._try_speed_up(program)

    def buffer(self) -> torch.Tensor:
        """Room for one batch of pixels, as uint8 (batch_size, height, width, channels); pinned when there is a GPU."""
        return torch.zeros(self.batch_size, *self.preprocessing.shape, dtype=torch.uint8, pin_memory=self._on_gpu)

    def normalise(self, pixels: torch.Tensor) -> torch.Tensor:
        """uint8 (N, height, width, channels) to the model's float (N, channels, height, width), on its device."""
        batch = pixels.to(self.device, non_blocking=True).permute(0, 3, 1, 2).float()
        return batch.div_(255).sub_(self._mean).div_(self._std)

    def logits(self, batch: torch.Tensor) -> NDArray[np.float32]:
        """Float (N, channels, height, width) to (N, classes), for any N above 0."""
        return torch.cat([self._forward(part) for part in batch.to(self.device).split(self.batch_size)]).numpy()

    def noise(self, seed: int) -> torch.Tensor:
        """A normalised batch of random pixels."""
        return self.normalise(self.buffer().random_(generator=torch.Generator().manual_seed(seed)))

    @torch.inference_mode()
    def _forward(self, part: torch.Tensor) -> torch.Tensor:
        # Always a copy, since a model may write to its input.
        batch = torch.empty(self.batch_size, *part.shape[1:], device=self.device, memory_format=self._layout)
        batch[: len(part)], batch[len(part) :] = part, 0
        args, kwargs = tree_unflatten([batch], self._inputs)
        if self._on_gpu:
            # One pass at a time bounds the GPU's memory. TF32, cuDNN's default, is not float32.
            with self._gpu_turn, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                output = self._network(*args, **kwargs)
        else:
            output = self._network(*args, **kwargs)
        return tree_leaves(output)[0][: len(part)].float().cpu()

    def _try_speed_up(self, program: ExportedProgram) -> None:
        """Keep the rewritten graph only if it runs, and agrees with the exported one."""
        probe, plain = self.noise(0), (self._network, self._layout)
        expected = self.logits(probe)
        with suppress(RuntimeError):
            self._network, self._layout = speed_up(program.module(check_guards=False)), torch.channels_last
            if _agree(self.logits(probe), expected):
                return
        self._network, self._layout = plain


def load_model(path: Path, preprocessing: Preprocessing, classes: int, name: str | None = None) -> Model:
    """The model in `path`, on the GPU if there is one. One that does not fit the settings is a `UsageError`."""
    name = name or str(path)
    program = load_program(path, name)
    signature.check_input(program, preprocessing, name)
    signature.check_output(program, classes, name)
    try:
        model = Model(program, preprocessing, classes, "cuda" if torch.cuda.is_available() else "cpu")
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, AssertionError) as error:
        raise UsageError(
            f"{name} fails on images of height {preprocessing.height} and width {preprocessing.width} "
            f"({str(error).partition(chr(10))[0]}). Set height and width under [model] to those that it was made for."
        ) from error
    batch, neighbours = model.noise(0), model.noise(1)
    neighbours[0] = batch[0]
    if not _agree(model.logits(batch)[0], model.logits(neighbours)[0]):
        raise UsageError(
            f"{name} gives one image different logits in different batches, as a model in training mode does. "
            f"{HOW_TO_EXPORT}"
        )
    return model


def _agree(first: NDArray[np.float32], second: NDArray[np.float32]) -> bool:
    """Equal up to rounding, which grows with the largest logit."""
    largest = float(np.abs(second[np.isfinite(second)]).max(initial=1))
    return np.allclose(first, second, rtol=0, atol=1e-4 * largest, equal_nan=True)
