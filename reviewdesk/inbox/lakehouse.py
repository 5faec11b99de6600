"""Recognise Delta, Iceberg and Hudi tables, which are refused: their folders also hold rows that were deleted."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from reviewdesk.storage.s3 import S3Path

TABLE_LOG = re.compile(r"/(?:(?P<Delta>_delta_log/)|(?P<Iceberg>metadata/[^/]*\.metadata\.json)|(?P<Hudi>\.hoodie/))")


def refused_tables(names: Iterable[str]) -> dict[str, str]:
    """The reason to refuse each table among these relative paths, by its folder with a trailing slash."""
    return {
        name[: log.start()]: f"it belongs to a table in {log.lastgroup} format, whose folder also holds rows that were "
        "deleted or replaced. Keep the table outside the inbox, and export its rows there as Parquet."
        for name in names
        if (log := TABLE_LOG.search(f"/{name}"))
    }


def table_root(folder: Path | S3Path) -> Path | S3Path:
    """The folder above any partition folders, and above Iceberg's `data`. A bucket has nothing above it."""
    while re.search(r"(?<!/)/(data|[^/]*=[^/]*)$", str(folder)):
        folder = folder.parent
    return folder


def table_refusal(folder: Path | S3Path) -> str | None:
    """The reason to refuse a folder that is a table, without listing all of it."""
    names = []
    for part in ("_delta_log", "metadata", ".hoodie"):
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            place = folder / part
            names += [f"{part}/{name}" for name in (os.listdir(place) if isinstance(place, Path) else place.listing())]  # noqa: PTH208
    return next(iter(refused_tables(names).values()), None)
