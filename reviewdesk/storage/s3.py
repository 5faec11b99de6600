"""Objects on S3. Every write is conditional, so no writer can overwrite an object that it has not seen."""

import io
import mimetypes
import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple, TypeVar

from reviewdesk.errors import InaccessibleError, StorageError
from reviewdesk.storage.s3_requests import Client, ConflictError, send

SCHEME = "s3://"
BUCKET = r"[A-Za-z0-9][A-Za-z0-9._-]{0,254}"
TRANSFERS = 16
PART_BYTES = 64 << 20  # a larger file is uploaded in parts

Item = TypeVar("Item")
Result = TypeVar("Result")


class Stamp(NamedTuple):
    """An object's size, and its modification time by the server's clock, in whole seconds."""

    size: int
    written: int

    @classmethod
    def of_file(cls, path: Path) -> "Stamp | None":
        """The same for a local file. None if there is none."""
        try:
            status = path.stat()
        except FileNotFoundError:
            return None
        return cls(status.st_size, int(status.st_mtime))


class Snapshot(NamedTuple):
    """A small object as one request saw it."""

    content: bytes
    etag: str
    age: float  # seconds since it was written, by the server's clock


@dataclass(frozen=True)
class S3Path:
    """An object or a prefix. It carries its endpoint, so that it can be sent to a worker."""

    url: str
    endpoint: str | None = None
    region: str | None = None

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "S3Path":
        return replace(self, url=SCHEME + posixpath.normpath(f"{self.url.removeprefix(SCHEME)}/{name}"))

    @property
    def parent(self) -> "S3Path":
        return self / ".."

    def listing(self, recursive: bool = False) -> dict[str, Stamp]:
        """The objects under this prefix, by their keys relative to it."""
        prefix = f"{self._key}/" if self._key else ""
        options = {"Bucket": self._bucket, "Prefix": prefix} | ({} if recursive else {"Delimiter": "/"})
        entries = self._send(lambda s3: s3.get_paginator("list_objects_v2").paginate(**options).build_full_result())
        files = [entry for entry in entries.get("Contents", []) if not entry["Key"].endswith("/")]
        return {entry["Key"].removeprefix(prefix): _stamp(entry) for entry in files}

    def stamp(self) -> Stamp | None:
        """None if there is no such object."""
        return _stamp(entry) if (entry := self._entry()) else None

    def etag(self) -> str | None:
        """What `write` needs in order to replace the object. None if there is no such object."""
        return entry["ETag"] if (entry := self._entry()) else None

    def is_file(self) -> bool:
        return self._is_valid and self.stamp() is not None

    def open(self, mode: Literal["rb"]) -> io.BytesIO:
        """The whole object, in memory."""
        return io.BytesIO(self._get(lambda response: response["Body"].read()))

    def read(self, most: int) -> bytes | None:
        """At most `most` bytes, in one request. None if there is no such object."""
        with suppress(FileNotFoundError):  # only reading to the end checks that the body is complete
            return self._get(lambda response: response["Body"].read(most if response["ContentLength"] > most else None))
        return None

    def snapshot(self) -> Snapshot | None:
        """None if there is no such object."""

        def read(response: dict[str, Any]) -> Snapshot:
            now = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
            return Snapshot(response["Body"].read(), response["ETag"], (now - response["LastModified"]).total_seconds())

        with suppress(FileNotFoundError):
            return self._get(read)
        return None

    def download(self, path: Path) -> None:
        def save(response: dict[str, Any]) -> None:
            with path.open("wb") as file:
                shutil.copyfileobj(response["Body"], file, 1 << 20)

        self._get(save)

    def upload(self, path: Path, etag: str | None = None) -> None:
        with path.open("rb") as file:
            self.write(file, etag)

    def write(self, file: BinaryIO, etag: str | None = None) -> None:
        """Create the object, or replace the version that has this `etag`. Otherwise raise `ConflictError`.

        A request can take effect and lose its response, so that the retry conflicts with it. An id in the object's
        metadata tells that apart from another writer's object.
        """
        content_type = mimetypes.guess_type(posixpath.basename(self._key))[0] or "application/octet-stream"
        metadata = {"write-id": uuid.uuid4().hex}
        headers = {"ContentType": content_type, "Metadata": metadata}
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}

        def put(s3: Client) -> None:
            file.seek(0)
            s3.put_object(Bucket=self._bucket, Key=self._key, Body=file, **headers, **condition)

        try:
            if file.seek(0, os.SEEK_END) <= PART_BYTES:
                self._send(put)
            else:
                self._write_in_parts(file, headers, condition)
        except FileNotFoundError as error:
            raise ConflictError(f"{self} was deleted by another command meanwhile. Try again.") from error
        except ConflictError:
            stored = self._call("head_object")["Metadata"]
            if metadata["write-id"] not in stored.values():  # servers differ in how they capitalise the name
                raise

    def delete(self) -> None:
        self._call("delete_object")

    @property
    def _bucket(self) -> str:
        return self.url.removeprefix(SCHEME).partition("/")[0]

    @property
    def _key(self) -> str:
        return self.url.removeprefix(SCHEME).partition("/")[2]

    @property
    def _is_valid(self) -> bool:
        """Whether an object can have this address."""
        key = self._key
        has_odd_part = {"", ".", ".."} & set(key.split("/")) or "\0" in key
        return bool(re.fullmatch(BUCKET, self._bucket)) and not has_odd_part and len(key.encode()) <= 1024

    def _entry(self) -> dict[str, Any] | None:
        """The object's entry in a listing. Unlike HEAD, a listing tells a missing object from a missing bucket."""
        page = self._send(lambda s3: s3.list_objects_v2(Bucket=self._bucket, Prefix=self._key, MaxKeys=1))
        return next((entry for entry in page.get("Contents", []) if entry["Key"] == self._key), None)

    def _get(self, read: Callable[[dict[str, Any]], Result]) -> Result:
        """GET the object and `read` the response, retrying both together. Raise `FileNotFoundError` if it is absent."""
        if self._is_valid:
            try:
                return self._send(lambda s3: read(s3.get_object(Bucket=self._bucket, Key=self._key)))
            except InaccessibleError:
                if self._entry():  # AWS also answers 403 for a missing object, unless the whole bucket may be listed
                    raise
        raise FileNotFoundError(f"{self} does not exist.")

    def _write_in_parts(self, file: BinaryIO, headers: dict[str, Any], condition: dict[str, str]) -> None:
        call = partial(self._call, UploadId=self._call("create_multipart_upload", **headers)["UploadId"])
        try:
            file.seek(0)
            parts = [
                {"PartNumber": number, "ETag": call("upload_part", PartNumber=number, Body=part)["ETag"]}
                for number, part in enumerate(iter(partial(file.read, PART_BYTES), b""), 1)
            ]
            call("complete_multipart_upload", MultipartUpload={"Parts": parts}, **condition)
        except BaseException:
            with suppress(StorageError):
                call("abort_multipart_upload")
            raise

    def _call(self, operation: str, **options: Any) -> dict[str, Any]:
        return self._send(lambda s3: getattr(s3, operation)(Bucket=self._bucket, Key=self._key, **options))

    def _send(self, request: Callable[[Client], Result]) -> Result:
        return send(request, self.url, self.endpoint, self.region)


def at_once(transfer: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on several threads. The first error cancels the calls that have not begun."""
    with ThreadPoolExecutor(TRANSFERS, "s3") as pool:
        return list(pool.map(transfer, items))


def _stamp(entry: dict[str, Any]) -> Stamp:
    return Stamp(entry["Size"], int(entry["LastModified"].timestamp()))
