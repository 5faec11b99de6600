"""JSON Lines and JSON files: one object a row."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_JSON_BYTES, MIB, check_columns
from reviewdesk.inbox.readers.source import NOT_KEPT, Column, Source
from reviewdesk.inbox.readers.text import TextFile
from reviewdesk.names import fold

LINES = pa.schema({"line": pa.int64(), "raw": pa.string()})


def read_json_lines(db: Database, path: Path, key_names: set[str]) -> Source:
    (text := TextFile.scan(path)).check_lines()
    with text.open() as file:
        lines = ((line, raw.lstrip("\ufeff").rstrip("\n")) for line, raw in enumerate(file, 1))
        return _read_objects(db, ((line, raw) for line, raw in lines if raw.strip()))


def read_json(db: Database, path: Path, key_names: set[str]) -> Source:
    """The `line` of an object in a list is its number, from 1."""
    if (text := TextFile.scan(path)).size > MAX_JSON_BYTES:
        raise Refused(f"it is over {MAX_JSON_BYTES // MIB} MiB. Write one object a line, and name it .jsonl.")
    try:
        with text.open() as file:
            rows = _find_rows(json.load(file), key_names)
        return _read_objects(db, enumerate(map(json.dumps, rows), 1))
    except RecursionError:
        raise Refused("its lists and objects are nested too deeply. Write a list of flat objects.") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" not in error.doc[: error.pos].strip():
            return read_json_lines(db, path, key_names)  # Spark and BigQuery name their JSON Lines .json
        raise Refused(f"it is not JSON ({error}). Mend it, or export it again.") from None


def _find_rows(document: Any, key_names: set[str]) -> list[Any]:
    """A list, one row, or the one list of objects inside an API response, such as {"data": [...], "count": 2}."""
    if isinstance(document, dict) and not key_names & set(map(fold, document)):
        lists = [value for value in document.values() if isinstance(value, list) and value and type(value[0]) is dict]
        if len(lists) == 1:
            return lists[0]
    return document if isinstance(document, list) else [document]


def _read_objects(db: Database, lines: Iterator[tuple[int, str]]) -> Source:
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
    columns = [Column(key, f"json_cell(cells[{index}])") for index, key in enumerate(keys, 1)]

    def row_text(kept: list[Column]) -> str:
        fields = ", ".join(f"{literal(column.name)}, cells[{keys.index(column.name) + 1}]" for column in kept)
        return f"if(malformed, {NOT_KEPT}, {'raw' if kept == columns else f'json_object({fields})::varchar'})"

    return Source(rows, columns, row_text)
