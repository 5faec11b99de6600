"""JSON Lines and JSON files: one object a row."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_JSON_BYTES, MIB, check_columns
from reviewdesk.inbox.readers.json_shapes import find_rows
from reviewdesk.inbox.readers.source import NO_ROWS, NOT_KEPT, Column, Hints, Source
from reviewdesk.inbox.readers.text import TextFile

LINES = pa.schema({"line": pa.int64(), "raw": pa.string()})
# An object or a list; or an object on the second line, as in a log that was rotated in the middle of a row.
JSON_START = re.compile(r'\{\s*["}]|\[\s*[][{"]|\[\d+\s*[],]|.*\n\{\s*"[^"]')
NOT_SPACE = re.compile(r"[^\s\ufeff]")


def is_json(start: str) -> bool:
    return bool(JSON_START.match(start))


def read_json(db: Database, text: TextFile, hints: Hints) -> Source:
    """In JSON Lines a bad line is a bad row. Any other JSON is parsed whole, and a row's `line` is its number."""
    if _is_one_row_a_line(text.start(), hints.name):
        text.check_lines()
        with text.open() as file:
            lines = ((line, raw.lstrip("\ufeff").rstrip("\n")) for line, raw in enumerate(file, 1))
            return _read_objects(db, ((line, raw) for line, raw in lines if raw.strip()), "JSON Lines")
    if text.path.stat().st_size > MAX_JSON_BYTES:
        raise Refused(f"it is over {MAX_JSON_BYTES // MIB} MiB. Write one object a line.")
    try:
        with text.open() as file:
            rows = [row for document in _documents(file.read()) for row in find_rows(document, hints)]
        return _read_objects(db, enumerate(map(json.dumps, rows), 1), "JSON") if rows else NO_ROWS
    except RecursionError:
        raise Refused("its lists and objects are nested too deeply. Write a list of flat objects.") from None
    except json.JSONDecodeError as error:
        raise Refused(f"it is not JSON ({error}). Mend it, or export it again.") from None


def _is_one_row_a_line(start: str, name: str) -> bool:
    """A single line could be a row or a whole table, and only then does the file's name count."""
    first, _, rest = start.partition("\n")
    if first.startswith("[") or first.rstrip().endswith(("[", "{", ",")) or ('}{"' in first and not rest.strip()):
        return False
    return bool(rest.strip() or re.search(r"\.(jsonl|ndjson)", name))


def _documents(text: str) -> Iterator[Any]:
    """jq and Kinesis Firehose write several documents one after another."""
    decoder, position = json.JSONDecoder(), 0
    while start := NOT_SPACE.search(text, position):
        document, position = decoder.raw_decode(text, start.start())
        yield document


def _read_objects(db: Database, lines: Iterator[tuple[int, str]], format_name: str) -> Source:
    chunks = iter(lambda: list(islice(lines, 10_000)), [])
    batches = (pa.record_batch(list(zip(*chunk, strict=True)), LINES) for chunk in chunks)
    table = create(db, "lines", pa.RecordBatchReader.from_batches(LINES, batches))
    is_object = "coalesce(try(json_type(raw)) = 'OBJECT', false)"
    all_keys = f"select unnest(json_keys(raw)) as key from {table} where {is_object}"
    keys = one(db, f"select list(distinct key) from ({all_keys})")
    if not keys:
        raise Refused("it holds no JSON object. Write one object a line (.jsonl) or a list (.json), or remove it.")
    check_columns(len(keys))
    keys.sort()
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    cells = f"try(json_extract(raw, [{pointers}]))"
    rows = Relation(f"(select line, raw, not {is_object} as malformed, {cells} as cells from {table})")
    values = {Column(key, f"json_cell(cells[{index}])"): f"cells[{index}]" for index, key in enumerate(keys, 1)}
    columns = list(values)

    def row_text(kept: list[Column]) -> str:
        fields = ", ".join(f"{literal(column.name)}, {values.get(column, column.sql)}" for column in kept)
        return f"if(malformed, {NOT_KEPT}, {'raw' if kept == columns else f'json_object({fields})::varchar'})"

    return Source(rows, columns, row_text, format_name)
