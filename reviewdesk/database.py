"""DuckDB helpers: working connections, SQL quoting, and streaming of results."""

import glob
import json
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NewType

import duckdb

from reviewdesk import sql
from reviewdesk.files import temporary_folder

if TYPE_CHECKING:
    import pyarrow as pa

Database = duckdb.DuckDBPyConnection
Relation = NewType("Relation", str)  # SQL that can follow FROM: a table's name, or a query in parentheses
SMALL_FILE = 100_000  # bytes


@contextmanager
def scratch(folder: Path) -> Iterator[Database]:
    """An in-memory database with our macros. Past its memory limit it spills into `folder`."""
    with temporary_folder(folder) as spill, duckdb.connect() as db:
        db.execute(f"""
            set autoinstall_known_extensions = false;
            set checkpoint_threshold = '1TB';  -- a checkpoint would compress tables that are read once
            set enable_progress_bar = false;
            set memory_limit = '1GB';
            set preserve_insertion_order = false;
            set threads = least(current_setting('threads'), 8);  -- each thread needs a share of that memory
            set temp_directory = {literal(spill)};
        """)
        db.execute("".join(sql.text(f"macros/{name}") for name in ("scores", "inputs", "row_comparison", "erasure")))
        yield db


def spill_folder(db: Database) -> Path:
    """A scratch database's temporary folder, for files that must last as long as its queries."""
    return Path(one(db, "select current_setting('temp_directory')"))


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parquet(paths: Iterable[Path], schema: "pa.Schema | None" = None) -> str:
    """SQL that reads exactly these files, whatever brackets or `=` their paths hold.

    With `schema`, a column that a file lacks is NULL. Unlike `union_by_name`, that does not open every file first.
    """
    names = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false{f', schema = {_columns(schema)}' if schema else ''})"


def _columns(schema: "pa.Schema") -> str:
    import pyarrow as pa

    def sql_type(kind: pa.DataType) -> str:
        if pa.types.is_list(kind):
            return f"{sql_type(kind.value_type)}[]"
        if pa.types.is_map(kind):
            return f"map({sql_type(kind.key_type)}, {sql_type(kind.item_type)})"
        return "timestamptz" if pa.types.is_timestamp(kind) else str(kind)  # DuckDB knows Arrow's other names

    column = "'{0}': {{name: '{0}', type: '{1}', default_value: null}}"
    return f"map {{{', '.join(column.format(field.name, sql_type(field.type)) for field in schema)}}}"


def open_files(db: Database, name: str, paths: list[Path], schema: "pa.Schema | None" = None) -> None:
    """Expose Parquet files as a view, or load them into a table if they are small enough that opening dominates."""
    small = sum(path.stat().st_size for path in paths) < SMALL_FILE * len(paths)
    db.execute(f"create {'table' if small else 'view'} {name} as from {parquet(paths, schema)}")


def query_file(name: str, **arguments: object) -> Relation:
    """A query from `sql/queries/`, with each `{placeholder}` replaced by SQL. Quote users' text with `literal`."""
    return Relation(f"({sql.text(f'queries/{name}').format(**arguments)})")


def create(db: Database, name: str, rows: "str | pa.Table | pa.RecordBatchReader") -> Relation:
    """Materialise a query in parentheses, or Arrow rows, as a table. Any table of that name is replaced."""
    if isinstance(rows, str):
        db.execute(f"create or replace table {name} as {rows}")
    else:
        db.register("arrow_rows", rows)
        db.execute(f"create or replace table {name} as from arrow_rows")
        db.unregister("arrow_rows")
    return Relation(name)


def create_texts(db: Database, name: str, column: str, texts: Iterable[str]) -> Relation:
    """Create a table of one text column."""
    import pyarrow as pa

    return create(db, name, pa.table({column: pa.array(list(texts), pa.string())}))


def create_from_records(db: Database, name: str, rows: list[dict[str, Any]], types: dict[str, str]) -> None:
    """The same for rows of these SQL types. They go as JSON, so that a quick command need not import pyarrow."""
    query = f"create or replace table {name} as select unnest(from_json(?, ?), max_depth := 2)"
    db.execute(query, [json.dumps(rows, default=str), json.dumps([types])])


def one(db: Database, query: str) -> Any:
    """The first value of a query's first row."""
    return db.execute(query).fetchall()[0][0]


def first_column(db: Database, query: str) -> list[Any]:
    return [row[0] for row in db.execute(query).fetchall()]


def count(db: Database, rows: Relation) -> int:
    return int(one(db, f"select count(*) from {rows}"))


def records(db: Database, query: str) -> list[dict[str, Any]]:
    rows = db.execute(query).fetchall()
    names = [column[0] for column in db.description]
    return [dict(zip(names, row, strict=True)) for row in rows]


def parts(db: Database, query: str, rows: int = 125_000, *, at_least_one: bool = False) -> Iterator["pa.Table"]:
    """Stream a query's result in chunks. It uses its own cursor, so that `db` stays free for other statements.

    A cursor starts with no variables and in the machine's zone, so it is given `db`'s zone, and the variables that
    the query names. Times come labelled as UTC.
    """
    cursor = db.cursor()
    cursor.execute("set timezone = " + literal(one(db, "select current_setting('timezone')")))
    for name in set(re.findall(r"getvariable\('(\w+)'\)", query)):
        value, kind = db.execute(f"select getvariable('{name}') as value, typeof(value)").fetchall()[0]
        cursor.execute(f"set variable {name} = ?::{kind}", [value])
    return _read_parts(cursor, query, rows, at_least_one)


def _read_parts(cursor: Database, query: str, rows: int, at_least_one: bool) -> Iterator["pa.Table"]:
    import pyarrow as pa

    with cursor:
        reader = cursor.sql(query).to_arrow_reader(rows)
        schema = pa.schema(map(_in_utc, reader.schema))
        for batch in reader:
            at_least_one = False
            yield pa.Table.from_batches([batch]).cast(schema)
        if at_least_one:
            yield schema.empty_table()


def ahead(items: Iterator["pa.Table"]) -> Iterator["pa.Table"]:
    """Prefetch: produce each chunk on another thread while the caller uses the one before."""
    with ThreadPoolExecutor(1, "ahead") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _in_utc(field: "pa.Field") -> "pa.Field":
    import pyarrow as pa

    if pa.types.is_timestamp(field.type) and field.type.tz:
        return field.with_type(pa.timestamp(field.type.unit, "UTC"))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_in_utc(field.type.value_field)))
    return field.with_type(pa.struct(map(_in_utc, field.type))) if pa.types.is_struct(field.type) else field
