"""Open an input file, whatever its format."""

import glob
import json
from collections.abc import Iterable
from pathlib import Path

from reviewdesk.database import Database, create, identifier, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.delimited import open_delimited
from reviewdesk.inbox.source import Column, Source, is_gzipped, numbered, open_text
from reviewdesk.inbox.workbook import open_workbook

MAX_JSON_KEYS = 5_000


def open_source(db: Database, path: Path, key_names: set[str]) -> Source:
    """`key_names` are the folded names, one of which marks the header line of a text file."""
    if path.stat().st_size == 0:
        raise Refused("it is empty. Export it again, or remove it.")
    match (path.with_suffix("") if is_gzipped(path) else path).suffix.lower():
        case ".parquet" | ".pq":
            return _open_parquet(db, path)
        case ".csv" | ".tsv":
            return open_delimited(db, path, key_names)
        case ".jsonl" | ".ndjson":
            with open_text(path) as file:
                lines = ((line, text.rstrip("\n")) for line, text in enumerate(file, 1) if text.strip())
                return _open_objects(db, lines)
        case ".json":
            return _open_objects(db, _listed_objects(path))
        case ".xlsx":
            return open_workbook(db, path, key_names)
    raise Refused("its format cannot be read. Save it as .csv, .xlsx, .parquet, .jsonl or .json.")


def _open_parquet(db: Database, path: Path) -> Source:
    """A Parquet row's `line` is its number, from 1. Its statistics leave NaN out, so DuckDB must not trust them."""
    file = f"read_parquet({literal(glob.escape(str(path)))}, hive_types_autocast = false, can_have_nan = true)"
    described = db.execute(f"describe from {file}").fetchall()
    columns = [Column(name, f"column_{index}", kind) for index, (name, kind, *_) in enumerate(described)]
    renamed = ", ".join(f"{identifier(column.name)} as {column.sql}" for column in columns)
    db.execute(f"""
        create or replace view source as
        select file_row_number + 1 as line, false as malformed, {renamed} from {file}
    """)
    fields = ", ".join(f"{literal(column.name)}, {column.sql}" for column in columns)
    return Source(columns, lambda: f"select line, json_object({fields})::varchar as raw from source")


def _listed_objects(path: Path) -> list[tuple[int, str]]:
    """The `line` of an object in a JSON list is its number, from 1."""
    try:
        with open_text(path) as file:
            items = json.load(file)
    except json.JSONDecodeError as error:
        raise Refused(f"it is not JSON ({error}). Mend it; if it has one object a line, name it .jsonl.") from None
    items = items if isinstance(items, list) else [items]
    return [(number, json.dumps(item, ensure_ascii=False)) for number, item in enumerate(items, 1)]


def _open_objects(db: Database, lines: Iterable[tuple[int, str]]) -> Source:
    create(db, "lines", numbered(lines))
    is_object = "coalesce(try(json_type(raw)) = 'OBJECT', false)"
    keys = one(
        db, f"select list(distinct key) from (select unnest(json_keys(raw)) as key from lines where {is_object})"
    )
    if not keys:
        raise Refused(
            "it holds no JSON object. Write one object a line (.jsonl) or a list of them (.json), or remove it."
        )
    if len(keys) > MAX_JSON_KEYS:
        raise Refused(f"it has over {MAX_JSON_KEYS:,} different keys. Use the same keys on every line.")
    keys.sort()
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    db.execute(f"""
        create or replace view source as
        select line, not {is_object} as malformed, try(json_extract_string(raw, [{pointers}])) as cells from lines
    """)
    return Source([Column(key, f"cells[{index}]") for index, key in enumerate(keys, 1)], lambda: "from lines")
