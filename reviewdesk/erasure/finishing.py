"""Finish an erasure that a killed command or another project folder began. Whoever takes the lock does this first."""

import logging
import shutil

from reviewdesk.errors import StorageError
from reviewdesk.lake import Lake
from reviewdesk.lake.erasures import ERASURES, committed_erasures
from reviewdesk.project import Project

log = logging.getLogger(__name__)


def finish_unless_busy(project: Project) -> None:
    """For the start of a command that may only read. It does not wait for a writer, which will finish the erasure."""
    try:
        is_unfinished = _is_unfinished(project)
    except StorageError:  # S3 cannot be reached, which is for the command to report if it needs the lake
        return
    if is_unfinished and not project.is_locked():
        with project.lock():
            pass


def _is_unfinished(project: Project) -> bool:
    return project.erasing.exists() or committed_erasures(Lake(project.lake)) != project.erasures_applied()


def finish_erasure(project: Project) -> None:
    """Hold the project's lock."""
    if not _is_unfinished(project):
        return
    lake = Lake(project.lake)
    if not lake.exists():  # as on a disk that is not mounted
        return
    if (committed := committed_erasures(lake)) < project.erasures_applied():  # an older backup was restored
        shutil.rmtree(project.index, ignore_errors=True)
        project.mark_erasures_applied(0)
    if not committed:  # that, or the first erasure was killed before its commit
        shutil.rmtree(project.erasing, ignore_errors=True)
        return

    from reviewdesk.database import scratch
    from reviewdesk.erasure.applying import apply_plan
    from reviewdesk.erasure.local_copies import clean_copies

    log.info("Finishing an erasure first.")
    if committed > len(lake.records(ERASURES)):
        with scratch(project.work) as db:
            apply_plan(db, project)
    for problem in clean_copies(project):
        log.warning("%s", problem)
