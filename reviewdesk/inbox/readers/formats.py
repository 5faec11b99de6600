"""The file formats. To add one, write a reader and name it in `READERS`."""

import pkgutil
import re
from pathlib import Path
from typing import TYPE_CHECKING

from reviewdesk.errors import Refused

if TYPE_CHECKING:
    from reviewdesk.database import Database
    from reviewdesk.inbox.readers.source import Source

# By suffix, the module and function that take the arguments of `read_file`. Each is imported when first needed.
READERS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet_rows:read_parquet"),
    **dict.fromkeys([".csv", ".tsv", ".txt"], "delimited:read_delimited"),
    **dict.fromkeys([".jsonl", ".ndjson"], "json_rows:read_json_lines"),
    ".json": "json_rows:read_json",
    ".xlsx": "workbook:read_workbook",
}
# What is picked up from the inbox. Tables that have no reader are included, so that they are refused and not skipped.
TABLE_SUFFIXES = (*READERS.keys() - {".txt"}, ".gz", ".xls", ".ods")


def read_file(db: "Database", path: Path, key_names: set[str]) -> "Source":
    """`key_names` are the folded names of the key column, by which a reader finds the header, sheet or list of rows."""
    if re.search("[\ud800-\udfff]", str(path)):
        raise Refused("its path is not valid UTF-8, as after unzipping an old archive. Rename the file or its folder.")
    if path.stat().st_size == 0:
        raise Refused("it is empty. Export it again, or remove it.")
    if not (reader := READERS.get(Path(path.name.lower().removesuffix(".gz")).suffix)):
        raise Refused("its format cannot be read. Save it as .csv, .xlsx, .parquet, .jsonl or .json.")
    return pkgutil.resolve_name(f"{__package__}.{reader}")(db, path, key_names)
