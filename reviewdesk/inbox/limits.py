"""Size limits for an input file. Each is far above real use, and is checked before the work that it bounds."""

from pathlib import Path

from reviewdesk.errors import Refused

MIB = 1 << 20
MAX_LINE_BYTES = 4 * MIB
MAX_COLUMNS = 5_000
MAX_PARQUET_ROWS = 100_000_000  # run-length encoding lets a tiny file hold any number
MAX_JSON_BYTES = 128 * MIB  # a list is parsed whole, unlike JSON Lines
SMALL_UNPACKED_BYTES = 128 * MIB  # up to this size, any compression ratio is allowed
MAX_SHIFT_DAYS = 31  # a longer roster row has a mistyped month or year
MAX_PATH_STEPS = 32  # in a dotted path
MAX_PACKING_LAYERS = 3  # such as a .csv.gz in a .tar.gz
MAX_COMPRESSION_RATIO = 100  # real logs have ratios of 3 to 30


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise Refused(f"it has over {MAX_COLUMNS:,} columns. Export only those that are needed, with one row a line.")


def check_unpacked(path: Path, size: int) -> None:
    if size > SMALL_UNPACKED_BYTES and size > MAX_COMPRESSION_RATIO * path.stat().st_size:
        raise Refused(
            f"it unpacks to over {SMALL_UNPACKED_BYTES // MIB} MiB, and over {MAX_COMPRESSION_RATIO} times its size. "
            "If that is right, save it as a plain .csv or .jsonl."
        )
