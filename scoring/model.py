"""An exported model, validated against its settings and optimised for this machine."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_leaves, tree_unflatten
from torch.utils.flop_counter import FlopCounterMode

from reviewdesk.errors import UsageError, first_line
from reviewdesk.scoring import signature
from reviewdesk.scoring.archive import HOW_TO_EXPORT, load_program, quiet
from reviewdesk.scoring.graph import portable, speed_up
from reviewdesk.scoring.hardware import exact_float32, naming_faults, usable_devices
from reviewdesk.scoring.manifest import Precision
from reviewdesk.scoring.preprocessing import Preprocessing

BATCH_SIZES = {"cpu": 8, "cuda": 64}
ROUNDING = 1e-4  # a bound on how much float32 logits vary with the way they are computed, as a share of the largest

_GPU_LOCKS: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)  # one pass at a time bounds a GPU's memory

log = logging.getLogger(__name__)


class Model:
    """Computes logits on one device. Thread-safe.

    A forward pass has `batch_size` rows, padded if need be. That suits any exported range of sizes, and an image's
    logits do not depend on how many others came with it.
    """

    def __init__(
        self,
        program: ExportedProgram,
        preprocessing: Preprocessing,
        classes: int,
        device: torch.device | str,
        precision: Precision = "float32",
    ) -> None:
        self.preprocessing, self.classes, self.device = preprocessing, classes, torch.device(device)
        self.precision = precision
        self.batch_size = signature.batch_size(program, BATCH_SIZES[self.device.type])
        self._on_gpu = self.device.type == "cuda"
        self._lock = _GPU_LOCKS[self.device.index or 0] if self._on_gpu else nullcontext()
        self._dtype = getattr(torch, precision)
        with quiet(), naming_faults(self.device):
            self.program = move_to_device_pass(program, self.device) if self._on_gpu else program
            self._mean = torch.tensor(preprocessing.mean, dtype=torch.float32, device=self.device).view(-1, 1, 1)
            self._std = torch.tensor(preprocessing.std, dtype=torch.float32, device=self.device).view(-1, 1, 1)
            self._network, self._layout = portable(self.program), torch.contiguous_format
            self._try_speed_up()

    def at(self, precision: Precision) -> "Model":
        return Model(self.program, self.preprocessing, self.classes, self.device, precision)

    def buffer(self, rows: int | None = None) -> torch.Tensor:
        """An unfilled batch of pixels, as uint8 (rows, height, width, channels); pinned when there is a GPU."""
        shape = (rows or self.batch_size, *self.preprocessing.shape)
        with naming_faults(self.device):
            return torch.empty(shape, dtype=torch.uint8, pin_memory=self._on_gpu)

    def normalise(self, pixels: torch.Tensor) -> torch.Tensor:
        """uint8 (N, height, width, channels) to the model's float (N, channels, height, width), on its device."""
        batch = pixels.to(self.device, non_blocking=True).permute(0, 3, 1, 2).float()
        return batch.div_(255).sub_(self._mean).div_(self._std)

    def logits(self, batch: torch.Tensor, padded: bool = True) -> NDArray[np.float32]:
        """(N, classes) for any N above 0, of a batch before or after `normalise`.

        Without `padded` a short batch is quicker, and its logits differ by rounding.
        """
        parts = []
        while len(batch):
            rows = self.batch_size if padded else self._fewest_rows(len(batch))
            with self._lock:
                size = min(rows, self.batch_size)
                try:
                    parts.append(self._forward(batch[:size], size))
                except MemoryError:
                    if not self._halve_batch_size(size):
                        raise
                    continue
            batch = batch[size:]
        return torch.cat(parts).numpy()

    def noise(self, seed: int) -> torch.Tensor:
        """A batch of random pixels."""
        return self.buffer().random_(generator=torch.Generator().manual_seed(seed))

    def operations(self) -> float:
        """The floating-point operations per image in convolutions and matrix products."""
        with quiet(), naming_faults(self.device), torch.no_grad(), FlopCounterMode(display=False) as counter:
            batch = self.normalise(self.buffer(signature.batch_size(self.program, 2))).contiguous()
            args, kwargs = tree_unflatten([batch], self.program.call_spec.in_spec)
            portable(self.program)(*args, **kwargs)
        return counter.get_total_flops() / len(batch)

    @torch.inference_mode()
    def _forward(self, part: torch.Tensor, size: int) -> torch.Tensor:
        # Entered even for float32, where it turns off an autocast of the calling program.
        lower = self.precision != "float32"
        autocast = torch.autocast(self.device.type, self._dtype if lower else None, enabled=lower)
        with naming_faults(self.device), exact_float32, autocast:
            part = self.normalise(part) if part.dtype == torch.uint8 else part
            # Always a copy, since a model may write to its input.
            batch = torch.empty(size, *part.shape[1:], device=self.device, memory_format=self._layout)
            batch[: len(part)], batch[len(part) :] = part, 0
            args, kwargs = tree_unflatten([batch], self.program.call_spec.in_spec)
            return tree_leaves(self._network(*args, **kwargs))[0][: len(part)].float().cpu()

    def _fewest_rows(self, images: int) -> int:
        return 1 if images == 1 and self._takes_one_image else signature.batch_size(self.program, max(images, 2))

    @cached_property
    def _takes_one_image(self) -> bool:
        """The archive cannot say: torch traces as if a free batch size were never 1, whatever range it records."""
        probe = self.noise(0)[:1]
        expected = self.logits(probe)
        with suppress(RuntimeError, IndexError), self._lock:
            found = self._forward(probe, 1).numpy()
            return found.shape == expected.shape and _agree(found, expected)
        return False

    def _halve_batch_size(self, size: int) -> bool:
        """False if the model takes no smaller batch."""
        if (smaller := signature.batch_size(self.program, size // 2)) >= size:
            return False
        self.batch_size = smaller
        log.warning("%s has no memory for a batch of %d. Going on with batches of %d.", self.device, size, smaller)
        return True

    def _try_speed_up(self) -> None:
        """Use the fastest graph that runs and agrees with the exported one: with oneDNN, without, or as exported."""
        probe, plain = self.noise(0), (self._network, self._layout)
        # A lower precision rounds too much to compare here. It is checked on the fixed batch, against its margin.
        expected = self.logits(probe) if self.precision == "float32" else None
        if self.preprocessing.channels > 1:  # with one, pooling is six times slower in this layout
            self._layout = torch.channels_last
        for onednn in (True, False):
            with suppress(RuntimeError, AttributeError):  # another torch may change or lack the private operators
                self._network = speed_up(portable(self.program), self._dtype, onednn)
                found = self.logits(probe)
                if expected is None or _agree(found, expected):
                    return
        self._network, self._layout = plain


def load_copies(path: Path, preprocessing: Preprocessing, classes: int) -> list[Model]:
    """A copy on each device that has the memory, of a model that `load_model` has already validated."""
    return list(_on_each_device(lambda: load_program(path, str(path)), preprocessing, classes))


def _on_each_device(load: Callable[[], ExportedProgram], preprocessing: Preprocessing, classes: int) -> Iterator[Model]:
    """A GPU that other programs have filled is left out, unless all are full."""
    devices, loaded = usable_devices(), False
    for device in devices:
        try:
            model = Model(load(), preprocessing, classes, device)
        except MemoryError:
            if device == devices[-1] and not loaded:
                raise
            log.warning("%s has no memory for the model, and is left out.", device)
            continue
        loaded = True
        yield model


def load_model(path: Path, preprocessing: Preprocessing, classes: int, name: str | None = None) -> Model:
    """The model in `path`, on a GPU if there is one. One that does not fit the settings is a `UsageError`."""
    name = name or str(path)

    def load() -> ExportedProgram:
        program = load_program(path, name)
        signature.check_input(program, preprocessing, name)
        signature.check_output(program, classes, name)
        return program

    try:
        model = next(_on_each_device(load, preprocessing, classes))
    except (RuntimeError, AssertionError) as error:
        raise UsageError(
            f"{name} fails on images of height {preprocessing.height} and width {preprocessing.width} "
            f"({first_line(error)}). Set height and width under [model] to those that it was made for."
        ) from error
    batch, neighbours = model.noise(0), model.noise(1)
    neighbours[0] = batch[0]
    if not _agree(model.logits(batch)[0], model.logits(neighbours)[0]):
        raise UsageError(
            f"{name} gives one image different logits in different batches, as a model in training mode does. "
            f"{HOW_TO_EXPORT}"
        )
    return model


def rounding_error(logits: NDArray[np.float32]) -> float:
    return ROUNDING * float(np.abs(logits[np.isfinite(logits)]).max(initial=1))


def _agree(first: NDArray[np.float32], second: NDArray[np.float32]) -> bool:
    return np.allclose(first, second, rtol=0, atol=rounding_error(second), equal_nan=True)
