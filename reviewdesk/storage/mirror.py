"""A prefix on S3, behind a write-through cache on the local disk.

Listings always come from S3. A file is downloaded when first needed, and again if its size or modification time
differs from the cached copy's. So the cache can be deleted between commands.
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
        """Hold the lease. While it is held nobody else writes, so listings are cached."""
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

    def invalidate(self, path: Path) -> None:
        os.utime(path, (0, 0))  # the next command downloads it again, in case only the cached copy is damaged

    def remove_stale(self) -> None:
        """Delete the cached files that another machine has since replaced on S3."""
        for name, stamp in self.remote.listing(recursive=True).items():
            if _is_safe(name) and Stamp.of_file(self.root / name) not in (None, stamp):
                (self.root / name).unlink()

    def pull(self, marker: str) -> None:
        """Download each complete subfolder. Its `marker` file shows that it is complete, and so comes last."""
        listing = self.remote.listing(recursive=True)
        safe = {name: stamp for name, stamp in listing.items() if _is_safe(name)}
        markers = {name: stamp for name, stamp in safe.items() if name.partition("/")[2] == marker}
        complete = {name.partition("/")[0] for name in markers}
        self._download({name: safe[name] for name in safe.keys() - markers if name.partition("/")[0] in complete})
        self._download(markers)
        self._on_server |= complete

    def push(self, marker: str) -> None:
        """Upload each subfolder that is complete here but not on S3, its `marker` file last."""
        folders = {path.parent.name for path in self.root.glob(f"[!.]*/{marker}")} - self._on_server
        listing = self.remote.listing(recursive=True) if folders else {}
        for folder in sorted(folders):
            if (last := f"{folder}/{marker}") not in listing:
                files = filter(Path.is_file, (self.root / folder).rglob("*"))
                for name in [*{path.relative_to(self.root).as_posix() for path in files} - {last}, last]:
                    self._upload(self.root / name, name, (self.remote / name).etag() if name in listing else None)
            self._on_server.add(folder)

    def _upload(self, path: Path, name: str, etag: str | None) -> Stamp:
        (target := self.remote / name).upload(path, etag)
        stamp = target.stamp()
        if stamp is None or stamp.size != path.stat().st_size:
            raise StorageError(f"{target} is not on the server as it was sent. Try again.")
        os.utime(path, (stamp.written, stamp.written))
        return stamp

    def _download(self, stamps: dict[str, Stamp]) -> None:
        """Download the files whose cached copies are stale. Readers hold no lock, so each uses its own folder."""
        if not (stale := [name for name, stamp in stamps.items() if Stamp.of_file(self.root / name) != stamp]):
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


def _is_safe(name: str) -> bool:
    """Whether an object's name stays inside the cache's folder."""
    return not {"", ".."} & set(name.split("/"))
