"""Progress bars. They go to standard error, and only if that is a terminal."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(title: str, total: int, unit: str = "image", over: Iterable[Any] | None = None) -> tqdm:
    """One that vanishes when it is done. Call its `update`, or iterate it to get the items of `over`."""
    return tqdm(over, title, total, leave=False, unit=unit, disable=None)
