"""The order in which the SQL files run, read from the tables that each one selects from."""

import json
from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

from reviewdesk import sql
from reviewdesk.database import Database, literal, one


def build_order(db: Database) -> list[str]:
    """The names of all tables and steps (`steps/<name>`), each after those that it reads."""
    files = {name: name for name in sql.names()} | {name: f"steps/{name}" for name in sql.names("steps")}
    reads = {}
    for name, file in files.items():
        tree = json.loads(one(db, f"select json_serialize_sql({literal(sql.text(file))})"))
        reads[file] = sorted(files[table] for table in _tables(tree) if table in files and table != name)
    return list(TopologicalSorter(reads).static_order())


def _tables(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node.get("type") == "BASE_TABLE":
            yield node["table_name"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _tables(child)
