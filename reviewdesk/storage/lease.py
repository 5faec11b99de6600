"""A lease that gives a lake on S3 one writer at a time, across machines.

`lease.json` names the holder, and is `{}` when there is none. It is taken, renewed and released by compare-and-swap,
and it expires by the server's clock. A holder that was paused past the expiry can do no harm, since its writes to the
lake are conditional too.
"""

import io
import json
import logging
import random
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from reviewdesk.errors import StorageError
from reviewdesk.files import read_cache, write_cache
from reviewdesk.storage.s3 import S3Path
from reviewdesk.storage.s3_requests import ConflictError

EXPIRY_SECONDS = 300.0
MAX_POLL_SECONDS = 5.0

log = logging.getLogger(__name__)


class Lease:
    """Hold the project's lock first."""

    def __init__(self, lake: S3Path, work: Path) -> None:
        self.lake, self.object = lake, lake / "lease.json"
        # This file outlives a command that fails to release, so the next one in the folder can take over at once.
        self.folder_id_file = work / "lease_id.json"
        self.folder_id = read_cache(self.folder_id_file).get("id", uuid.uuid4().hex)
        holder = {"host": socket.gethostname(), "folder": self.folder_id, "command": uuid.uuid4().hex}
        self.content = json.dumps(holder).encode()

    @contextmanager
    def held(self) -> Iterator[None]:
        write_cache(self.folder_id_file, {"id": self.folder_id})
        self._acquire()
        done = Event()
        heartbeat = Thread(target=self._renew_until, args=(done,), name="lease", daemon=True)
        heartbeat.start()
        try:
            yield
        finally:
            done.set()
            heartbeat.join()
            with suppress(StorageError):
                self.object.write(io.BytesIO(b"{}"), self.confirm())
                self.folder_id_file.unlink()

    def confirm(self) -> str:
        """Raise unless this command still holds the lease. Return the lease's ETag."""
        current = self.object.snapshot()
        if current is None or current.content != self.content:
            raise StorageError(
                f"This command lost its turn to write to {self.lake}, after a long pause or an outage. Run it again."
            )
        return current.etag

    def _acquire(self) -> None:
        warned = False
        while True:
            current = self.object.snapshot()
            holder = json.loads(current.content) if current and current.age < EXPIRY_SECONDS else {}
            if not holder or holder["folder"] == self.folder_id:
                with suppress(ConflictError):
                    return self.object.write(io.BytesIO(self.content), current.etag if current else None)
            elif not warned:
                log.warning(
                    f"A reviewdesk command on {holder['host']} is writing to {self.lake}. Waiting for it: if it has "
                    f"died, for {EXPIRY_SECONDS / 60:.0f} minutes."
                )
                warned = True
            time.sleep(random.uniform(0, MAX_POLL_SECONDS))

    def _renew_until(self, done: Event) -> None:
        while not done.wait(EXPIRY_SECONDS / 10):
            with suppress(StorageError):  # a later renewal may succeed, and each write confirms the lease first
                self.object.write(io.BytesIO(self.content), self.confirm())
