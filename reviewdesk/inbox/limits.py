"""How much one input file may hold. Each limit is far above real use, and is checked before the work that it guards."""

from pathlib import Path

from reviewdesk.errors import Refused

MIB = 1 << 20
MAX_LINE_BYTES = 4 * MIB
MAX_COLUMNS = 5_000
MAX_PARQUET_ROWS = 100_000_000  # rows that repeat take no room, so a file's size says nothing of them
MAX_JSON_BYTES = 128 * MIB  # a list is parsed whole, unlike JSON Lines
FREELY_UNPACKED_BYTES = 128 * MIB
MAX_PACKING = 100  # real logs pack to between a third and a thirtieth


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise Refused(f"it has over {MAX_COLUMNS:,} columns. Export only those that are needed, with one row a line.")


def check_unpacked(path: Path, size: int) -> None:
    if size > FREELY_UNPACKED_BYTES and size > MAX_PACKING * path.stat().st_size:
        raise Refused(
            f"it unpacks to over {FREELY_UNPACKED_BYTES // MIB} MiB, and over {MAX_PACKING} times its size. "
            "If that is right, save it as a plain .csv or .jsonl."
        )
