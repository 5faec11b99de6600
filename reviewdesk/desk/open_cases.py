"""Which cases need a review or an adjudication now: the published warehouse, plus the answers given since.

The rules are in `sql/queries/desk`, on top of the `resolve_labels` that builds `cases`. Sheets and the review page
both ask here.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

import duckdb
import pyarrow as pa

from reviewdesk import sql
from reviewdesk.database import create, one, query_file, records
from reviewdesk.desk.handover import Answer
from reviewdesk.desk.rechecks import open_rechecks
from reviewdesk.desk.state import Task
from reviewdesk.lake.datasets import REVIEWS
from reviewdesk.project import Project
from reviewdesk.warehouse.access import current_tables

Row = dict[str, Any]

ANSWERS = pa.schema({"task": pa.string(), **REVIEWS.columns})
QUERIES: dict[Task, str] = {"review": "queries/desk/worklist", "adjudicate": "queries/desk/adjudication"}
FIRSTS_PER_FURTHER = 3


class OpenCases:
    """An in-memory copy of one version's candidates, so it keeps no file of the warehouse open. For one thread."""

    def __init__(self, project: Project, contested_only: bool = False) -> None:
        settings, self._db = project.settings, duckdb.connect(config={"threads": 1})
        with current_tables(project.root) as warehouse:
            self.as_of: datetime = one(warehouse, "select arg_max(as_of, run) from runs")
            # Cases expire on the hour, as they do in `hourly_queue`.
            hour = self.as_of.replace(minute=0, second=0, microsecond=0)
            self.oldest = hour - timedelta(days=settings.desk.expire_days)
            since = {"oldest": self.oldest}
            self.expired_referrals: int = warehouse.execute(sql.text("queries/desk/expired"), since).fetchall()[0][0]
            taken = warehouse.execute("select file from batches where status != 'refused'").fetchall()
            self.published_files: set[str] = {file for (file,) in taken}
            recall_since = one(warehouse, "select min(recall_since) from holds where lifted_at is null")
            asked = since | {"recall_since": recall_since, "contested_only": contested_only}
            query = query_file("desk/candidates", columns=", ".join(warehouse.table("contested_cases").columns))
            candidates = warehouse.sql(query, params=asked).to_arrow_table()
        self._rechecks = [] if contested_only else open_rechecks(project)
        create(self._db, "candidates", candidates)
        self._db.execute(sql.text("macros/labels"))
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
        """The adjudication queue ends with the labelled cases that a build has questioned."""
        cases = records(self._db, sql.text(QUERIES[task]))
        if task == "adjudicate":
            listed = {case["case_id"] for case in cases}
            cases += [case for case in self._waiting_rechecks if case["case_id"] not in listed]
        return cases

    def reviews_since(self, start: datetime, answers: list[Answer]) -> dict[str, int]:
        self._load(answers)
        return dict(self._db.execute(sql.text("queries/desk/answers_since"), {"start": start}).fetchall())

    def _load(self, answers: list[Answer]) -> None:
        create(self._db, "unpublished_answers", pa.Table.from_pylist(answers, ANSWERS))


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
