"""Sort the SQL files topologically, by the tables that each one reads."""

import re
from functools import cache
from graphlib import TopologicalSorter

import duckdb

from reviewdesk import sql


def build_order(tables: list[str] | None = None) -> list[str]:
    """These tables (by default all) and what they read, each after its sources. A step is `steps/<name>`, and so on."""
    files = {name: name for name in sql.names()}
    files |= {name: f"{folder}/{name}" for folder in ("steps", "sums") for name in sql.names(folder)}
    sources = files | {"new_cases": "cases", "packed_cases": "cases"}  # views of that file's result
    reads: dict[str, list[str]] = {}
    pending = list(tables or files.values())
    while pending:
        if (file := pending.pop()) not in reads:
            reads[file] = sorted({sources[name] for name in _tables_read(sql.text(file)) if name in sources} - {file})
            pending += reads[file]
    return list(TopologicalSorter(reads).static_order())


@cache
def _tables_read(query: str) -> set[str]:
    """The tables that DuckDB's parser finds in a query, less its own CTEs."""
    parsed = "select json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
    ((tree,),) = duckdb.execute(parsed, [query]).fetchall()
    return set(re.findall(r'"table_name":"(\w+)"', tree)) - set(re.findall(r'"key":"(\w+)"', tree))
