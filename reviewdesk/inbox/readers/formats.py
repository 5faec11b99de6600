"""Open an input file, whatever its format."""

import glob
import re
from pathlib import Path

from reviewdesk.database import Database, identifier, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_PARQUET_ROWS, check_columns
from reviewdesk.inbox.readers.delimited import open_delimited
from reviewdesk.inbox.readers.json_rows import open_json, open_json_lines
from reviewdesk.inbox.readers.source import Column, Source
from reviewdesk.inbox.readers.text import TextFile, is_gzipped


def open_source(db: Database, path: Path, key_names: set[str]) -> Source:
    """`key_names` are the folded names, one of which marks the header among whatever else a file holds."""
    if re.search("[\ud800-\udfff]", str(path)):
        raise Refused("its path is not valid UTF-8, as after unzipping an old archive. Rename the file or its folder.")
    if path.stat().st_size == 0:
        raise Refused("it is empty. Export it again, or remove it.")
    match (path.with_suffix("") if is_gzipped(path) else path).suffix.lower():
        case ".parquet" | ".pq":
            return _open_parquet(db, path)
        case ".csv" | ".tsv" | ".txt":
            return open_delimited(db, TextFile.survey(path), key_names)
        case ".jsonl" | ".ndjson":
            return open_json_lines(db, TextFile.survey(path))
        case ".json":
            return open_json(db, TextFile.survey(path), key_names)
        case ".xlsx":
            from reviewdesk.inbox.readers.workbook import open_workbook  # openpyxl is slow to import

            return open_workbook(db, path, key_names)
    raise Refused("its format cannot be read. Save it as .csv, .xlsx, .parquet, .jsonl or .json.")


def _open_parquet(db: Database, path: Path) -> Source:
    """A Parquet row's `line` is its number, from 1. Its statistics leave NaN out, so DuckDB must not trust them."""
    file = f"read_parquet({literal(glob.escape(str(path)))}, hive_types_autocast = false, can_have_nan = true)"
    described = db.execute(f"describe from {file}").fetchall()
    check_columns(len(described))
    if one(db, f"select count(*) from {file}") > MAX_PARQUET_ROWS:
        raise Refused(f"it has over {MAX_PARQUET_ROWS:,} rows. Split it into several files.")
    columns = [Column(name, f"column_{index}", kind) for index, (name, kind, *_) in enumerate(described)]
    renamed = ", ".join(f"{identifier(column.name)} as {column.sql}" for column in columns)
    db.execute(f"""
        create or replace view source as
        select file_row_number + 1 as line, false as malformed, {renamed} from {file}
    """)

    def row_text(kept: list[Column]) -> str:
        return f"json_object({', '.join(f'{literal(column.name)}, {column.sql}' for column in kept)})::varchar"

    return Source(columns, row_text)
