"""The nightly job: inbox, lake, warehouse, steps, report, notifications."""

import logging
import os
from contextlib import ExitStack
from datetime import date

from reviewdesk.advice.choosing import choose_steps
from reviewdesk.desk.handover import hand_over_answers
from reviewdesk.expectations import runner
from reviewdesk.flows.guards import guarded_lock, guarded_run, notifying_failure
from reviewdesk.flows.runtime.launch import Flow
from reviewdesk.flows.runtime.tasks import task
from reviewdesk.inbox.discovery import InputFile
from reviewdesk.inbox.intake import Pending, new_files, take_files
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning.pages import update_report
from reviewdesk.runs.notifications import notify
from reviewdesk.runs.status import RunSummary, summarize
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.planning import plan_build
from reviewdesk.warehouse.published_copy import share

log = logging.getLogger(__name__)


def _nightly(project: str = ".", as_of: str | None = None, rebuild: bool = False, reread: bool = False) -> RunSummary:
    """Score and store the inbox's new files, then build, check and publish the warehouse."""
    opened, version = Project(project), None
    with guarded_lock(opened), ExitStack() as kept_open:
        with guarded_run(opened, as_of) as run:
            files, run.ignored = task("find new files", _find, retry=True)(opened, reread)
            if files:
                run = task("score, decide and store", _store, retry=True)(opened, files, run)
            erased = opened.settings.retention_days and task("erase expired cases", _erase_expired)(opened, run)
            if plan := task("plan", plan_build)(opened, run, rebuild):
                from reviewdesk.warehouse.building import Draft, drafting  # slow, and not needed if nothing is new

                with drafting(opened, plan, run) as draft:
                    built = task("build tables", Draft.build, after=plan)(draft)
                    checked = task("check tables", Draft.check)(built)
                    version = task("publish", Draft.publish)(checked)
            kept_open.enter_context(connect(opened.root))  # so that the tasks below share one DuckDB instance
            steps = task("choose steps", choose_steps, after=version)(opened, run)
            page = task("report", update_report, after=steps)(opened, run)
            if erased:
                task("clean copies", _clean_copies, after=page)(opened)
            if opened.publish:
                task("copy for analysts", share, retry=True, after=page)(opened)
        task("notify", notify, after=page)(opened)  # once the run is recorded, which is what resolves `run_failed`
        with notifying_failure(opened):
            return summarize(opened, run, page)


def _find(project: Project, reread: bool) -> Pending:
    refused = hand_over_answers(project)
    files, ignored = new_files(project, reread)
    return Pending([*refused, *files], ignored)


def _store(project: Project, files: list[InputFile | Batch], run: Run) -> Run:
    """Returns the run, updated with the batches that were stored and the files that were refused."""
    runner.start()  # Great Expectations loads while the files are read
    from reviewdesk.flows.runtime.workers import workers_for

    take_files(project, files, run, workers_for(project))
    return run


def _erase_expired(project: Project, run: Run) -> bool:
    from reviewdesk.erasure.retention import erase_expired  # slow, and not needed without `retention_days`

    return erase_expired(project, run)


def _clean_copies(project: Project) -> None:
    from reviewdesk.erasure.local_copies import clean_copies

    for problem in clean_copies(project):
        log.warning("%s", problem)


run_nightly = Flow("nightly", _nightly, dict)
__getattr__ = run_nightly.entry_point


def run(
    project: str | os.PathLike[str] = ".", as_of: str | date | None = None, rebuild: bool = False, reread: bool = False
) -> RunSummary:
    """Run the nightly job, and return its summary. Refused files are listed in it; a failure raises."""
    return run_nightly(project, None if as_of is None else str(as_of), rebuild, reread)
