"""Images that do to a decoder what a fault in a C library would. A decoder learns of them as it unpickles `Fragile`."""

import ctypes
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from reviewdesk.scoring.images import Preprocessing

CRASHES, HANGS, EXITS, IS_KILLED, CRASHES_ONCE = range(11, 16)  # an image's width


@dataclass(frozen=True)
class Fragile(Preprocessing):
    mark: Path | None = None

    def fitted(self, width, height):
        if width == CRASHES or (width == CRASHES_ONCE and not self.mark.exists()):
            self.mark.touch()
            ctypes.string_at(0)
        if width == HANGS:
            time.sleep(1000)
        if width == EXITS:
            os._exit(1)
        if width == IS_KILLED:
            signal.raise_signal(signal.SIGKILL)
        return super().fitted(width, height)
