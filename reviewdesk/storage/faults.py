"""One message for a disk that is full or read-only, whichever library met it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reviewdesk.errors import StorageError

FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
CLOSED = (errno.EROFS, errno.EACCES)


def disk_fault(error: BaseException | None, place: Path) -> StorageError | None:
    """The fault of the disk that is behind an error, if one is. DuckDB gives no number, only the system's words."""
    while error and not isinstance(error, StorageError):
        for number in (*FULL, *CLOSED):
            words = os.strerror(number)
            if getattr(error, "errno", None) == number or (type(error).__module__ == "_duckdb" and words in str(error)):
                way_out = "Free some space" if number in FULL else "Mend its permissions or its mount"
                where = getattr(error, "filename2", None) or getattr(error, "filename", None) or place
                return StorageError(f"{where}: {words.lower()}. Nothing is lost. {way_out}, and try again.")
        error = error.__cause__
    return None


@contextmanager
def naming_disk_faults(place: Path) -> Iterator[None]:
    """`place` is named for a fault that does not say where it was."""
    try:
        yield
    except Exception as error:
        if fault := disk_fault(error, place):
            raise fault from error
        raise
