"""Reading the published warehouse."""

import glob
import os
from pathlib import Path

import duckdb

from reviewdesk.database import Database, literal, one
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.warehouse.versions import LINK, Version

READING = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # MULTI is a PIVOT


def connect(project: str | os.PathLike[str] = ".") -> Database:
    """A read-only connection to the project's current warehouse, which shows times in the project's zone."""
    root = Path(project).expanduser().resolve()
    if not (root / LINK).exists():
        raise UsageError(f"{root} has no {LINK} yet. Run `reviewdesk run` there, or name your project with --project.")
    try:
        db = duckdb.connect((root / LINK).resolve(), read_only=True)
    except duckdb.Error as error:
        # An analyst has the file open for writing. Its twin holds the same tables.
        version = Version.published(root)
        if not (version and version.twin.exists()):
            raise ReviewdeskError(
                f"{root / LINK} cannot be opened ({error}). Run `reviewdesk run --rebuild`."
            ) from None
        db = duckdb.connect(version.twin, read_only=True)
    db.execute(f"""
        set autoinstall_known_extensions = false;
        set enable_progress_bar = false;
        set variable reviewdesk_project = {literal(glob.escape(str(root)))};
        set timezone = {literal(one(db, "select arg_max(timezone, run) from runs"))};
    """)
    return db


def require_reading(db: Database, query: str) -> None:
    """Refuse all but one query that only reads. A read-only connection would still let `COPY` write over any file."""
    statements = db.extract_statements(query)
    if len(statements) != 1 or statements[0].type not in READING:
        raise UsageError('`query` runs one SELECT, such as "select * from daily_coverage". "show tables" lists them.')
