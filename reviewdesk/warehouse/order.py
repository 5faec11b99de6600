"""Sort the SQL files topologically, by the tables that each one reads."""

import re
from graphlib import TopologicalSorter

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
            reads[file] = sorted({sources[name] for name in tables_read(sql.text(file)) if name in sources} - {file})
            pending += reads[file]
    return list(TopologicalSorter(reads).static_order())


def tables_read(query: str) -> set[str]:
    """The names that follow FROM or JOIN, less the query's own CTEs. So write `cross join`, and not a comma.

    DuckDB's parser would take a tenth of a second for all the files. A test holds this to what it finds.
    """
    code = re.sub("--.*", "", query)
    return set(re.findall(r"\b(?:from|join)\s+(\w+)", code)) - set(re.findall(r"(\w+) as \(", code))
