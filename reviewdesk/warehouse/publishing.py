"""Write a version's two DuckDB files: the one that analysts open, and its twin."""

import glob
import shutil
from pathlib import Path

from reviewdesk import sql
from reviewdesk.contracts.columns import Contract
from reviewdesk.database import Database, identifier, literal
from reviewdesk.storage.s3 import S3Path
from reviewdesk.warehouse.versions import Version

# Blocks are small, since each table takes at least one. A failed draft is discarded, so it needs no write-ahead log.
OPTIONS = "storage_version 'v1.0.0', block_size 16384, recovery_mode 'no_wal_writes'"


def stored_tables(contracts: dict[str, Contract]) -> dict[str, Contract]:
    """Those whose rows are in the file. `cases` is a view of Parquet files, and a table macro has no rows."""
    return {name: contract for name, contract in contracts.items() if name != "cases" and not contract.parameters}


def write_file(db: Database, version: Version, contracts: dict[str, Contract], case_files: list[str]) -> None:
    """Copy the checked tables into the version's file, in a storage format that older DuckDB clients can read."""
    statements = [f"attach {literal(version.file)} as published ({OPTIONS})", "begin"]
    stored = stored_tables(contracts)
    for name, contract in stored.items():
        statements.append(f"create table published.{name} as from {name} order by {', '.join(contract.key)}")
    statements += [
        "use published",
        sql.text("macros/risk"),
        cases_at(version.root, case_files),
        _cases_view(db, case_files),
    ]

    for name, contract in contracts.items():
        if contract.parameters:
            statements.append(f"create macro {name}({', '.join(contract.parameters)}) as table {sql.text(name)}")
            statements.append(f"comment on macro table {name} is {literal(contract.description)}")
            continue
        statements.append(
            f"comment on {'table' if name in stored else 'view'} {name} is {literal(contract.description)}"
        )
        for column_name, column in contract.columns.items():
            statements.append(f"comment on column {name}.{identifier(column_name)} is {literal(column.description)}")
    db.execute(";\n".join([*statements, "commit", "checkpoint published", "use memory", "detach published"]))

    shutil.copyfile(version.file, version.twin)
    sums = [f"create table twin.{name} as from {name}" for name in sql.names("sums")]
    attach = f"attach {literal(version.twin)} as twin ({OPTIONS})"
    db.execute(";\n".join([attach, "begin", *sums, "commit", "checkpoint twin", "detach twin"]))


def cases_at(place: Path | S3Path, files: list[str]) -> str:
    """Macros that locate the files of `cases`. A reader can override `place` with the variable `reviewdesk_project`.

    `files` are in order of day, which each has in its path. The last is listed for any `since`, as DuckDB needs one.
    """
    root = f"coalesce(getvariable('reviewdesk_project'), {literal(glob.escape(str(place)))})"
    paths = f"string_split({literal(' '.join(files))}, ' ')"  # a list of thousands of literals is slow to plan
    wanted = rf"regexp_extract(file, '\d{{4}}-\d\d-\d\d') >= since or file = {literal(''.join(files[-1:]))}"
    return f"""
        create or replace macro project_file(path) as {root} || '/' || path;
        create or replace macro case_files(since := '') as
            [project_file(file) for file in {paths} if file != '' and ({wanted})]
    """


def _cases_view(db: Database, files: list[str]) -> str:
    """`cases`, and `cases_since(first_day)`, which does not open the files of earlier days."""
    if files:
        every, later = (
            f"from read_parquet(case_files({since}), hive_partitioning = false)"
            for since in ("", "since := first_day::date::varchar")
        )
    else:
        columns = db.execute("describe new_cases").fetchall()
        nulls = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind, *_ in columns)
        every, later = f"select {nulls} limit 0", "from cases"
    return f"""
        create view cases as {every};
        create macro cases_since(first_day) as table from ({later}) as cases where cases.day >= first_day::date
    """
