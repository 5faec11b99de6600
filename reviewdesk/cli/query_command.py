"""The `query` command."""

import json
import math
import re
import sys
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reviewdesk.cli.common import ResultCommand, as_text, table
from reviewdesk.errors import UsageError
from reviewdesk.sheets import NUMBER, escape_formula, escape_formula_sql
from reviewdesk.wording import printable

if TYPE_CHECKING:
    from reviewdesk.database import Database

TABLE_ROWS = 1_000
TEXT_TYPES = ("varchar", "enum", "blob", "union", "variant")


@click.command(cls=ResultCommand, epilog='Example: reviewdesk query "select * from daily_coverage" --format csv')
@click.argument("sql")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "parquet"]),
    default="table",
    help=f"How the rows are written to standard output. A table stops at {TABLE_ROWS:,} rows.",
)
def query(sql: str, form: str, root: Path, as_json: bool) -> None:
    """Run one read-only SQL query on the warehouse."""
    import duckdb

    from reviewdesk.warehouse.access import sandboxed

    try:
        with sandboxed(root, sql) as (db, folder):
            if as_json or form == "json":
                _write_json(db, sql)
            elif form == "csv":
                _write_csv(db, sql, folder / "rows.csv")
            else:
                (_write_table if form == "table" else _write_parquet)(db, sql)
    except duckdb.Error as error:
        hint = ""
        if ".reviewdesk" in str(error):
            hint = "\n`cases` needs the project's folder; run `reviewdesk run` there."
        elif isinstance(error, duckdb.PermissionException):
            hint = "\n`query` reads only the warehouse. To join files of your own, use reviewdesk.connect or DuckDB."
        elif isinstance(error, duckdb.CatalogException):
            hint = '\nTo list the tables: reviewdesk query "show tables"'
        raise UsageError(f"The query failed. {error}{hint}") from None


def _write_table(db: "Database", sql: str) -> None:
    found = db.execute(sql).fetchmany(TABLE_ROWS + 1)
    click.echo(table([printable(column[0]) for column in db.description], found[:TABLE_ROWS]))
    if len(found) > TABLE_ROWS:
        click.echo(f"These are the first {TABLE_ROWS:,} rows. For all of them, add --format csv.", err=True)


def _write_csv(db: "Database", sql: str, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, in cells and in the header."""
    import shutil

    from reviewdesk.database import identifier

    rows, columns = db.sql(sql), []
    for number, (name, kind) in enumerate(zip(rows.columns, rows.types, strict=True), 1):
        cell = escape_formula_sql(f"#{number}::varchar") if kind.id in TEXT_TYPES else f"#{number}"
        columns.append(f"{cell} as {identifier(name if re.fullmatch(NUMBER, name) else escape_formula(name))}")
    rows.project(", ".join(columns)).write_csv(str(path))
    with path.open("rb") as file:
        if sys.stdout.isatty():
            sys.stdout.writelines(printable(line.decode()) for line in file)
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)


def _write_json(db: "Database", sql: str) -> None:
    """A list of objects, written as it is fetched."""
    names = [column[0] for column in db.execute(sql).description]
    if len(set(names)) < len(names):
        raise UsageError("Two columns of the result have one name, which JSON cannot hold. Rename one with AS.")
    separator = "["
    while found := db.fetchmany(10_000):
        objects = (json.dumps(dict(zip(names, map(_json_value, row), strict=True))) for row in found)
        sys.stdout.write(separator + ",\n".join(objects))
        separator = ",\n"
    sys.stdout.write("[]\n" if separator == "[" else "]\n")


def _json_value(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None  # JSON has no NaN
        case list() | tuple():
            return list(map(_json_value, value))
        case dict():
            return {str(key): _json_value(item) for key, item in value.items()}
    return as_text(value)


def _write_parquet(db: "Database", sql: str) -> None:
    import pyarrow.parquet as pq

    if sys.stdout.isatty():
        raise UsageError("Parquet is not for a terminal. Send it to a file: add > rows.parquet")
    reader = db.sql(sql).to_arrow_reader(250_000)
    with pq.ParquetWriter(sys.stdout.buffer, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)
