"""Give one message for a full or read-only disk, whichever library raised the error."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reviewdesk.errors import StorageError

FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
UNWRITABLE = (errno.EROFS, errno.EACCES)


def disk_fault(error: BaseException | None, place: Path) -> StorageError | None:
    """The disk fault among an error's causes, if any. DuckDB's errors have no errno, so their text is matched."""
    while error and not isinstance(error, StorageError):
        for number in (*FULL, *UNWRITABLE):
            text = os.strerror(number)
            if getattr(error, "errno", None) == number or (type(error).__module__ == "_duckdb" and text in str(error)):
                way_out = "Free some space" if number in FULL else "Mend its permissions or its mount"
                where = getattr(error, "filename2", None) or getattr(error, "filename", None) or place
                return StorageError(f"{where}: {text.lower()}. Nothing is lost. {way_out}, and try again.")
        error = error.__cause__
    return None


@contextmanager
def naming_disk_faults(place: Path) -> Iterator[None]:
    """Raise a disk fault as a `StorageError`. Its message names `place` if the error has no file name."""
    try:
        yield
    except Exception as error:
        if fault := disk_fault(error, place):
            raise fault from error
        raise
