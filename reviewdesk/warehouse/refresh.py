"""Publish between runs, so that `releases` and `explanations` show a new record at once."""

import logging
from dataclasses import replace

from reviewdesk.errors import ReviewdeskError
from reviewdesk.expectations import runner
from reviewdesk.project import Project
from reviewdesk.warehouse.planning import plan_refresh
from reviewdesk.warehouse.published_copy import share_refreshed

log = logging.getLogger(__name__)


def refresh_warehouse(project: Project, *tables: str) -> None:
    """Build, check and publish these tables as a run does, and keep the others. The caller holds the project's lock."""
    try:
        if plan := plan_refresh(project, list(tables)):
            runner.start()  # Great Expectations loads meanwhile
            from reviewdesk.warehouse.building import drafting  # slow, and not needed before the first run

            with drafting(project, plan, replace(plan.runs[-1])) as draft:  # a copy, since no run is recorded
                share_refreshed(project, draft.build().check().publish())
    except (OSError, ReviewdeskError) as error:
        log.warning("This is recorded, and the warehouse will show it after the next run (%s).", error)
