"""Parquet files. A row's `line` is its number, from 1."""

import glob
from pathlib import Path

from reviewdesk.database import Database, Relation, identifier, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_PARQUET_ROWS, check_columns
from reviewdesk.inbox.readers.source import Column, Source


def read_parquet(db: Database, path: Path, key_names: set[str]) -> Source:
    # Parquet's statistics ignore NaN, so without `can_have_nan` DuckDB could skip rows that hold one.
    file = f"read_parquet({literal(glob.escape(str(path)))}, hive_types_autocast = false, can_have_nan = true)"
    described = db.execute(f"describe from {file}").fetchall()
    check_columns(len(described))
    if one(db, f"select count(*) from {file}") > MAX_PARQUET_ROWS:
        raise Refused(f"it has over {MAX_PARQUET_ROWS:,} rows. Split it into several files.")
    columns = [Column(name, f"column_{index}", kind) for index, (name, kind, *_) in enumerate(described)]
    renamed = ", ".join(f"{identifier(column.name)} as {column.sql}" for column in columns)
    rows = Relation(f"(select file_row_number + 1 as line, false as malformed, {renamed} from {file})")
    return Source(rows, columns, _as_json)


def _as_json(columns: list[Column]) -> str:
    return f"json_object({', '.join(f'{literal(column.name)}, {column.sql}' for column in columns)})::varchar"
