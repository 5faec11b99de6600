"""Image files to logits, on every core.

Each thread takes a small batch from its files to its logits, so no core waits for another. With a GPU, the other
threads decode while one waits for the model.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from reviewdesk.scoring.images import BadImage, ImagePath, load_image
from reviewdesk.scoring.model import Model

Item = TypeVar("Item")
Result = TypeVar("Result")
Scores = tuple[NDArray[np.float32], list[str | None]]


def score(
    model: Model, paths: Sequence[ImagePath], scaled: bool = False, progress: Callable[[int], object] | None = None
) -> Scores:
    """Logits (images, classes), and each image's fallback or None. The logits of a fallback are NaN."""
    logits = np.empty((len(paths), model.classes), np.float32)
    fallbacks: list[str | None] = []
    batches = (paths[start : start + model.batch_size] for start in range(0, len(paths), model.batch_size))
    with closing(on_every_core(lambda batch: _score_batch(model, batch, scaled), batches)) as results:
        for rows, reasons in results:
            logits[len(fallbacks) : len(fallbacks) + len(rows)] = rows
            fallbacks += reasons
            if progress:
                progress(len(rows))
    return logits, fallbacks


def _score_batch(model: Model, paths: Sequence[ImagePath], scaled: bool) -> Scores:
    pixels = model.buffer()
    fallbacks: list[str | None] = [None] * len(paths)
    for row, path in enumerate(paths):
        try:
            pixels.numpy()[row] = load_image(path, model.preprocessing, scaled)
        except BadImage as error:
            fallbacks[row] = error.reason
    logits = np.full((len(paths), model.classes), np.nan, np.float32)
    if good := [row for row, fallback in enumerate(fallbacks) if fallback is None]:
        logits[good] = model.logits(model.normalise(pixels))[good]
    return logits, fallbacks


def on_every_core(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """`map`, with one thread a core and one torch thread in each, taking only a few items ahead of the results."""
    cores, torch_threads = usable_cores(), torch.get_num_threads()
    pool = ThreadPoolExecutor(cores, "scoring", initializer=torch.set_num_threads, initargs=(1,))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 16 * cores:  # enough that one huge image does not idle the other cores
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_threads)


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
