"""The CPU or GPUs that score: which there are, what their faults mean, and keeping float32 exact on them."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from reviewdesk.errors import DeviceError, OutOfMemoryError

# torch raises `OutOfMemoryError` only from its own allocator. CUDA, cuBLAS and cuDNN allocate outside it.
_OUT_OF_MEMORY = re.compile(r"out of memory|ALLOC\w*_FAILED|STATUS_NOT_INITIALIZED|unable to find an engine")
_GPU_FAULT = re.compile(r"CUDA (driver|error)|cuDNN|CU(BLAS|DNN)_STATUS")
_OTHER_GPUS = 'CUDA_VISIBLE_DEVICES chooses other GPUs, and "" the CPU.'


def usable_devices() -> list[torch.device]:
    """Every visible GPU, or else the CPU."""
    if why_no_gpu():
        return [torch.device("cpu")]
    return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]


def why_no_gpu() -> str | None:
    """None if there is a GPU that torch can use."""
    with warnings.catch_warnings(action="ignore"):  # the error below has the warning's text
        if torch.cuda.is_available():
            return None
        if not torch.backends.cuda.is_built():
            return f"torch {torch.__version__} was built without CUDA"
        try:
            torch.cuda.init()
        except RuntimeError as error:
            return f'torch {torch.__version__} says "{_first_sentence(error)}"'
    return "torch finds no GPU"


def require_gpu() -> None:
    if reason := why_no_gpu():
        raise DeviceError(
            f"`gpu = true` is set under [scoring], but there is no GPU to score on: {reason}. Install a build of torch "
            "that suits the driver shown by nvidia-smi, or remove the setting to score on the CPU."
        )


def device_kind(device: torch.device) -> str:
    """Such as "NVIDIA H100 80GB HBM3" or "AMD EPYC CPU (AVX512)". Devices of one kind round alike."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpu = torch.cpu.get_capabilities()
    return f"{cpu['cpu_name']} CPU ({'AMX' if cpu.get('amx_bf16') else torch.backends.cpu.get_cpu_capability()})"


@contextmanager
def naming_faults(device: torch.device) -> Iterator[None]:
    """Raise a device's faults as `OutOfMemoryError` or `DeviceError`. Any other error is the model's."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error)):
            message = f"{device} has too little free memory. Free some, and run again. {_OTHER_GPUS}"
            raise OutOfMemoryError(message) from error
        if not _GPU_FAULT.search(str(error)):
            raise
        way_out = "Check it with nvidia-smi, and run again."
        if "no kernel image" in str(error):
            way_out = f"torch {torch.__version__} was not built for this GPU: install a build that was."
        raise DeviceError(f"{device} failed ({_first_sentence(error)}). {way_out} {_OTHER_GPUS}") from error


def _first_sentence(error: Exception) -> str:
    return re.split(r"\n|\. ", str(error).strip())[0]


class _ExactFloat32:
    """While any thread is inside, float32 is not computed as TF32 or bfloat16.

    cuDNN uses TF32 by default, and NVIDIA's containers or the calling program may turn on the rest. The settings are
    process-wide, so the last thread to leave puts them back.
    """

    def __init__(self) -> None:
        backends: Any = torch.backends
        self._settings = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
        self._settings += [backends.mkldnn.matmul, backends.mkldnn.conv]
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = [setting.fp32_precision for setting in self._settings]
                for setting in self._settings:
                    setting.fp32_precision = "ieee"
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for setting, before in zip(self._settings, self._before, strict=True):
                    setting.fp32_precision = before


exact_float32 = _ExactFloat32()
