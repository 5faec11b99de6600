"""Images are decoded in processes of their own, one a core, so one that crashes or hangs a decoder costs only its case.

Threads of this process read the files, so slow storage idles no core and is never taken for a hang. The decoders need
no torch, start in a tenth of a second, and are kept for the next call.
"""

import logging
import math
import os
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from queue import LifoQueue

import numpy as np
from numpy.typing import NDArray

from reviewdesk.children import Child, serve
from reviewdesk.scoring.cores import keep_ahead, usable_cores
from reviewdesk.scoring.images import BadImage, ImagePath, Preprocessing, decode_image, read_image

SECONDS_AN_IMAGE = 120.0
BYTES_AHEAD = 128 * 2**20  # of pixels: enough to keep the decoders busy while torch and the model load
READERS_A_CORE = 4
FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

Decoded = NDArray[np.uint8] | str  # an image's pixels, or its fallback

log = logging.getLogger(__name__)


@contextmanager
def decoding(paths: Iterable[ImagePath], preprocessing: Preprocessing, scaled: bool) -> Iterator[Iterator[Decoded]]:
    """The images, in order. The work starts at once, and runs ahead of whoever takes them."""
    readers = READERS_A_CORE * usable_cores()
    pool = ThreadPoolExecutor(readers, "decoding")
    try:
        ahead = min(1000 + readers, max(readers, BYTES_AHEAD // math.prod(preprocessing.shape)))
        load = partial(_load, _idle_decoders(), preprocessing, scaled)
        yield (future.result() for future in keep_ahead((pool.submit(load, path) for path in paths), ahead))
    finally:
        pool.shutdown(cancel_futures=True)


class Decoder:
    """A process that decodes one image at a time. It starts when it is first needed, and again after it has died."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def decode(self, path: ImagePath, content: bytes, preprocessing: Preprocessing, scaled: bool) -> Decoded:
        """A fallback is stored for good, so an image is blamed only if it ends a second, fresh process too."""
        for _ in range(2):
            if self._child is None or not self._child.stop.alive:
                self._child = Child(__name__)
            try:
                return self._child.call(content, preprocessing, scaled, SECONDS_AN_IMAGE)
            except ChildProcessError:
                ended_by = -self._child.process.returncode
            except MemoryError:
                raise MemoryError(f"No memory was left to decode {path}.") from None
        if ended_by in FROM_OUTSIDE:
            raise MemoryError(f"The decoder of {path} was killed twice, probably for memory. Free some, and retry.")
        fault = "hung" if ended_by == signal.SIGALRM else "crashed"
        log.warning("%s %s the decoder twice. Its case is referred as unreadable_image.", path, fault)
        return "unreadable_image"


@cache
def _idle_decoders() -> LifoQueue[Decoder]:
    idle: LifoQueue[Decoder] = LifoQueue()
    for _ in range(usable_cores()):
        idle.put(Decoder())
    return idle


os.register_at_fork(after_in_child=_idle_decoders.cache_clear)  # two processes on one pipe would swap their images


def _load(idle: LifoQueue[Decoder], preprocessing: Preprocessing, scaled: bool, path: ImagePath) -> Decoded:
    try:
        content = read_image(path)
    except BadImage as error:
        return error.reason
    decoder = idle.get()
    try:
        return decoder.decode(path, content, preprocessing, scaled)
    finally:
        idle.put(decoder)


def _decode(content: bytes, preprocessing: Preprocessing, scaled: bool, seconds: float) -> Decoded:
    """The alarm has no handler, so it ends this process even inside a C library, and even after its parent has gone."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return decode_image(content, preprocessing, scaled)[0]
    except BadImage as error:
        return error.reason
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    serve(_decode)
