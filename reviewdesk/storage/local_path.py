"""Files in a local folder, with the part of `S3Path`'s interface that `publish` uses."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from reviewdesk.errors import UsageError
from reviewdesk.files import make_folder_durably, replacing
from reviewdesk.storage.s3 import Stamp

MARKER = ".reviewdesk-published"


@dataclass(frozen=True)
class LocalPath:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "LocalPath":
        return LocalPath(self.path / name)

    def claim(self, *names: str) -> None:
        """Mark the folder as one in which these names may be replaced. Refuses if the user has files of those names."""
        if (self.path / MARKER).exists():
            return
        if taken := [name for name in names if (self.path / name).exists()]:
            raise UsageError(
                f"{self.path / taken[0]} was not written by `publish`, and is left as it is. Move it, or set "
                "`publish` to another folder."
            )
        make_folder_durably(self.path)
        (self.path / MARKER).touch()

    def listing(self, recursive: bool = False) -> dict[str, Stamp]:
        """The files in this folder, by their paths relative to it."""
        files = filter(Path.is_file, self.path.glob("**/*" if recursive else "*"))
        return {file.relative_to(self.path).as_posix(): stamp for file in files if (stamp := Stamp.of_file(file))}

    def stamp(self) -> Stamp | None:
        return Stamp.of_file(self.path) if self.path.is_file() else None

    def etag(self) -> None:
        """A folder has no conditional write."""

    def upload(self, path: Path, etag: str | None = None) -> None:
        """Create or replace the file, atomically."""
        with replacing(self.path) as draft:
            shutil.copyfile(path, draft)

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
