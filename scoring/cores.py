"""Count the usable cores, and prefetch work for threads. Does not import torch."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[int], object]  # called with the number of newly finished items


def usable_cores() -> int:
    """The cores that this process may run on, capped by its cgroup's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def keep_ahead(items: Iterator[Item], ahead: int) -> Iterator[Item]:
    """Prefetch `ahead` items, starting at the call. With a generator of futures, this bounds the work in flight."""
    taken = deque(islice(items, ahead))

    def in_order() -> Iterator[Item]:
        while taken:
            taken.extend(islice(items, 1))
            yield taken.popleft()

    return in_order()
