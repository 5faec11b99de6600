"""The running desk: its queue, kept in step with the answers and with each new version of the warehouse."""

import json
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import duckdb

from reviewdesk.capacity.staffing import measured_rate
from reviewdesk.desk.handover import unpublished_answers
from reviewdesk.desk.leases import QUEUE, UNDO_SECONDS, Leases, QueueRow
from reviewdesk.desk.links import Person, session_owner, start_session
from reviewdesk.desk.open_cases import OpenCases
from reviewdesk.desk.rechecks import open_rechecks
from reviewdesk.desk.state import Task, state_file, transaction
from reviewdesk.errors import ReviewdeskError
from reviewdesk.files import sync
from reviewdesk.project import Project
from reviewdesk.warehouse.versions import LINK

# All that the page is told of a case, beside its photo.
SHOWN: dict[Task, tuple[str, ...]] = {
    "review": ("prediction",),
    "adjudicate": ("case_id", "prediction", "answers", "reason"),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overview:
    """The lead's live view."""

    as_of: datetime | None  # of the last run; cases that came since are not here yet
    waiting: int
    urgent: int
    oldest_wait: timedelta | None
    to_adjudicate: int
    answers_today: dict[str, int]
    at_work: set[str]
    cases_per_reviewer_hour: float

    @property
    def hours_to_clear(self) -> float:
        """For those at work now, or for one reviewer if nobody is."""
        return self.waiting / self.cases_per_reviewer_hour / max(len(self.at_work), 1)


class Dispatcher:
    """Safe to call from any thread.

    An answer takes its case off the queue at once. `refresh` then asks DuckDB whether the case needs more, so the time
    that an answer takes depends neither on that query nor on its result.
    """

    def __init__(self, project: Project, db: sqlite3.Connection) -> None:
        self.project, self._db = project, db
        self._db_lock, self._cases_lock = threading.Lock(), threading.Lock()
        self._cases: OpenCases | None = None
        self._version: object = None
        self._rate: float | None = None
        self._problem = ""
        self._erasures = 0
        self._changed: set[str] = set()
        db.executescript(f"pragma synchronous = normal; {QUEUE}")  # see `flush`

    def flush(self) -> None:
        """Wait until all that is committed is on the disk, by syncing SQLite's write-ahead log.

        A commit survives the death of this process, but only this makes it survive a power cut. SQLite would sync
        while it holds its lock, one answer at a time; here, answers that come together share the wait.
        """
        sync(Path(f"{state_file(self.project)}-wal"))

    def sign_in(self, secret: str) -> str | None:
        with self._transaction():
            return start_session(self._db, secret)

    def person(self, cookie: str) -> Person | None:
        with self._db_lock:
            return session_owner(self._db, cookie)

    def leased_case(self, person: Person, ticket: str) -> sqlite3.Row | None:
        query = "select case_id, image from assignments where ticket = ? and reviewer = ? and finished_at is null"
        with self._db_lock:
            return self._db.execute(query, [ticket, person.name]).fetchone()

    def resume(self, person: Person, task: Task) -> dict[str, Any]:
        self.refresh()
        with self._leases(person, task) as leases:
            return leases.fill()

    def answer(self, person: Person, task: Task, ticket: str, label: str | None) -> dict[str, Any]:
        """`label` is None for "Cannot judge". Call `flush` before acknowledging it."""
        with self._leases(person, task) as leases:
            self._unqueue(leases.finish(ticket, "answered", label))
            return leases.fill()

    def skip(self, person: Person, task: Task, ticket: str) -> dict[str, Any]:
        with self._leases(person, task) as leases:
            leases.finish(ticket, "skipped")
            return leases.fill()

    def undo(self, person: Person, task: Task, ticket: str) -> dict[str, Any]:
        self.refresh()  # so that the case of an undo just before is back on the queue, and stays next
        with self._leases(person, task) as leases:
            self._unqueue(leases.undo(ticket))
            return leases.fill()

    def leave(self, person: Person, task: Task) -> None:
        with self._leases(person, task) as leases:
            leases.release()

    def refresh(self) -> None:
        """Bring the queue up to date: all of it after a run, and otherwise the cases whose answers have changed."""
        with self._cases_lock:
            version, cases = self._newer_cases() or (self._version, self._cases)
            if cases is None or (cases is self._cases and not self._changed):
                return
            with self._db_lock:
                changed, self._changed = self._changed, set()
                case_ids = changed if cases is self._cases else None
            try:
                self._requeue(cases, case_ids)
            except BaseException:
                with self._db_lock:
                    self._changed |= changed
                raise
            self._version, self._cases = version, cases

    def overview(self) -> Overview:
        self.refresh()
        now = datetime.now(ZoneInfo(self.project.settings.timezone))
        with self._cases_lock:
            cases = self._cases
            with self._db_lock:
                waiting, urgent, since, to_adjudicate = self._db.execute("""
                    select
                        count(*) filter (where task = 'review'),
                        count(*) filter (where task = 'review' and urgent),
                        min(waiting_since) filter (where task = 'review'),
                        count(*) filter (where task = 'adjudicate')
                    from queue
                """).fetchone()
                query = "select reviewer from assignments where task = 'review' and state = 'shown' and expires_at > ?"
                at_work = {name for (name,) in self._db.execute(query, [now.timestamp()])}
                invited = [name for (name,) in self._db.execute("select name from people")]
                answers = unpublished_answers(self._db, cases.published_files) if cases else []
            midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
            today = dict.fromkeys(invited, 0) | (cases.reviews_since(midnight, answers) if cases else {})
        return Overview(
            as_of=cases.as_of.astimezone(now.tzinfo) if cases else None,
            waiting=waiting,
            urgent=urgent,
            oldest_wait=None if since is None else timedelta(seconds=max(now.timestamp() - since, 0)),
            to_adjudicate=to_adjudicate,
            answers_today=dict(sorted(today.items())),
            at_work=at_work,
            cases_per_reviewer_hour=self._rate or self.project.settings.desk.cases_per_reviewer_hour,
        )

    def _newer_cases(self) -> tuple[object, OpenCases] | None:
        """The cases of a version not yet loaded. If there is none or it cannot be read, work goes on with the last."""
        try:
            if (version := self._published_version()) == self._version:
                return None
            self._rate = measured_rate(self.project)
            return version, OpenCases(self.project, open_rechecks(self.project))
        except (ReviewdeskError, OSError, duckdb.Error) as error:
            if self._problem != str(error):
                self._problem = str(error)
                log.warning("No new cases can be offered until the next run. %s", error)
            return None

    def _published_version(self) -> object:
        link = self.project.root / LINK
        return link.is_symlink() and (link.readlink(), link.lstat().st_mtime_ns)

    def _drop_queue_if_erased(self) -> None:
        """A queue from before an erasure must not lease its cases again. The next refresh fills it."""
        (erasures,) = self._db.execute("select count(*) from erasures").fetchone()
        if erasures != self._erasures and self._published_version() != self._version:
            self._db.execute("delete from queue")
        else:
            self._erasures = erasures

    def _requeue(self, cases: OpenCases, case_ids: set[str] | None) -> None:
        with self._db_lock:
            answers = unpublished_answers(self._db, cases.published_files, case_ids)
        cases.resolve(answers, case_ids)
        rows = list(_queue_rows(cases))
        with self._transaction():
            if case_ids is None:
                self._db.execute("delete from queue")
                self._forget_old(cases)
            else:
                self._db.executemany("delete from queue where case_id = ?", zip(case_ids))
            # A case that changed again meanwhile stays off the queue until the next refresh.
            current = (row for row in rows if row.case_id not in self._changed)
            self._db.executemany("insert into queue values (?, ?, ?, ?, ?, ?, ?, ?, ?)", current)

    def _forget_old(self, cases: OpenCases) -> None:
        """Delete the answers that are published and past undoing, and the skips of cases that have expired."""
        self._db.execute(
            """
            delete from assignments
            where state = 'skipped' and finished_at < :oldest or state = 'answered' and file in (
                select file from assignments
                where state = 'answered' and file in (select value from json_each(:published))
                group by file having max(finished_at) < :past_undo
            )
            """,
            {
                "oldest": cases.oldest.timestamp(),
                "published": json.dumps(list(cases.published_files)),
                "past_undo": time.time() - UNDO_SECONDS,
            },
        )

    def _unqueue(self, case_id: str) -> None:
        self._db.execute("delete from queue where case_id = ?", [case_id])
        self._changed.add(case_id)

    @contextmanager
    def _leases(self, person: Person, task: Task) -> Iterator[Leases]:
        with self._transaction():
            self._drop_queue_if_erased()
            yield Leases(self._db, person.name, task, 60 * self.project.settings.desk.lease_minutes)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._db_lock, transaction(self._db):
            yield


def _queue_rows(cases: OpenCases) -> Iterator[QueueRow]:
    for task, shown in SHOWN.items():
        for case in cases.queue(task):
            answered_by = case.get("answered_by")
            yield QueueRow(
                task=task,
                case_id=case["case_id"],
                urgent=case["urgent"],
                further=bool(answered_by),
                received_at=case["received_at"],
                waiting_since=case["waiting_since"],
                image=case["image"],
                details=json.dumps({name: case[name] for name in shown}),
                answered_by=json.dumps(answered_by) if answered_by else "[]",
            )
