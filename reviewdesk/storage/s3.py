"""Objects on S3, through pyarrow. Credentials come from where AWS's own tools look for them."""

import io
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from reviewdesk.errors import InaccessibleError, StorageError

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, S3FileSystem

SCHEME = "s3://"
BUCKET = r"[A-Za-z0-9][A-Za-z0-9._-]*"
TRANSFERS = 16

Item = TypeVar("Item")
Result = TypeVar("Result")


class Stamp(NamedTuple):
    """What tells one version of an object from the next. The time is the server's, in whole seconds."""

    size: int
    written: int


@dataclass(frozen=True)
class S3Path:
    """An object, or the prefix of some. It names its server too, so that it can be sent to a worker."""

    url: str
    endpoint: str | None = None
    region: str | None = None

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, url=SCHEME + posixpath.normpath(f"{self._key}/{name}"))

    @property
    def parent(self) -> "S3Path":
        return self / ".."

    def listing(self, recursive: bool = False) -> dict[str, Stamp]:
        """The objects under this prefix, by the rest of their keys."""
        from pyarrow.fs import FileSelector

        with self._asking() as s3:
            found = s3.get_file_info(FileSelector(self._key, allow_not_found=True, recursive=recursive))
        if not found:
            self._require_bucket()
        return {info.path.removeprefix(f"{self._key}/"): _stamp(info) for info in found if info.is_file}

    def stamp(self) -> Stamp | None:
        """None if there is no such object."""
        with self._asking() as s3:
            info = s3.get_file_info(self._key)
        if info.is_file:
            return _stamp(info)
        self._require_bucket()
        return None

    def is_file(self) -> bool:
        return self._is_key and self.stamp() is not None

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        """All of an object that is small enough for memory, and known to be there."""
        with self._asking() as s3, s3.open_input_file(self._key) as file:
            return io.BytesIO(file.read())

    def read(self, most: int) -> bytes | None:
        """The object's first bytes, or None if there is no such object."""
        if not self._is_key:
            return None
        with self._asking() as s3:
            try:
                file = s3.open_input_file(self._key)
            except FileNotFoundError:
                self._require_bucket()
                return None
            with file:
                return file.read(min(most, file.size()))

    def download(self, path: Path) -> None:
        with self._asking() as s3:
            file = s3.open_input_file(self._key)
        with file, path.open("wb") as copy:
            while True:
                with self._asking():  # and not around the write, whose faults are this machine's
                    chunk = file.read(16 << 20)
                if not chunk:
                    return
                copy.write(chunk)

    def upload(self, path: Path) -> None:
        """One call that Ctrl-C cannot cut short: a stream closed early would store a part as the whole."""
        from pyarrow.fs import LocalFileSystem, copy_files

        with self._asking() as s3:
            copy_files(os.fspath(path), self._key, LocalFileSystem(), s3, use_threads=False)

    def touch(self) -> None:
        with self._asking() as s3:
            s3.open_output_stream(self._key, compression=None).close()

    def delete(self) -> None:
        with self._asking() as s3:
            try:
                s3.delete_file(self._key)
            except FileNotFoundError:
                self._require_bucket()

    @property
    def _key(self) -> str:
        return self.url.removeprefix(SCHEME)

    @property
    def _is_key(self) -> bool:
        """Whether an object can have this address. One that cannot is absent, and no fault of the server's."""
        bucket, _, key = self._key.partition("/")
        nameless = {"", ".", ".."} & {bucket, *key.split("/")}
        return bool(re.fullmatch(BUCKET, bucket)) and not nameless and "\0" not in key and len(key.encode()) <= 1024

    def _require_bucket(self) -> None:
        """Only a bucket that answers can lack an object: a proxy whose server is gone says "not found" of anything."""
        from pyarrow.fs import FileType

        bucket = self._key.partition("/")[0]
        with self._asking() as s3:
            if s3.get_file_info(bucket).type == FileType.NotFound:
                raise InaccessibleError(f'{self} cannot be used: the server knows no bucket "{bucket}".')

    @contextmanager
    def _asking(self) -> Iterator["S3FileSystem"]:
        try:
            yield _file_system(self.endpoint, self.region)
        except StorageError:
            raise
        except (OSError, ValueError) as error:
            cause = str(error).rpartition("operation: ")[2].rstrip(". ")
            if "ACCESS_DENIED" in str(error):
                raise InaccessibleError(f"{self} cannot be used: access was denied.") from error
            raise StorageError(
                f"{self} could not be reached{f' at {self.endpoint}' if self.endpoint else ''} ({cause}). Nothing is "
                "lost. Check the server, the AWS credentials, and `endpoint` and `region` under [s3], and try again."
            ) from error


def at_once(transfer: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, with several requests under way. The first fault drops those that have not begun."""
    with ThreadPoolExecutor(TRANSFERS, "s3") as pool:
        return list(pool.map(transfer, items))


def _stamp(info: "FileInfo") -> Stamp:
    return Stamp(info.size, info.mtime_ns // 10**9)


@cache
def _file_system(endpoint: str | None, region: str | None) -> "S3FileSystem":
    from pyarrow.fs import S3FileSystem

    return S3FileSystem(
        endpoint_override=endpoint, region=region, connect_timeout=10, request_timeout=30, allow_delayed_open=True
    )
