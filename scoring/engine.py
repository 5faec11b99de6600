"""Score image files on every core and every GPU.

Decoder processes prefetch images, and each model thread scores its own small batch, so no core waits for another.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import cycle, islice
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from reviewdesk.scoring.cores import Item, Progress, keep_ahead, usable_cores
from reviewdesk.scoring.decoders import Decoded, decoding
from reviewdesk.scoring.images import ImagePath
from reviewdesk.scoring.model import Model

Result = TypeVar("Result")
Scores = tuple[NDArray[np.float32], list[str | None]]


def score(model: Model, paths: Sequence[ImagePath], scaled: bool = False, progress: Progress | None = None) -> Scores:
    """Logits (images, classes), and each image's fallback or None. The logits of a fallback are NaN."""
    with decoding(paths, model.preprocessing, scaled) as images:
        return score_decoded([model], images, progress)


def score_decoded(copies: Sequence[Model], images: Iterator[Decoded], progress: Progress | None = None) -> Scores:
    """`score`, with a copy of the model on each device. Batches are assigned round robin."""
    logits = [np.empty((0, copies[0].classes), np.float32)]
    fallbacks: list[str | None] = []
    batches = iter(lambda: list(islice(images, copies[0].batch_size)), [])
    futures = (_shared_pool().submit(score_batch, model, batch) for model, batch in zip(cycle(copies), batches))
    with one_thread():
        for future in keep_ahead(futures, 2 * usable_cores()):
            rows, reasons = future.result()
            logits.append(rows)
            fallbacks += reasons
            if progress:
                progress(len(rows))
    return np.concatenate(logits), fallbacks


def score_batch(model: Model, images: list[Decoded], padded: bool = True) -> Scores:
    """Score decoded images. A string in place of an image is its fallback reason."""
    logits = np.full((len(images), model.classes), np.nan, np.float32)
    if good := {row: image.pixels for row, image in enumerate(images) if not isinstance(image, str)}:
        pixels = model.buffer(len(good))
        np.stack(list(good.values()), out=pixels.numpy())
        logits[list(good)] = model.logits(pixels, padded)
    return logits, [image if isinstance(image, str) else None for image in images]


def score_now(model: Model, images: list[Decoded]) -> Scores:
    """Score a few images unpadded, on all of torch's threads. Calls from several threads take turns."""
    return _online_thread().submit(score_batch, model, images, padded=False).result()


def on_every_core(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """A parallel `map` with bounded prefetching: one thread per core, each running torch single-threaded."""
    with one_thread():
        pool = _new_pool()
        try:
            # Prefetch enough that one huge image does not idle the other cores.
            for future in keep_ahead((pool.submit(work, item) for item in items), 16 * usable_cores()):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _new_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), "scoring", initializer=torch.set_num_threads, initargs=(1,))


# The pool is reused, since the allocator keeps a batch's worth of memory for every thread that has run the model.
_shared_pool = cache(_new_pool)
os.register_at_fork(after_in_child=_shared_pool.cache_clear)
# Not the caller's thread: once a thread has used OpenMP, its copy in a forked child hangs when it does so again.
_online_thread = cache(lambda: ThreadPoolExecutor(1, "online"))
os.register_at_fork(after_in_child=_online_thread.cache_clear)


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch single-threaded. Its intra-op threads busy-wait, which is slow when the cores have other work."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
