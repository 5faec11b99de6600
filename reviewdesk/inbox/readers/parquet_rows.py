"""Parquet files. A row's `line` is its number, from 1. A struct's fields are columns with dotted names."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from reviewdesk.database import Database, Relation, literal, one
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_PARQUET_ROWS, check_columns
from reviewdesk.inbox.readers.source import NO_ROWS, Column, Hints, Source

MAX_DECIMAL_DIGITS = 38  # that DuckDB reads exactly
# Types that DuckDB's cast to text would leave quoted or escaped. Older writers store text as plain bytes.
AS_TEXT = {
    "BLOB": "coalesce(try(decode({0})), {0}::varchar)",
    "JSON": "json_cell({0})",
    "VARIANT": "json_cell({0}::json)",
}


def read_parquet(db: Database, path: Path, hints: Hints) -> Source:
    name = literal(glob.escape(str(path)))
    # Parquet's statistics ignore NaN, so without `can_have_nan` DuckDB could skip rows that hold one.
    file = f"read_parquet({name}, hive_partitioning = false, can_have_nan = true)"
    try:
        schema = db.sql(f"from {file}")
    except duckdb.InvalidInputException as error:
        if "non-root column" not in str(error):
            raise
        return NO_ROWS  # an empty data frame is written with no columns
    check_columns(len(schema.columns))
    instants, wide_decimals = (
        one(db, f"select coalesce(list(name), []) from parquet_schema({name}) where {condition}")
        for condition in ("type = 'INT96'", f"precision > {MAX_DECIMAL_DIGITS}")
    )
    if one(db, f"select count(*) from {file}") > MAX_PARQUET_ROWS:
        raise Refused(f"it has over {MAX_PARQUET_ROWS:,} rows. Split it into several files.")
    aliases = [f"column_{index}" for index in range(len(schema.columns))]
    fields = zip(schema.columns, aliases, schema.types, strict=True)
    columns = [each for name, alias, kind in fields for each in _columns([name], alias, kind, instants, wide_decimals)]
    check_columns(len(columns))
    rows = f"(select file_row_number + 1 as line, false as malformed, * from {file} as file ({', '.join(aliases)}))"
    return Source(Relation(rows), columns, _as_json, "Parquet")


def _columns(path: list[str], sql: str, kind: Any, instants: list[str], wide_decimals: list[str]) -> Iterator[Column]:
    """`instants` names the INT96 fields. Spark, Hive and Athena write those in UTC, and the file does not say so.

    `wide_decimals` names fields such as BigQuery's BIGNUMERIC, which DuckDB reads as doubles with 15 right digits.
    """
    name = ".".join(path)
    if kind.id == "struct":
        for index, (field, field_kind) in enumerate(kind.children, 1):
            value = f"struct_extract_at({sql}, {index})"
            yield from _columns([*path, field], value, field_kind, instants, wide_decimals)
    elif kind.id == "timestamp" and path[-1] in instants:
        yield Column(name, f"timezone('UTC', {sql})", "TIMESTAMP WITH TIME ZONE")
    elif kind.id == "double" and path[-1] in wide_decimals:
        yield Column(name, f"printf('%.15g', {sql})")
    elif str(kind) in AS_TEXT:
        yield Column(name, AS_TEXT[str(kind)].format(sql))
    else:
        yield Column(name, sql, str(kind))


def _as_json(columns: list[Column]) -> str:
    return f"json_object({', '.join(f'{literal(column.name)}, {column.sql}' for column in columns)})::varchar"
