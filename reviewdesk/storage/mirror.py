"""A folder on S3, read through a copy on this machine.

S3 alone says which files there are. A file is fetched when it is first needed, and again if its size or time is not its
copy's. A write is done only when S3 has it. So the copy can be deleted at any time between commands.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from reviewdesk.errors import StorageError
from reviewdesk.files import replacing, sync, temporary_folder
from reviewdesk.storage.folder import Folder
from reviewdesk.storage.lease import Lease
from reviewdesk.storage.s3 import SCHEME, S3Path, Stamp, at_once


class Mirror(Folder):
    def __init__(self, remote: S3Path, work: Path) -> None:
        super().__init__(work / "s3" / remote.url.removeprefix(SCHEME))
        self.remote, self.work = remote, work
        self._lease: Lease | None = None
        self._listings: dict[str, dict[str, Stamp]] = {}
        self._on_server: set[str] = set()  # subfolders that `push` need not look for

    def __str__(self) -> str:
        return str(self.remote)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only writer, on any machine. Meanwhile each folder need be listed only once."""
        lease = Lease(self.remote, self.work)
        with lease.held():
            self._lease, self._listings = lease, {}
            try:
                yield
            finally:
                self._lease = None

    def confirm(self) -> None:
        if self._lease:
            self._lease.confirm()

    def names(self, folder: str) -> set[str]:
        if not (self._lease and folder in self._listings):
            self._listings[folder] = (self.remote / folder).listing()
        return set(self._listings[folder])

    def changed_since(self, folder: str, nanoseconds: int) -> set[str]:
        return {name for name, stamp in self._listings[folder].items() if stamp.written * 10**9 >= nanoseconds}

    def fetch(self, folder: str, names: Iterable[str]) -> list[Path]:
        stamps = [(f"{folder}/{name}".lstrip("/"), self._listings[folder][name]) for name in names]
        self._download(dict(stamps))
        return [self.root / name for name, _ in stamps]

    @contextmanager
    def writing(self, name: str, overwrite: bool = False) -> Iterator[Path]:
        folder, _, file = name.rpartition("/")
        with replacing(self.root / name) as draft:
            yield draft
            # The ETag is read before the lease is confirmed, so it is never that of a file which a later holder wrote.
            etag = (self.remote / name).etag() if overwrite and file in self.names(folder) else None
            self.confirm()
            listing = self._listings.pop(folder, None)  # a write that fails may still have reached the server
            stamp = self._upload(draft, name, etag)
            if listing is not None:
                self._listings[folder] = listing | {file: stamp}

    def forget(self, path: Path) -> None:
        if (stamp := path.stat()).st_size:  # the next command fetches it again, in case only the copy is damaged
            os.utime(path, (stamp.st_atime, 0))

    def pull(self, last: str) -> None:
        """Fetch each subfolder that is whole, which it is once it has a file named `last`."""
        listing = self.remote.listing(recursive=True)
        marks = {name: stamp for name, stamp in listing.items() if name.partition("/")[2] == last}
        safe = {name: stamp for name, stamp in listing.items() if not {"", ".."} & set(name.split("/"))}
        self._on_server |= {name.partition("/")[0] for name in marks}
        self._download(
            {name: safe[name] for name in safe.keys() - marks if f"{name.partition('/')[0]}/{last}" in marks}
        )
        self._download({name: marks[name] for name in marks.keys() & safe})

    def push(self, last: str) -> None:
        """Store each subfolder that is whole here and not on S3."""
        marks = [mark for mark in sorted(self.root.glob(f"[!.]*/{last}")) if mark.parent.name not in self._on_server]
        listing = self.remote.listing(recursive=True) if marks else {}
        for mark in marks:
            if f"{mark.parent.name}/{last}" not in listing:
                for path in [*(path for path in mark.parent.rglob("*") if path.is_file() and path != mark), mark]:
                    name = path.relative_to(self.root).as_posix()
                    self._upload(path, name, (self.remote / name).etag() if name in listing else None)
            self._on_server.add(mark.parent.name)

    def _upload(self, path: Path, name: str, etag: str | None) -> Stamp:
        (target := self.remote / name).upload(path, etag)
        stamp = target.stamp()
        if stamp is None or stamp.size != path.stat().st_size:
            raise StorageError(f"{target} is not on the server as it was sent. Try again.")
        os.utime(path, (stamp.written, stamp.written))
        return stamp

    def _download(self, stamps: dict[str, Stamp]) -> None:
        """Commands that only read come here too, side by side, so each has its own drafts."""
        if not (stale := [name for name, stamp in stamps.items() if _stamp(self.root / name) != stamp]):
            return
        with temporary_folder(self.work) as drafts:

            def download(number: int) -> None:
                name, draft = stale[number], drafts / str(number)
                (self.remote / name).download(draft)
                os.utime(draft, (stamps[name].written, stamps[name].written))
                sync(draft)
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                draft.replace(self.root / name)

            at_once(download, range(len(stale)))


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return Stamp(status.st_size, int(status.st_mtime))
