"""The review page's SQLite database: who is invited, who holds which case, and the answers.

It lies in the project's `desk` folder and not in `.reviewdesk`, since an answer exists nowhere else until a run takes
it. Times are seconds since the epoch.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from reviewdesk.errors import ReviewdeskError, StorageError
from reviewdesk.files import sync
from reviewdesk.lake.store import FORMAT_VERSION
from reviewdesk.project import Project

Task = Literal["review", "adjudicate"]

SCHEMA = f"""
begin immediate;
create table if not exists people (name text primary key, is_lead integer not null, link_hash text not null unique);
create table if not exists sessions (
    cookie_hash text primary key,
    name text not null references people on delete cascade,
    expires_at real not null
);

-- One row for each time that a case is given to a person. A `reserved` case is the next one, whose photo is loading.
create table if not exists assignments (
    ticket text primary key,  -- random, and the only name of the case that the browser learns
    task text not null check (task in ('review', 'adjudicate')),
    reviewer text not null,
    case_id text not null,
    image text,
    details text not null,  -- JSON: what the page shows beside the photo
    state text not null check (state in ('reserved', 'shown', 'skipped', 'answered')),
    expires_at real,
    started_at real,
    finished_at real,
    label text,  -- NULL in an answer means "Cannot judge"
    file text,  -- the input file that holds the answer, once a run has asked for it
    reopened integer not null default 0  -- undone after that, so only a later answer can replace it
);
-- A row for each time that erased cases were deleted here. It tells a running server that its queue may have some.
create table if not exists erasures (number integer primary key);
create index if not exists by_case on assignments (case_id);
create index if not exists by_reviewer on assignments (reviewer, task, finished_at);
create index if not exists answers_by_file on assignments (file) where state = 'answered';
pragma user_version = {FORMAT_VERSION};
commit;
"""


def state_file(project: Project) -> Path:
    return project.desk / "desk.sqlite"


@contextmanager
def open_state(project: Project) -> Iterator[sqlite3.Connection]:
    """A connection whose commits are on the disk when they return. Threads that share it must take turns."""
    path = state_file(project)
    path.parent.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)) as db:
            db.row_factory = sqlite3.Row
            (version,) = db.execute("pragma user_version").fetchone()
            if version > FORMAT_VERSION:
                raise ReviewdeskError(f"{path} was written by a later version of reviewdesk. Upgrade reviewdesk.")
            db.executescript("""
                pragma journal_mode = wal;
                pragma synchronous = full;
                pragma fullfsync = on;
                pragma foreign_keys = on;
                pragma temp_store = memory;
            """)
            if not version:
                db.executescript(SCHEMA)
                sync(project.root)
            yield db
    except sqlite3.Error as error:
        raise StorageError(
            f"{path} cannot be used: {error}. Check its disk and permissions. If it is damaged, move it aside and "
            "invite the reviewers again; answers that a run has taken are safe in the lake."
        ) from error


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("begin immediate")
    with db:
        yield
