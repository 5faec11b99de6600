"""How many cores there are, and how threads share work. Neither needs torch."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Progress = Callable[[int], object]  # is told how many more items are done


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def keep_ahead(items: Iterator[Item], ahead: int) -> Iterator[Item]:
    """`items`, always taken `ahead` early, and the first of them at once. For futures, whose work starts when taken."""
    taken = deque(islice(items, ahead))

    def in_order() -> Iterator[Item]:
        while taken:
            taken.extend(islice(items, 1))
            yield taken.popleft()

    return in_order()
