"""Bring a project folder, and the copy under `publish`, up to date with the lake's erasures.

This needs only the hashes, so it also serves a folder on another machine, which never saw the plan.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from reviewdesk.advice.choosing import choose_steps
from reviewdesk.database import create_texts, first_column, scratch
from reviewdesk.desk.erased_answers import remove_answers
from reviewdesk.erasure.free_text import morning_pages
from reviewdesk.errors import ReviewdeskError, StorageError
from reviewdesk.inbox.score import delete_checkpoints
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.erased_values import ErasedValues
from reviewdesk.lake.erasures import ERASURES, local_plan
from reviewdesk.lake.runs import Run, last_run
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.report.morning.pages import latest_page, report_failure, update_report
from reviewdesk.report.redaction import cases_shown, remove_cases
from reviewdesk.runs import steps
from reviewdesk.storage.mirror import Mirror
from reviewdesk.warehouse.planning import plan_after_erasure
from reviewdesk.warehouse.published_copy import share
from reviewdesk.warehouse.versions import Version


def clean_copies(project: Project) -> list[str]:
    """Returns a message for each place that could not be reached. Such a place stops no command."""
    lake = Lake(project.lake)
    records = lake.records(ERASURES)
    unapplied = len(records) - project.erasures_applied()
    erased_here, applied_here = project.erasing.exists(), local_plan(project, len(records)).exists()
    if unapplied > (1 if applied_here else 0):
        _drop_stale_copies(project, records[-1])
    problems = _rebuild_warehouse(project, records)

    with scratch(project.work) as db:
        values = ErasedValues(db, lake, project.index)

        def erased(ids: Iterable[str]) -> set[str]:
            asked = create_texts(db, "looked_up", "value", ids)
            return set(first_column(db, "from " + values.among("case", f"from {asked}")))

        remove_cases(project, erased(cases_shown(project)))
        try:
            remove_answers(project, erased, _untouched_files(lake, records[-1]) if unapplied == 1 else set())
        except StorageError as error:
            problems.append(f"The review page may still hold erased cases: {error} Then repeat `reviewdesk erase`.")

    if Version.published(project.root) and (run := last_run(lake)):
        _restore_report(project, run)
    if erased_here:
        try:
            share(project)
        except (OSError, ReviewdeskError) as error:
            problems.append(f"{project.publish} still holds erased cases, until a run reaches it: {error}")
    project.mark_erasures_applied(len(records))
    with suppress(FileNotFoundError):
        shutil.rmtree(project.erasing)
    return problems


def remove_caches(project: Project) -> None:
    """Delete what `.reviewdesk` holds of cases, other than the warehouse, the index and the copy of S3."""
    delete_checkpoints(project)
    (project.work / steps.FILE).unlink(missing_ok=True)


def _drop_stale_copies(project: Project, last: Record) -> None:
    """After another folder's erasure: without its plan, these cannot be updated, only deleted."""
    remove_caches(project)
    shutil.rmtree(project.index, ignore_errors=True)
    if isinstance(project.lake, Mirror):
        project.lake.remove_stale()
    project.releases  # noqa: B018 - downloads the ones that changed
    for page in list(morning_pages(project)):
        if page.stat().st_mtime < datetime.fromisoformat(last["at"]).timestamp():
            page.unlink()


def _rebuild_warehouse(project: Project, erasures: list[Record]) -> list[str]:
    """Publish a version without the erased cases, and delete all that have them.

    If none can be built, a request still deletes them. Retention, which erases every night, leaves the last good one.
    """
    problems = []
    try:
        if plan := plan_after_erasure(project):
            from reviewdesk.warehouse.building import drafting  # slow, and a run has already built its version

            with drafting(project, plan, replace(plan.runs[-1], failed_checks=[])) as draft:
                draft.build().check().publish()
    except ReviewdeskError as error:
        manifest = version.manifest() if (version := Version.published(project.root)) else None
        if manifest and {record["reason"] for record in erasures[manifest.erasures :]} == {"retention"}:
            return [f"The warehouse shows the expired cases until a run publishes a new one: {error}"]
        problems.append(f"The warehouse was removed, and the next run builds it again: {error}")
    Version.remove_before_erasure(project.root, len(erasures))
    return problems


def _restore_report(project: Project, run: Run) -> None:
    """Write the steps to take and `index.html` again, if they were deleted."""
    choose_steps(project, replace(run, status="unchanged"))
    if latest_page(project):
        return
    if run.status == "failed":
        report_failure(project, ReviewdeskError(run.message))
    else:
        update_report(project, run)


def _untouched_files(lake: Lake, record: Record) -> set[str]:
    """The input files that the lake shows to have no case of this erasure."""
    touched = set(record["batches"])
    batches = read_batches(lake)
    return {batch.file for batch in batches} - {
        batch.file for batch in batches if batch.sequence in touched or batch.bad_rows or batch.waiting or batch.erased
    }
