"""The nightly task: apply every rule of advice to the published warehouse, and store the steps."""

import logging
from itertools import islice
from pathlib import Path

from reviewdesk.advice import for_desk, for_incidents, for_risk
from reviewdesk.advice.situation import Situation
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.runs.steps import FILE, Advice, store_steps
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK

# The most urgent first: wrong answers reach customers, lost input blinds every figure, and waiting cases are only late.
RULES = (
    for_risk.stop_mistakes,
    for_incidents.restore_input,
    for_incidents.fix_files,
    for_incidents.fix_photos,
    for_desk.staff_desk,
    for_risk.end_holds,
    for_desk.adjudicate,
    for_risk.save_work,
    for_incidents.confirm_changes,
)
MAX_PER_RULE = 2  # so that the trouble of many devices leaves room for the other steps

log = logging.getLogger(__name__)


def choose_steps(project: Project, run: Run) -> Path:
    """Returns their file. A rule that fails is logged and left out: advice must not stop the report or alerts."""
    path, published_at = project.work / FILE, (project.root / LINK).stat().st_mtime_ns
    # A hold or a release command publishes between runs.
    if run.status != "published" and path.exists() and path.stat().st_mtime_ns >= published_at:
        return path
    advice: dict[str, Advice] = {}  # by action, since two incidents can call for the same step
    with connect(project.root) as db:
        now = Situation(project, run, db)
        for rule in RULES:
            try:
                for each in islice(rule(now), MAX_PER_RULE):
                    advice.setdefault(each.step["action"], each)
            except Exception as error:
                log.warning(f"A step ({rule.__name__}) could not be worked out, and is left out: {error}")
    store_steps(project, list(advice.values()))
    return path
