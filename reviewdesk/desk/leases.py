"""Lease cases to people, and record their answers. Each method runs inside one SQLite transaction.

A person holds up to two cases of a task: the one that is shown, and a reserved one whose photo is loading. A lease
that has expired still takes its answer, until somebody else is given the case.
"""

import json
import random
import secrets
import sqlite3
import time
from typing import Any, NamedTuple

from reviewdesk.desk.open_cases import FIRSTS_PER_FURTHER, further_review_chance
from reviewdesk.desk.state import Task
from reviewdesk.errors import Refused

UNDO_SECONDS = 3600
ADJUDICATION_SKIP_SECONDS = 3600  # a skipped review never returns to that person, but an adjudication must


class QueueRow(NamedTuple):
    """An open case. The table `queue` is derived from `OpenCases`, so it lives in memory and ends with the server."""

    task: Task
    case_id: str
    urgent: bool
    further: bool  # a second or third review
    received_at: float
    waiting_since: float | None  # None for a recalled case
    image: str | None
    details: str  # JSON
    answered_by: str  # JSON


QUEUE = f"""
create temp table queue ({", ".join(QueueRow._fields)}, primary key (case_id, task));
create index in_order on queue (task, urgent, further, received_at, case_id);
"""
OWN = "reviewer = :reviewer and task = :task"
HELD = f"{OWN} and finished_at is null"
NEW_TO_REVIEWER = f"""
    (not further or :reviewer not in (select value from json_each(answered_by)))
    and not exists (
        select 1 from assignments as skip indexed by by_case
        where skip.case_id = queue.case_id and skip.reviewer = :reviewer and skip.state = 'skipped'
            and (:task = 'review' or skip.task = :task and skip.finished_at > :now - {ADJUDICATION_SKIP_SECONDS})
    )
"""
AVAILABLE = f"""
    from queue
    where task = :task and urgent = :urgent and further = :further and not exists (
        select 1 from assignments as lease indexed by by_case
        where lease.case_id = queue.case_id and lease.finished_at is null and (
            lease.reviewer = :reviewer and lease.task = :task
            or lease.expires_at > :now and (lease.state = 'shown' or not :take_reserved)
        )
    ) and {NEW_TO_REVIEWER}
"""


class Leases:
    """One person's cases of one task, at one moment."""

    def __init__(self, db: sqlite3.Connection, reviewer: str, task: Task, lease_seconds: float) -> None:
        self._db, self._now = db, time.time()
        self._values = {"reviewer": reviewer, "task": task, "now": self._now, "until": self._now + lease_seconds}

    def fill(self) -> dict[str, Any]:
        """Renew the leases and top them up to two. Returns all that the page is told."""
        self._run(f"""
            delete from assignments
            where {HELD} and (state = 'reserved' or expires_at <= :now) and not exists (
                select 1 from queue where case_id = assignments.case_id and task = :task and {NEW_TO_REVIEWER}
            )
        """)
        self._run(f"""
            update assignments set expires_at = :until, started_at = iif(expires_at > :now, started_at, :now)
            where {HELD}
        """)
        held = self._held()
        while len(held) < 2 and (case := self._next_case(take_reserved=not held)):
            self._lease(case)
            held = self._held()
        if held and held[0]["state"] == "reserved":
            self._run(
                "update assignments set state = 'shown', started_at = :now where ticket = :ticket",
                ticket=held[0]["ticket"],
            )
        current, following, *_ = [*map(self._page_fields, held), None, None]
        last = self._last_finished()
        return {"current": current, "next": following, "undo": last and last["ticket"]}

    def finish(self, ticket: str, state: str, label: str | None = None) -> str:
        """Answer or skip the shown case, and return its id. Sending the same again, as after a lost reply, is safe."""
        found = self._own(ticket)
        if found and (found["state"], found["label"]) == (state, label):
            return found["case_id"]
        if not found or found["state"] != "shown":
            raise Refused("Not saved: that case was no longer yours. It had timed out, or was done in another window.")
        # Times must stay in order even if the clock is set back, since a person's last answer is their vote.
        self._run(
            f"""
            update assignments set state = :state, label = :label, finished_at = max(:now, started_at, (
                select coalesce(max(finished_at) + 0.001, 0) from assignments where {OWN}
            ))
            where ticket = :ticket
            """,
            ticket=ticket,
            state=state,
            label=label,
        )
        return found["case_id"]

    def undo(self, ticket: str) -> str:
        """Take back the last answer or skip, show that case again, and return its id.

        An answer can be undone whoever else has the case by now. A refusal would reveal that it needed a second review.
        """
        found, last = self._own(ticket), self._last_finished()
        if found and (found["finished_at"] is None or found["reopened"]):
            return found["case_id"]
        if not last or last["ticket"] != ticket:
            raise Refused("That can no longer be undone.")
        if last["state"] == "skipped" and not self._is_free(last["case_id"]):
            raise Refused("That case has gone to another reviewer.")

        self._run(f"delete from assignments where {HELD} and state = 'reserved'")
        self._run(f"update assignments set state = 'reserved' where {HELD}")
        if last["file"]:
            self._run("update assignments set reopened = true where ticket = :ticket", ticket=ticket)
        else:
            self._run("delete from assignments where ticket = :ticket", ticket=ticket)
        self._lease(last, "shown")
        return last["case_id"]

    def release(self) -> None:
        self._run(f"update assignments set expires_at = 0 where {HELD}")

    def _next_case(self, take_reserved: bool) -> sqlite3.Row | None:
        """Somebody with nothing to do may take another's reserved case, if no case as urgent is free."""
        for urgent in (True, False):
            for taking in (False, True) if take_reserved else (False,):
                where = {"urgent": urgent, "take_reserved": taking}
                further = self._count(most=20, further=True, **where)
                first = further and self._count(most=FIRSTS_PER_FURTHER * further, further=False, **where)
                is_further = random.random() < further_review_chance(first, further)
                query = f"select * {AVAILABLE} order by received_at, case_id limit 1"
                if case := self._run(query, further=is_further, **where).fetchone():
                    return case
        return None

    def _count(self, **values: object) -> int:
        return self._run(f"select count(*) from (select 1 {AVAILABLE} limit :most)", **values).fetchone()[0]

    def _lease(self, case: sqlite3.Row, state: str = "reserved") -> None:
        self._run(
            """
            delete from assignments
            where case_id = :case_id and finished_at is null and (state = 'reserved' or expires_at <= :now)
            """,
            case_id=case["case_id"],
        )
        self._run(
            """
            insert into assignments (ticket, task, reviewer, case_id, image, details, state, expires_at, started_at)
            values (:ticket, :task, :reviewer, :case_id, :image, :details, :state, :until, :now)
            """,
            ticket=secrets.token_urlsafe(16),
            state=state,
            **{name: case[name] for name in ("case_id", "image", "details")},
        )

    def _held(self) -> list[sqlite3.Row]:
        return self._run(f"select * from assignments where {HELD} order by state = 'reserved', rowid").fetchall()

    def _own(self, ticket: str) -> sqlite3.Row | None:
        return self._run(f"select * from assignments where ticket = :ticket and {OWN}", ticket=ticket).fetchone()

    def _last_finished(self) -> sqlite3.Row | None:
        return self._run(f"""
            select * from assignments where {OWN} and finished_at > :now - {UNDO_SECONDS} and not reopened
            order by finished_at desc limit 1
        """).fetchone()

    def _is_free(self, case_id: str) -> bool:
        query = """
            select 1 from queue
            where case_id = :case_id and task = :task and not exists (
                select 1 from assignments where case_id = :case_id and state = 'shown' and expires_at > :now
            )
        """
        return bool(self._run(query, case_id=case_id).fetchone())

    def _page_fields(self, lease: sqlite3.Row) -> dict[str, Any]:
        query = f"select 1 from assignments indexed by by_case where case_id = :case_id and {OWN} and reopened"
        replaces = bool(self._run(query, case_id=lease["case_id"]).fetchone())
        return {"ticket": lease["ticket"], "replaces_answer": replaces, **json.loads(lease["details"])}

    def _run(self, query: str, **values: object) -> sqlite3.Cursor:
        return self._db.execute(query, self._values | values)
