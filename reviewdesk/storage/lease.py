"""One writer at a time for a lake on S3, whichever machines the writers are on.

A writer puts a claim in `writers/`, and then lists them. It goes on only if it sees no other, which two cannot both do
where a listing shows every finished write, as S3's does. It renews its claim as it works. A claim that is not renewed
lapses, by the server's clock, and its writer stops writing well before that, by its own.
"""

import logging
import random
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from reviewdesk.errors import StorageError
from reviewdesk.files import read_cache, write_cache
from reviewdesk.storage.s3 import S3Path

LAPSES_AFTER = 300.0  # seconds
LONGEST_PAUSE = 5.0  # between tries

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, lake: S3Path) -> None:
        self.lake = lake
        self.claims = lake / "writers"
        self.name = f"{socket.gethostname()}-{secrets.token_hex(8)}"
        self.renewed = 0.0

    @contextmanager
    def held(self, note: Path) -> Iterator[None]:
        """Hold the project's own lock. `note` keeps the claim's name, so that a dead process's need not lapse first."""
        if left := read_cache(note).get("claim"):
            (self.claims / left).delete()
        write_cache(note, {"claim": self.name})
        done = Event()
        renewing = Thread(target=self._renew, args=(done,), name="lease", daemon=True)
        try:
            self._take()
            renewing.start()
            yield
        finally:
            done.set()
            if renewing.is_alive():
                renewing.join()
            with suppress(StorageError):  # the next command here removes it
                (self.claims / self.name).delete()
                note.unlink()

    def confirm(self) -> None:
        """Raise unless the claim still stands."""
        if time.time() - self.renewed > LAPSES_AFTER / 2 or not (self.claims / self.name).stamp():
            raise StorageError(
                f"This command lost its turn to write to {self.lake}, after a long pause or an outage. It stopped, and "
                "nothing is lost. Run it again."
            )

    def _take(self) -> None:
        waiting_for: set[str] = set()
        while rivals := self._claim():
            (self.claims / self.name).delete()
            if not waiting_for:
                hosts = ", ".join(sorted({name.rpartition("-")[0] for name in rivals}))
                log.warning(
                    "A reviewdesk command on %s is writing to %s. Waiting for it: if it has died, for %.0f minutes.",
                    *(hosts, self.lake, LAPSES_AFTER / 60),
                )
            waiting_for = rivals
            time.sleep(random.uniform(0, LONGEST_PAUSE))

    def _claim(self) -> set[str]:
        """Put the claim, remove those that have lapsed, and return the others."""
        self._put()
        claims = self.claims.listing()
        if (mine := claims.pop(self.name, None)) is None:
            raise StorageError(
                f"{self.claims} does not list an object that was just written, so it cannot keep two writers apart. "
                "Use an S3 server whose listings are consistent."
            )
        lapsed = {name for name, stamp in claims.items() if mine.written - stamp.written > LAPSES_AFTER}
        for name in lapsed:
            (self.claims / name).delete()
        return claims.keys() - lapsed

    def _put(self) -> None:
        start = time.time()  # which, unlike the monotonic clock, goes on while the machine sleeps
        (self.claims / self.name).touch()
        self.renewed = start

    def _renew(self, done: Event) -> None:
        while not done.wait(LAPSES_AFTER / 10):
            with suppress(StorageError):  # a later try may pass, and each write confirms first
                self.confirm()
                self._put()
