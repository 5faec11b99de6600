"""Image files to logits, on every core and every GPU.

The decoders run ahead of the model, and each of the model's threads takes a small batch, so no core waits for another.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from reviewdesk.scoring.cores import Item, keep_ahead, usable_cores
from reviewdesk.scoring.decoders import Decoded, decoding
from reviewdesk.scoring.images import ImagePath
from reviewdesk.scoring.model import Model

Result = TypeVar("Result")
Progress = Callable[[int], object]
Scores = tuple[NDArray[np.float32], list[str | None]]


def score(model: Model, paths: Sequence[ImagePath], scaled: bool = False, progress: Progress | None = None) -> Scores:
    """Logits (images, classes), and each image's fallback or None. The logits of a fallback are NaN."""
    with decoding(paths, model.preprocessing, scaled) as images:
        return score_decoded([model], images, progress)


def score_decoded(copies: Sequence[Model], images: Iterator[Decoded], progress: Progress | None = None) -> Scores:
    """`score`, with a copy of the model on each device. They take the batches in turn."""
    logits = [np.empty((0, copies[0].classes), np.float32)]
    fallbacks: list[str | None] = []
    batches = iter(lambda: list(islice(images, copies[0].batch_size)), [])
    with closing(on_every_core(lambda work: _score_batch(*work), zip(cycle(copies), batches), ahead=2)) as results:
        for rows, reasons in results:
            logits.append(rows)
            fallbacks += reasons
            if progress:
                progress(len(rows))
    return np.concatenate(logits), fallbacks


def _score_batch(model: Model, images: list[Decoded]) -> Scores:
    logits = np.full((len(images), model.classes), np.nan, np.float32)
    if good := {row: image for row, image in enumerate(images) if not isinstance(image, str)}:
        pixels = model.buffer(len(good))
        np.stack(list(good.values()), out=pixels.numpy())
        logits[list(good)] = model.logits(pixels)
    return logits, [image if isinstance(image, str) else None for image in images]


def on_every_core(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16
) -> Generator[Result, None, None]:
    """`map`, with one thread a core and one torch thread in each, taking `ahead` items a core ahead of the results."""
    cores = usable_cores()
    with one_thread():
        pool = ThreadPoolExecutor(cores, "scoring", initializer=torch.set_num_threads, initargs=(1,))
        try:
            for future in keep_ahead((pool.submit(work, item) for item in items), ahead * cores):
                yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def one_thread() -> Iterator[None]:
    """torch's own threads spin while they wait for each other, which is slow when the cores have other work."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
