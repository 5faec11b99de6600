"""Write the file that analysts open, and its twin."""

import glob
import shutil

from reviewdesk import sql
from reviewdesk.contracts.columns import Contract
from reviewdesk.database import Database, identifier, literal
from reviewdesk.warehouse.versions import Version


def write_file(db: Database, version: Version, contracts: dict[str, Contract], case_files: list[str]) -> None:
    """Copy the checked tables into the version's file, in a storage format that older DuckDB clients can read."""
    statements = [f"attach {literal(version.file)} as published (storage_version 'v1.0.0')", "begin"]
    stored = {name: contract for name, contract in contracts.items() if name != "cases" and not contract.parameters}
    for name, contract in stored.items():
        statements.append(f"create table published.{name} as from {name} order by {', '.join(contract.key)}")
    statements += ["use published", sql.text("macros/risk"), _cases_view(db, version, case_files)]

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
    db.execute(";\n".join([*statements, "commit", "use memory", "detach published"]))

    shutil.copyfile(version.file, version.twin)
    sums = [f"create table twin.{name} as from {name}" for name in sql.names("sums")]
    db.execute(";\n".join([f"attach {literal(version.twin)} as twin", "begin", *sums, "commit", "detach twin"]))


def _cases_view(db: Database, version: Version, files: list[str]) -> str:
    """The project's folder is a variable with a default, so that `connect` can follow a folder that has moved."""
    if not files:
        columns = db.execute("describe cases").fetchall()
        nulls = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind, *_ in columns)
        return f"create view cases as select {nulls} limit 0"
    root = f"coalesce(getvariable('reviewdesk_project'), {literal(glob.escape(str(version.root)))})"
    paths = ", ".join(f"project_file({literal(file)})" for file in files)
    return f"""
        create macro project_file(path) as {root} || '/' || path;
        create view cases as from read_parquet([{paths}], hive_partitioning = false)
    """
