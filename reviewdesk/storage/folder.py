"""What the lake needs of the place that holds it. `Mirror` gives the same for S3."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reviewdesk.files import replacing


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def names(self, folder: str) -> set[str]:
        """What one of its folders holds."""
        try:
            return set(os.listdir(self.root / folder))  # noqa: PTH208 - thousands of Paths are slow
        except FileNotFoundError:
            return set()

    def changed_since(self, folder: str, nanoseconds: int) -> set[str]:
        """The files of a folder that were written, moved or restored after a time."""
        with os.scandir(self.root / folder) as entries:
            return {entry.name for entry in entries if entry.stat().st_ctime_ns >= nanoseconds}

    def fetch(self, folder: str, names: Iterable[str]) -> list[Path]:
        """The paths on this machine of files that `names` has listed."""
        parent = self.root / folder
        return [parent / name for name in names]

    @contextmanager
    def writing(self, name: str, overwrite: bool = False) -> Iterator[Path]:
        """Yield a path to write to. The file is stored, whole, only if the block ends well."""
        with replacing(self.root / name) as draft:
            yield draft

    def forget(self, path: Path) -> None:
        """Drop a damaged file if it is only a copy. Here it is the original, and stays."""
