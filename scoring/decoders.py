"""A pool of decoder processes, one a core, so that an image which crashes or hangs a decoder affects only its case.

Threads of the parent read the files, so slow storage idles no core and does not count toward the timeout. The decoders
import torch only if it resizes, start in a tenth of a second without it, and are reused between calls.
"""

import logging
import math
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from queue import LifoQueue
from typing import Any

from reviewdesk.children import Child, serve
from reviewdesk.errors import OutOfMemoryError
from reviewdesk.scoring.cores import keep_ahead, usable_cores
from reviewdesk.scoring.images import (
    BYTES,
    BadImage,
    Content,
    DecodedImage,
    ImageSource,
    Preprocessing,
    content_of,
    decode_image,
)

TIMEOUT_SECONDS = 120.0
PREFETCH_BYTES_PER_CORE = 64 * 2**20  # of pixels: enough to keep the decoders busy while torch and the model load
PREFETCH_IMAGES_PER_CORE = 500
READERS_PER_CORE = 4
EXTERNAL_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

Decoded = DecodedImage | str  # an image, or its fallback reason
Convert = Callable[[Content, Preprocessing, bool], Any]  # a module's function, so that it can be pickled

log = logging.getLogger(__name__)


@contextmanager
def decoding(sources: Iterable[ImageSource], preprocessing: Preprocessing, scaled: bool) -> Iterator[Iterator[Decoded]]:
    """The decoded images, in order. Prefetching starts at once."""
    readers = READERS_PER_CORE * usable_cores()
    pool = ThreadPoolExecutor(readers, "decoding")
    try:
        fit = PREFETCH_BYTES_PER_CORE // math.prod(preprocessing.shape)
        ahead = readers + usable_cores() * min(fit, PREFETCH_IMAGES_PER_CORE)
        load = partial(read_and_decode, idle_decoders(decode_image), preprocessing, scaled)
        yield (future.result() for future in keep_ahead((pool.submit(load, source) for source in sources), ahead))
    finally:
        pool.shutdown(cancel_futures=True)


class Decoder:
    """A process that decodes one image at a time. It starts when it is first needed, and again after it has died."""

    def __init__(self, convert: Convert = decode_image) -> None:
        self.convert = convert
        self._child: Child | None = None

    def decode(self, name: str, content: bytes, preprocessing: Preprocessing, scaled: bool) -> Any:
        """What `convert` returns, or a fallback reason.

        A fallback is permanent, so an image is blamed only if it also kills a second, fresh process.
        """
        for _ in range(2):
            if self._child is None or not self._child.stop.alive:
                self._child = Child(__name__)
            try:
                return self._child.call(self.convert, content, preprocessing, scaled, TIMEOUT_SECONDS)
            except ChildProcessError:
                killed_by = -self._child.process.returncode
            except MemoryError:
                raise OutOfMemoryError(f"No memory was left to decode {name}.") from None
        if killed_by in EXTERNAL_SIGNALS:
            raise OutOfMemoryError(f"The decoder of {name} was killed twice, probably for memory. Free some.")
        fault = "hung" if killed_by == signal.SIGALRM else "crashed"
        log.warning("%s %s the decoder twice, so it counts as unreadable_image.", name, fault)
        return "unreadable_image"


@cache
def idle_decoders(convert: Convert) -> LifoQueue[Decoder]:
    idle: LifoQueue[Decoder] = LifoQueue()
    for _ in range(usable_cores()):
        idle.put(Decoder(convert))
    return idle


os.register_at_fork(after_in_child=idle_decoders.cache_clear)  # a forked child must not share the pipes


def read_and_decode(idle: LifoQueue[Decoder], preprocessing: Preprocessing, scaled: bool, source: ImageSource) -> Any:
    """A file is decoded in a child process. An image that the caller has opened stays in this one."""
    try:
        content = content_of(source)
        decoder = idle.get()
        try:
            if not isinstance(content, bytes):
                return decoder.convert(content, preprocessing, scaled)
            name = f"an image of {len(content):,} bytes" if isinstance(source, BYTES) else str(source)
            return decoder.decode(name, content, preprocessing, scaled)
        finally:
            idle.put(decoder)
    except BadImage as error:
        return error.reason


def _decode_with_timeout(
    convert: Convert, content: bytes, preprocessing: Preprocessing, scaled: bool, seconds: float
) -> Any:
    """SIGALRM has no handler, so the timeout kills this process even inside a C library or without its parent."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        return convert(content, preprocessing, scaled)
    except BadImage as error:
        return error.reason
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"  # each core has a decoder, and one may import torch to resize
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    serve(_decode_with_timeout)
