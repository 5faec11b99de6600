"""Sort the SQL files topologically, by the tables that each one reads."""

import json
from graphlib import TopologicalSorter
from typing import Any

from reviewdesk import sql
from reviewdesk.database import Database, literal, one


def build_order(db: Database) -> list[str]:
    """The names of all tables, steps (`steps/<name>`) and sums (`sums/<name>`), each after those that it reads."""
    files = {name: name for name in sql.names()}
    files |= {name: f"{folder}/{name}" for folder in ("steps", "sums") for name in sql.names(folder)}
    sources, reads = files | {"new_cases": "cases", "packed_cases": "cases"}, {}  # views of that file's result
    for name, file in files.items():
        nodes = _nodes(one(db, f"select json_serialize_sql({literal(sql.text(file))})"))
        tables = {node["table_name"] for node in nodes if node.get("type") == "BASE_TABLE"}
        own = {cte["key"] for node in nodes for cte in node.get("cte_map", {}).get("map", [])}
        reads[file] = sorted(sources[table] for table in tables - own - {name} if table in sources)
    return list(TopologicalSorter(reads).static_order())


def _nodes(tree: str) -> list[dict[str, Any]]:
    """Every node of a syntax tree that is serialized as JSON."""
    nodes: list[dict[str, Any]] = []

    def keep(node: dict[str, Any]) -> dict[str, Any]:
        nodes.append(node)
        return node

    json.loads(tree, object_hook=keep)
    return nodes
