"""The storage interface that the lake uses, on a local folder. `Mirror` implements it for S3."""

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
        """The file names in a subfolder."""
        try:
            return set(os.listdir(self.root / folder))  # noqa: PTH208 - thousands of Paths are slow
        except FileNotFoundError:
            return set()

    def changed_since(self, folder: str, nanoseconds: int) -> set[str]:
        """The files in a subfolder that were written, moved or restored since a time."""
        with os.scandir(self.root / folder) as entries:
            return {entry.name for entry in entries if entry.stat().st_ctime_ns >= nanoseconds}

    def fetch(self, folder: str, names: Iterable[str]) -> list[Path]:
        """Local paths of files that `names` has listed."""
        parent = self.root / folder
        return [parent / name for name in names]

    @contextmanager
    def writing(self, name: str, overwrite: bool = False) -> Iterator[Path]:
        """Yield a path to write to, and store it atomically. Only with `overwrite` may the file already exist."""
        with replacing(self.root / name) as draft:
            yield draft

    def invalidate(self, path: Path) -> None:
        """Invalidate the cached copy of a damaged file. A local folder has no cache."""
