"""An exported model, validated against its settings and optimised for this machine."""

import logging
import threading
from collections import defaultdict
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_leaves, tree_unflatten
from torch.utils.flop_counter import FlopCounterMode

from reviewdesk.errors import UsageError
from reviewdesk.scoring import signature
from reviewdesk.scoring.archive import HOW_TO_EXPORT, load_program, quiet
from reviewdesk.scoring.graph import speed_up
from reviewdesk.scoring.images import Preprocessing
from reviewdesk.scoring.manifest import Precision

BATCH_SIZES = {"cpu": 8, "cuda": 64}

_GPU_LOCKS: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)  # one pass at a time bounds a GPU's memory
_OOM_HINT = "Free some, or choose other GPUs with CUDA_VISIBLE_DEVICES, and run again."

log = logging.getLogger(__name__)


class Model:
    """Computes logits on one device. Thread-safe.

    Every forward pass has `batch_size` rows, padded if need be. That suits any exported range of sizes, and an image's
    logits do not depend on how many others came with it.
    """

    def __init__(
        self,
        program: ExportedProgram,
        preprocessing: Preprocessing,
        classes: int,
        device: str,
        precision: Precision = "float32",
    ) -> None:
        self.preprocessing, self.classes, self.device = preprocessing, classes, torch.device(device)
        self.precision = precision
        self.batch_size = signature.batch_size(program, BATCH_SIZES[self.device.type])
        self._on_gpu = self.device.type == "cuda"
        self._lock = _GPU_LOCKS[self.device.index or 0] if self._on_gpu else nullcontext()
        self._dtype = getattr(torch, precision)
        if self._on_gpu:
            torch.backends.cudnn.allow_tf32 = False  # cuDNN defaults to TF32, which is less precise
        try:
            with quiet():
                self.program = move_to_device_pass(program, self.device) if self._on_gpu else program
                self._mean = torch.tensor(preprocessing.mean, dtype=torch.float32, device=self.device).view(-1, 1, 1)
                self._std = torch.tensor(preprocessing.std, dtype=torch.float32, device=self.device).view(-1, 1, 1)
                self._network, self._layout = self.program.module(check_guards=False), torch.contiguous_format
                self._try_speed_up()
        except torch.OutOfMemoryError:
            raise MemoryError(f"{device} has no memory for the model. {_OOM_HINT}") from None

    def at(self, precision: Precision) -> "Model":
        return Model(self.program, self.preprocessing, self.classes, str(self.device), precision)

    def buffer(self, rows: int | None = None) -> torch.Tensor:
        """A zeroed batch of pixels, as uint8 (rows, height, width, channels); pinned when there is a GPU."""
        shape = (rows or self.batch_size, *self.preprocessing.shape)
        return torch.zeros(shape, dtype=torch.uint8, pin_memory=self._on_gpu)

    def normalise(self, pixels: torch.Tensor) -> torch.Tensor:
        """uint8 (N, height, width, channels) to the model's float (N, channels, height, width), on its device."""
        batch = pixels.to(self.device, non_blocking=True).permute(0, 3, 1, 2).float()
        return batch.div_(255).sub_(self._mean).div_(self._std)

    def logits(self, batch: torch.Tensor) -> NDArray[np.float32]:
        """(N, classes) for any N above 0, of a batch before or after `normalise`."""
        parts = []
        while len(batch):
            with self._lock:
                size = self.batch_size
                try:
                    parts.append(self._forward(batch[:size], size))
                except torch.OutOfMemoryError:
                    self._halve_batch_size(size)
                    continue
            batch = batch[size:]
        return torch.cat(parts).numpy()

    def noise(self, seed: int) -> torch.Tensor:
        """A batch of random pixels."""
        return self.buffer().random_(generator=torch.Generator().manual_seed(seed))

    def operations(self) -> float:
        """The floating-point operations per image in convolutions and matrix products."""
        batch = torch.zeros_like(self.normalise(self.buffer()), memory_format=torch.contiguous_format)
        args, kwargs = tree_unflatten([batch], self.program.call_spec.in_spec)
        with quiet(), torch.no_grad(), FlopCounterMode(display=False) as counter:
            self.program.module(check_guards=False)(*args, **kwargs)
        return counter.get_total_flops() / len(batch)

    @torch.inference_mode()
    def _forward(self, part: torch.Tensor, size: int) -> torch.Tensor:
        part = self.normalise(part) if part.dtype == torch.uint8 else part
        # Always a copy, since a model may write to its input.
        batch = torch.empty(size, *part.shape[1:], device=self.device, memory_format=self._layout)
        batch[: len(part)], batch[len(part) :] = part, 0
        args, kwargs = tree_unflatten([batch], self.program.call_spec.in_spec)
        with nullcontext() if self.precision == "float32" else torch.autocast(self.device.type, self._dtype):
            output = self._network(*args, **kwargs)
        return tree_leaves(output)[0][: len(part)].float().cpu()

    def _halve_batch_size(self, size: int) -> None:
        if (smaller := signature.batch_size(self.program, size // 2)) >= size:
            raise MemoryError(f"{self.device} has no memory for a batch of {size}, the model's smallest. {_OOM_HINT}")
        self.batch_size = smaller
        log.warning("%s has no memory for a batch of %d. Going on with batches of %d.", self.device, size, smaller)

    def _try_speed_up(self) -> None:
        """Use the fastest graph that runs and agrees with the exported one: with oneDNN, without, or as exported."""
        probe, plain = self.noise(0), (self._network, self._layout)
        # A lower precision rounds too much to compare here. It is checked on the fixed batch, against its margin.
        expected = self.logits(probe) if self.precision == "float32" else None
        if self.preprocessing.channels > 1:  # with one, pooling is six times slower in this layout
            self._layout = torch.channels_last
        for onednn in (True, False):
            with suppress(RuntimeError, AttributeError):  # another torch may change or lack the private operators
                self._network = speed_up(self.program.module(check_guards=False), self._dtype, onednn)
                found = self.logits(probe)
                if expected is None or _agree(found, expected):
                    return
        self._network, self._layout = plain


def devices() -> list[str]:
    """Every visible GPU, or else the CPU."""
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else ["cpu"]


def load_copies(path: Path, preprocessing: Preprocessing, classes: int) -> list[Model]:
    """One copy per device, of a model that `load_model` has already validated."""
    return [Model(load_program(path, str(path)), preprocessing, classes, device) for device in devices()]


def load_model(path: Path, preprocessing: Preprocessing, classes: int, name: str | None = None) -> Model:
    """The model in `path`, on a GPU if there is one. One that does not fit the settings is a `UsageError`."""
    name = name or str(path)
    program = load_program(path, name)
    signature.check_input(program, preprocessing, name)
    signature.check_output(program, classes, name)
    try:
        model = Model(program, preprocessing, classes, devices()[0])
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
