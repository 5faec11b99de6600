"""Write a version's two DuckDB files: the one that analysts open, and its twin."""

import glob
import re
import shutil
from collections.abc import Iterator

from reviewdesk import sql
from reviewdesk.contracts.columns import Contract
from reviewdesk.database import Database, identifier, literal
from reviewdesk.warehouse.portable_macros import embedded, inlined, read_macros
from reviewdesk.warehouse.versions import Version

# Older clients can read this format. A failed draft is discarded, so it needs no write-ahead log.
READABLE_FORMAT = "storage_version 'v1.0.0', recovery_mode 'no_wal_writes'"
# Tables this small are written a third sooner by one thread that tries fewer codecs, and are no larger for it.
QUICK_WRITES = "set threads = 1; set disabled_compression_methods = 'fsst,alp,alprd,zstd'"
RISK_ROWS = "select * exclude (basis, risk, risk_low, risk_high) from selective_risk"
CASES_VIEW = "create view cases as from read_parquet(case_files(), hive_partitioning = false)"

Contracts = dict[str, Contract]


def stored_tables(contracts: Contracts) -> Contracts:
    """Those whose rows are in the file. `cases` is a view of Parquet files, and a table macro has no rows."""
    others = {name: contract for name, contract in contracts.items() if name != "cases"}
    return {name: contract for name, contract in others.items() if not (contract.is_view or contract.parameters)}


def write_files(db: Database, version: Version, contracts: Contracts, case_files: list[str]) -> None:
    """Copy the tables into the version's two files, which stay attached to `db` until `close_files`.

    `risk_between` reads `"<folder>/selective_risk".parquet`. To a client that opens the file, that is a view of the
    table. One that attaches it finds no such view (see `portable_macros`), and so DuckDB reads the file of that name.
    """
    stem = version.folder / "selective_risk"
    schema = identifier(glob.escape(str(stem)))
    rows = f"select risks from ({RISK_ROWS}) as risks"  # one column, so that a folder named `day=1` can replace none
    options = f"{READABLE_FORMAT}, block_size 16384"  # small blocks, since each table takes at least one
    statements = [
        QUICK_WRITES,
        f"attach {literal(version.file)} as published ({options})",
        "begin",
        *copied_tables(contracts, "published"),
        "use published",
        *cases_at(str(version.root), case_files),
        CASES_VIEW if case_files else _no_cases(db),
        *views(contracts),
        f"copy ({rows}) to {literal(f'{stem}.parquet')}",
        f"create schema {schema}",
        f"create view {schema}.parquet as {rows}",
        *_macros(db, contracts, f"select unnest(risks) from {schema}.parquet"),
        *comments(contracts),
    ]
    db.execute(";\n".join([*statements, "commit", "checkpoint published", "use memory"]))

    shutil.copyfile(version.file, version.twin)
    sums = [f"create table twin.{name} as from {name}" for name in sql.names("sums")]
    attach = f"attach {literal(version.twin)} as twin ({options})"
    db.execute(";\n".join([attach, "begin", *sums, "commit", "checkpoint twin"]))


def fill_table(db: Database, name: str, contract: Contract) -> None:
    """Add the rows of a table that was still empty when the files were written."""
    for file in ("published", "twin"):
        db.execute(f"insert into {file}.{name} from {name} order by {', '.join(contract.key)}; checkpoint {file}")


def close_files(db: Database) -> None:
    db.execute("detach published; detach twin")


def copied_tables(contracts: Contracts, database: str) -> Iterator[str]:
    for name, contract in stored_tables(contracts).items():
        yield f"create table {database}.{name} as from {name} order by {', '.join(contract.key)}"


def views(contracts: Contracts) -> list[str]:
    return [f"create view {name} as {sql.text(name)}" for name, contract in contracts.items() if contract.is_view]


def standalone_macros(db: Database, contracts: Contracts) -> list[str]:
    """For a file that leaves the project: they hold the rows of `db` that they need, and read no other file."""
    return list(_macros(db, contracts, embedded(db, RISK_ROWS)))


def comments(contracts: Contracts) -> Iterator[str]:
    for name, contract in contracts.items():
        if not contract.parameters:
            yield f"comment on table {name} is {literal(contract.description)}"
            for column_name, column in contract.columns.items():
                yield f"comment on column {name}.{identifier(column_name)} is {literal(column.description)}"


def cases_at(folder: str, files: list[str]) -> Iterator[str]:
    """`case_files()`, and `cases_since(first_day)`, which does not open the files of earlier days.

    A reader can override `folder` with the variable `reviewdesk_project`. `files` are in order of day, which each has
    in its path. The last is read for any `first_day`, as DuckDB needs one.
    """
    if not files:
        return
    root = f"coalesce(getvariable('reviewdesk_project'), {literal(glob.escape(folder))})"
    # One string, since a list of thousands of literals is slow to plan.
    paths = f"{root} || '/' || file for file in string_split({literal(' '.join(files))}, ' ')"
    wanted = rf"regexp_extract(file, '\d{{4}}-\d\d-\d\d') >= first_day::date::varchar or file = {literal(files[-1])}"
    yield f"create or replace macro case_files() as [{paths}]"
    yield f"""
        create or replace macro cases_since(first_day) as table
        from read_parquet([{paths} if {wanted}], hive_partitioning = false) as cases where cases.day >= first_day::date
    """


def _macros(db: Database, contracts: Contracts, risk_rows: str) -> Iterator[str]:
    macros = read_macros(sql.text("macros/risk"))
    for name, macro in macros.items():
        yield f"create or replace macro {name}({macro.parameters}) as {macro.body}"
    sources = (
        f"with selective_risk as ({risk_rows}), review_reliability as ({embedded(db, 'from review_reliability')}),"
    )
    for name, contract in contracts.items():
        if contract.parameters:
            steps = re.sub("--.*", "", sql.text(name)).strip().removeprefix("with")
            query = sources + inlined(steps, macros)
            yield f"create or replace macro {name}({', '.join(contract.parameters)}) as table {query}"
            yield f"comment on macro table {name} is {literal(contract.description)}"


def _no_cases(db: Database) -> str:
    columns = db.execute("describe new_cases").fetchall()
    empty = f"select {', '.join(f'null::{kind} as {identifier(name)}' for name, kind, *_ in columns)} limit 0"
    return f"create view cases as {empty}; create macro cases_since(first_day) as table {empty}"
