"""Print what a DuckDB client reads from a warehouse. It needs nothing else, so any release of DuckDB can run it."""

import json
import sys

import duckdb

MACROS = [
    "select {0}share_of(3, 10)",
    "from {0}risk_between('2026-02-27', date '2026-03-02')",
    "from {0}risk_between('1999-01-01', '1999-01-02')",
]


def read(file, use):
    """Each table, view and macro, as the number of its rows and their text. `use` makes it the default database."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        path = str(file).replace("'", "''")
        db.execute(f"""set timezone = 'UTC'; attach '{path}' as "any name" (read_only)""")
        tables = "select table_name from information_schema.tables where table_schema = 'main' order by 1"
        queries = [f"from {{0}}{name}" for (name,) in db.execute(tables).fetchall()] + MACROS
        prefix = "" if use else '"any name".'
        if use:
            db.execute('use "any name"')
        return {query: _rows(db, query.format(prefix)) for query in queries}


def _rows(db, query):
    """Times come as text, as Python would need pytz, and without the quotes that only some releases put around them."""
    kinds = [column[1] for column in db.execute(f"describe {query}").fetchall()]
    cells = [
        f"replace(#{place}::varchar, '''', '')" if "TIME" in kind or "DATE" in kind else f"#{place}"
        for place, kind in enumerate(kinds, 1)
    ]
    rows = json.dumps(db.execute(f"select {', '.join(cells)} from ({query})").fetchall())
    return sorted(map(str, json.loads(rows, parse_float=lambda number: round(float(number), 9))))


if __name__ == "__main__":
    print(json.dumps({"version": duckdb.__version__, "read": read(sys.argv[1], sys.argv[2] == "use")}))
