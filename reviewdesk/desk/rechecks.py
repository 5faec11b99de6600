"""Labelled cases whose labels a build has questioned: their part of the adjudication queue, and their verdicts."""

from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.erasures import is_erased
from reviewdesk.lake.recheck_requests import PRODUCTION, request_files, requested_cases, requests
from reviewdesk.project import Project
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import Version

VERDICTS = pa.schema({"case_id": pa.string(), "label": pa.string()})  # the label is NULL for "cannot judge"
AFTER_ALL = 1e12  # seconds since 1970


def read_verdicts(project: Project) -> pa.Table:
    """The verdicts that the last run published."""
    lake = Lake(project.lake)
    if not request_files(lake, requests(lake)):
        return VERDICTS.empty_table()
    if Version.published(project.root) is None:
        if any(batch.kind == "outcomes" for batch in read_batches(lake)):
            raise ReviewdeskError("The lake has outcomes, and no warehouse shows them. Run `reviewdesk run` first.")
        return VERDICTS.empty_table()
    with connect(project.root) as db:
        return db.sql("select case_id, label from rechecked_labels").to_arrow_table().cast(VERDICTS)


def open_rechecks(project: Project) -> list[dict[str, Any]]:
    """The latest request's cases that have no verdict, as rows of `sql/queries/desk/adjudication.sql`."""
    lake = Lake(project.lake)
    if not (made := requests(lake)):
        return []
    cases, asked_at = requested_cases(lake, made[-1]), datetime.fromisoformat(made[-1]["at"]).timestamp()
    waiting = cases.filter(~pc.field("case_id").isin(read_verdicts(project)["case_id"].combine_chunks()))
    return [
        {
            "case_id": case["case_id"],
            "urgent": False,
            "image": case["image"],
            "prediction": case["predicted_class"],
            "answers": [{"reviewer": _labeller(case["population"]), "label": case["frozen_label"]}],
            "reason": "labelled",
            "received_at": AFTER_ALL + place,  # the queue is sorted by this, so these come last, in the request's order
            "waiting_since": asked_at,
        }
        for place, case in enumerate(waiting.to_pylist())
        if not is_erased(case["case_id"])
    ]


def _labeller(population: str) -> str:
    return "desk" if population == PRODUCTION else "labelled set"
