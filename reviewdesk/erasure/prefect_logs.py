"""Runs' messages in the database of the Prefect server that `reviewdesk schedule` starts. It may be running."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from reviewdesk.errors import StorageError
from reviewdesk.lake.erasures import ERASED
from reviewdesk.project import Project

# A row of these is deleted. A state must stay, so it loses only its message.
DELETED = (
    ("log", "message"),
    ("artifact", "data"),
    ("artifact_collection", "data"),
    ("events", "resource"),
    ("events", "payload"),
    ("event_resources", "resource"),
)
STATES = (("flow_run_state", "message"), ("task_run_state", "message"))


def read_texts(project: Project) -> set[str]:
    query = " union ".join(f"select {column} from {table} where {column} != ''" for table, column in DELETED + STATES)
    with _opened(project) as db:
        return {text for (text,) in db.execute(query)} - {ERASED} if db else set()


def remove_texts(project: Project, texts: set[str]) -> None:
    with _opened(project) as db:
        if db and texts:
            db.execute("create temp table texts (text primary key)")
            db.executemany("insert into texts values (?)", zip(texts))
            for table, column in DELETED:
                db.execute(f"delete from {table} where {column} in texts")
            for table, column in STATES:
                db.execute(f"update {table} set {column} = ? where {column} in texts", [ERASED])
            db.execute("vacuum")  # rows that Prefect deleted stay in free pages
        if db:
            db.execute("pragma wal_checkpoint(truncate)")


@contextmanager
def _opened(project: Project) -> Iterator[sqlite3.Connection | None]:
    if not (path := project.work / "prefect/prefect.db").exists():
        yield None
        return
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            db.executescript("pragma temp_store = memory; pragma secure_delete = on")
            yield db
    except sqlite3.Error as error:
        raise StorageError(
            f"{path} cannot be used: {error}. Stop `reviewdesk schedule`, and delete that file, which holds only the "
            "history that Prefect shows."
        ) from error
