"""Files in a local folder, with the part of `S3Path`'s interface that `publish` uses."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from reviewdesk.files import replacing
from reviewdesk.storage.s3 import Stamp


@dataclass(frozen=True)
class LocalPath:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "LocalPath":
        return LocalPath(self.path / name)

    def listing(self, recursive: bool = False) -> dict[str, Stamp]:
        """The files in this folder, by their paths relative to it."""
        paths = self.path.glob("**/*" if recursive else "*")
        return {path.relative_to(self.path).as_posix(): _stamp(path.stat()) for path in paths if path.is_file()}

    def stamp(self) -> Stamp | None:
        return _stamp(self.path.stat()) if self.path.is_file() else None

    def etag(self) -> None:
        """A folder has no conditional write."""

    def upload(self, path: Path, etag: str | None = None) -> None:
        """Create or replace the file, atomically."""
        with replacing(self.path) as draft:
            shutil.copyfile(path, draft)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, int(status.st_mtime))
