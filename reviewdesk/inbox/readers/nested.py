"""Columns at dotted paths inside a cell: JSON, a Parquet list or map, or a struct as Athena or pandas prints it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

from reviewdesk import sql
from reviewdesk.database import Database, Relation, create, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_PATH_STEPS
from reviewdesk.inbox.readers.source import Column, Source
from reviewdesk.names import fold


def with_paths(db: Database, source: Source, paths: Iterable[str]) -> Source:
    """Add a column for each path that starts at a column and that some row has, if only as a null."""
    by_name = {fold(column.name): column for column in source.columns}
    values = {path: value for path in paths if fold(path) not in by_name and (value := _value_at(path, by_name))}
    if not values:
        return source
    load_macros(db)
    aliases = {path: f"nested_{index}" for index, path in enumerate(values)}
    selected = ", ".join(f"{values[path]} as {alias}" for path, alias in aliases.items())
    table = create(db, "nested", f"(select line, {selected} from {source.rows})")
    # A row whose parent cell is null says nothing about the path, unless every row is like that.
    tests = (f"coalesce(bool_or({alias} != 'null'), false) or count({alias}) = count(*)" for alias in aliases.values())
    present = one(db, f"select [{', '.join(tests)}] from {table}")
    found = [Column(path, f"nested_text({aliases[path]})") for path in compress(aliases, present)]
    rows = Relation(f"(from {source.rows} join {table} using (line))")
    return replace(source, rows=rows, columns=source.columns + found)


def load_macros(db: Database) -> None:
    db.execute(sql.text("macros/nested"))


def cell_as_json(column: Column) -> str:
    """A cast to text keeps a 32-bit float's digits, which `to_json` does not, but it cannot be parsed as deeply."""
    return f"to_json({column.sql})" if "STRUCT" in column.type else f"parse_nested({column.sql}::varchar)"


def _value_at(path: str, by_name: dict[str, Column]) -> str | None:
    """SQL for the JSON at a path. It starts at the longest column name that begins the path."""
    if len(steps := path.split(".")) > MAX_PATH_STEPS:
        raise Refused(f'"{path}" in `columns` has over {MAX_PATH_STEPS} steps. Export that field as a column.')
    for length in range(len(steps) - 1, 0, -1):
        if column := by_name.get(fold(".".join(steps[:length]))):
            keys = ", ".join(map(literal, steps[length:]))
            return f"nested_value(coalesce({cell_as_json(column)}, 'null')::varchar, [{keys}])"
    return None
