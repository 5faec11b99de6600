"""JSON Lines and JSON files: one object a row."""

import json
from collections.abc import Iterator
from typing import Any

from reviewdesk.database import Database, create, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_JSON_BYTES, MIB, check_columns
from reviewdesk.inbox.readers.source import NOT_KEPT, Column, Source, numbered
from reviewdesk.inbox.readers.text import TextFile
from reviewdesk.names import fold


def open_json_lines(db: Database, text: TextFile) -> Source:
    text.check_lines()
    with text.open() as file:
        lines = ((line, raw.lstrip("\ufeff").rstrip("\n")) for line, raw in enumerate(file, 1))
        return _open_objects(db, ((line, raw) for line, raw in lines if raw.strip()))


def open_json(db: Database, text: TextFile, key_names: set[str]) -> Source:
    """The `line` of an object in a list is its number, from 1."""
    if text.size > MAX_JSON_BYTES:
        raise Refused(f"it is over {MAX_JSON_BYTES // MIB} MiB. Write one object a line, and name it .jsonl.")
    try:
        with text.open() as file:
            rows = _rows(json.load(file), key_names)
        return _open_objects(db, enumerate(map(json.dumps, rows), 1))
    except RecursionError:
        raise Refused("its lists and objects are nested too deeply. Write a list of flat objects.") from None
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" not in error.doc[: error.pos].strip():
            return open_json_lines(db, text)  # Spark and BigQuery give those the name .json
        raise Refused(f"it is not JSON ({error}). Mend it, or export it again.") from None


def _rows(document: Any, key_names: set[str]) -> list[Any]:
    """A list, one row, or the one list of objects inside an API's answer, such as {"data": [...], "count": 2}."""
    if isinstance(document, dict) and not key_names & set(map(fold, document)):
        lists = [value for value in document.values() if isinstance(value, list) and value and type(value[0]) is dict]
        if len(lists) == 1:
            return lists[0]
    return document if isinstance(document, list) else [document]


def _open_objects(db: Database, lines: Iterator[tuple[int, str]]) -> Source:
    create(db, "lines", numbered(lines))
    is_object = "coalesce(try(json_type(raw)) = 'OBJECT', false)"
    keys = one(
        db, f"select list(distinct key) from (select unnest(json_keys(raw)) as key from lines where {is_object})"
    )
    if not keys:
        raise Refused("it holds no JSON object. Write one object a line (.jsonl) or a list (.json), or remove it.")
    check_columns(len(keys))
    keys.sort()
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    db.execute(f"""
        create or replace view source as
        select line, raw, not {is_object} as malformed, try(json_extract(raw, [{pointers}])) as cells from lines
    """)
    columns = [Column(key, f"json_cell(cells[{index}])") for index, key in enumerate(keys, 1)]

    def row_text(kept: list[Column]) -> str:
        fields = ", ".join(f"{literal(column.name)}, cells[{keys.index(column.name) + 1}]" for column in kept)
        return f"if(malformed, {NOT_KEPT}, {'raw' if kept == columns else f'json_object({fields})::varchar'})"

    return Source(columns, row_text)
