"""Reading the published warehouse."""

import glob
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from reviewdesk.database import Database, literal, one
from reviewdesk.errors import ReviewdeskError, UsageError, first_line
from reviewdesk.warehouse.versions import LINK, WORK, Version

READ_STATEMENTS = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # a PIVOT is a MULTI statement
# Among the tokens of a SELECT: a COPY in its WITH clause, or a function that runs a string as SQL.
MAY_WRITE = re.compile(r"(\bas \(|\bmaterialized \(|\)) copy |\b(query|json_execute_serialized_sql) \( ")


def connect(project: str | os.PathLike[str] = ".") -> Database:
    """A read-only connection to the project's current warehouse, which shows times in the project's zone."""
    return _open(project, lambda file: duckdb.connect(file, read_only=True))


@contextmanager
def current_tables(project: Path) -> Iterator[Database]:
    """A connection for a command that reads tables and columns which a warehouse from before an upgrade lacks."""
    with _asking_for_a_run(), connect(project) as db:
        yield db


@contextmanager
def attached(db: Database, project: Path) -> Iterator[None]:
    """The same tables within an in-memory database, which can so copy their rows into `memory`."""
    _open(project, lambda file: db.execute(f"attach {literal(file)} as warehouse (read_only); use warehouse"))
    try:
        with _asking_for_a_run():
            yield
    finally:
        db.execute("use memory; detach warehouse")


def _open(project: str | os.PathLike[str], open_file: Callable[[Path], Database]) -> Database:
    root = Path(project).expanduser().resolve()
    if not (root / LINK).exists():
        raise UsageError(f"{root} has no {LINK} yet. Run `reviewdesk run` there, or name your project with --project.")
    try:
        db = open_file((root / LINK).resolve())
    except duckdb.Error as error:
        # An analyst has the file open for writing. Its twin holds the same tables.
        version = Version.published(root)
        if not (version and version.twin.exists()):
            raise ReviewdeskError(
                f"{root / LINK} cannot be opened ({error}). Run `reviewdesk run --rebuild`."
            ) from None
        db = open_file(version.twin)
    db.execute(f"""
        set autoinstall_known_extensions = false;
        set enable_progress_bar = false;
        set variable reviewdesk_project = {literal(glob.escape(str(root)))};
        set timezone = {literal(one(db, "select arg_max(timezone, run) from runs"))};
    """)
    return db


@contextmanager
def _asking_for_a_run() -> Iterator[None]:
    try:
        yield
    except (duckdb.CatalogException, duckdb.BinderException) as error:
        raise UsageError(
            f"{LINK} is from an earlier reviewdesk. Run `reviewdesk run` first. ({first_line(error)})"
        ) from error


@contextmanager
def sandboxed(project: Path, query: str) -> Iterator[tuple[Database, Path]]:
    """A connection for a user's query, which may only read the warehouse, and a folder for the result.

    A read-only connection alone would still let `COPY` write over any file, and a query fetch any address.
    """
    with tempfile.TemporaryDirectory() as folder, connect(project) as db:
        if not _is_read_only(db, query):
            raise UsageError(
                '`query` runs one SELECT, without COPY or query(), such as "select * from daily_coverage". '
                '"show tables" lists the tables.'
            )
        root = project.expanduser().resolve()
        cases = [str(root / WORK / "cases"), str(root / "cases")]  # the second is in a copy of what `publish` names
        allowed = [folder, *cases, *map(glob.escape, cases)]
        db.execute(f"""
            set temp_directory = {literal(folder)};
            set allowed_directories = [{", ".join(map(literal, allowed))}];
            set autoload_known_extensions = false;
            set enable_external_access = false;
            set lock_configuration = true;
        """)
        yield db, Path(folder)


def _is_read_only(db: Database, query: str) -> bool:
    text = query.encode()
    starts = (re.match(rb'"?(\w+|.)', text[start : start + 40], re.DOTALL) for start, _ in duckdb.tokenize(query))
    tokens = "".join(f"{start[1].decode('ascii', 'replace').lower()} " for start in starts if start)
    statements = db.extract_statements(query)
    return len(statements) == 1 and statements[0].type in READ_STATEMENTS and not MAY_WRITE.search(tokens)
