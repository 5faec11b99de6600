"""What the desk should review next, as a sheet that goes back into the inbox once it is filled in."""

import logging
from datetime import datetime, timedelta
from typing import Any

from reviewdesk import sql
from reviewdesk.database import one
from reviewdesk.lake import Lake
from reviewdesk.lake.runs import last_run
from reviewdesk.project import Project
from reviewdesk.warehouse.access import connect

log = logging.getLogger(__name__)


def read_worklist(project: Project, limit: int | None, reviewer: str | None) -> tuple[list[str], list[list[Any]]]:
    """The sheet's header and rows. With `reviewer`, it leaves out the cases that they have answered."""
    reviewer, days = (reviewer or "").strip() or None, project.settings.desk.expire_days
    with connect(project.root) as db:
        run = last_run(Lake(project.lake))
        as_of = datetime.fromisoformat(run.as_of) if run else one(db, "select arg_max(as_of, run) from runs")
        oldest = as_of - timedelta(days=days)
        parameters = {"oldest": oldest, "reviewer": reviewer, "limit": limit}
        cases = db.execute(sql.text("queries/worklist"), parameters).fetchall()
        ((expired,),) = db.execute(sql.text("queries/expired"), {"oldest": oldest}).fetchall()
    if expired:
        log.warning(
            f"Referrals with no review that are too old to be listed (desk.expire_days = {days}): {expired:,}. "
            "Raise that setting to list them."
        )

    experiment = project.settings.desk.show_prediction_rate > 0
    header = ["case_id", "received_at", "image", "reviewer", "label", "started_at", "finished_at"]
    rows = [
        [case_id, received_at, image and str(project.locate(image)), reviewer, None, None, None]
        + ([prediction, prediction is not None] if experiment else [])
        for case_id, received_at, image, prediction in cases
    ]
    return header + (["prediction", "prediction_shown"] if experiment else []), rows
