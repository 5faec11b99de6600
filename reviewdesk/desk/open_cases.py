"""Which cases need a review or an adjudication now: the published warehouse, plus the answers given since.

The rules are in `sql/queries/desk`, on top of the `resolve_labels` that builds `cases`. Sheets and the review page
both ask here.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import duckdb

from reviewdesk import sql
from reviewdesk.database import create_from_records, first_column, one, query_file, records
from reviewdesk.desk.handover import Answer
from reviewdesk.desk.state import Task
from reviewdesk.project import Project
from reviewdesk.warehouse.access import attached

Row = dict[str, Any]

ANSWER_TYPES = (
    dict.fromkeys(["task", "case_id", "reviewer", "label"], "varchar")
    | dict.fromkeys(["started_at", "finished_at"], "timestamptz")
    | {"prediction_shown": "boolean"}
)
QUERIES: dict[Task, str] = {"review": "queries/desk/worklist", "adjudicate": "queries/desk/adjudication"}
FIRSTS_PER_FURTHER = 3


class SheetCase(NamedTuple):
    case_id: str
    urgent: bool
    reviewers: int
    image: str | None
    prediction: str | None


class OpenCases:
    """An in-memory copy of one version's candidates, so it keeps no file of the warehouse open. For one thread."""

    def __init__(self, project: Project, rechecks: Sequence[Row] = (), contested_only: bool = False) -> None:
        """`rechecks` are the labelled cases that a build has questioned."""
        settings, db = project.settings, duckdb.connect()
        with attached(db, project.root):
            self.as_of: datetime = one(db, "select arg_max(as_of, run) from runs")
            # Cases expire on the hour, as they do in `hourly_queue`.
            hour = self.as_of.replace(minute=0, second=0, microsecond=0)
            self.oldest = hour - timedelta(days=settings.desk.expire_days)
            since = {"oldest": self.oldest}
            self.expired_referrals: int = db.execute(sql.text("queries/desk/expired"), since).fetchall()[0][0]
            self.published_files = set(first_column(db, "select file from batches where status != 'refused'"))
            recall_since = one(db, "select min(recall_since) from holds where lifted_at is null")
            asked = since | {"recall_since": recall_since, "contested_only": contested_only}
            query = query_file("desk/candidates", columns=", ".join(db.table("contested_cases").columns))
            db.execute(f"create table memory.candidates as {query}", asked)
        self._db, self._rechecks = db, rechecks
        db.execute(sql.text("macros/labels"))
        for name, value in {
            "confirm": settings.audit.confirm,
            "anchoring": settings.desk.show_prediction_rate > 0,
            "overdue_before": self.as_of - timedelta(hours=settings.desk.max_wait_hours),
        }.items():
            self._db.execute(f"set variable {name} = ?", [value])

    def resolve(self, answers: list[Answer], case_ids: Collection[str] | None = None) -> None:
        """Work out the labels with these unpublished answers. With `case_ids`, `queue` then covers only those cases."""
        self._load(answers)
        self._db.execute(
            f"""
            create or replace table resolved as
            with labelled as ({sql.text("queries/desk/with_answers")})
            from resolve_labels(labelled, getvariable('confirm'))
            """,
            {"case_ids": None if case_ids is None else list(case_ids)},
        )
        judged = {answer["case_id"] for answer in answers if answer["task"] == "adjudicate"}
        waiting = (case for case in self._rechecks if case["case_id"] not in judged)
        self._waiting_rechecks = [case for case in waiting if case_ids is None or case["case_id"] in case_ids]

    def queue(self, task: Task) -> list[Row]:
        """The adjudication queue ends with the rechecks."""
        cases = records(self._db, sql.text(QUERIES[task]))
        if task == "adjudicate":
            listed = {case["case_id"] for case in cases}
            cases += [case for case in self._waiting_rechecks if case["case_id"] not in listed]
        return cases

    def to_review(self, reviewer: str | None) -> list[SheetCase]:
        """The review queue less this reviewer's cases, in the columns that a sheet needs, which is much quicker."""
        query = f"""
            select {", ".join(SheetCase._fields)} from ({sql.text(QUERIES["review"])})
            where list_contains(answered_by, ?) is not true
        """
        return list(map(SheetCase._make, self._db.execute(query, [reviewer]).fetchall()))

    def reviews_since(self, start: datetime, answers: list[Answer]) -> dict[str, int]:
        self._load(answers)
        return dict(self._db.execute(sql.text("queries/desk/answers_since"), {"start": start}).fetchall())

    def _load(self, answers: list[Answer]) -> None:
        create_from_records(self._db, "unpublished_answers", answers, ANSWER_TYPES)


def count_adjudications(project: Project) -> int:
    """The disputes in the lead's queue, as the last run left it. What a build has asked for is optional."""
    cases = OpenCases(project, contested_only=True)
    cases.resolve([])
    return len(cases.queue("adjudicate"))


def further_review_chance(first: int, further: int) -> float:
    """The chance that the next case is a second or third review, when this many of each kind wait.

    By age alone these would all come first, which would tell the reviewer what they are. So they are mixed in at
    random: one case in four, which clears them the same day, or their share if there are too few first reviews.
    """
    return further and further / (further + min(first, FIRSTS_PER_FURTHER * further))
