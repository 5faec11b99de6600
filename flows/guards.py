"""Error handling for the nightly flow: a failure or cancellation is recorded, shown on the report and notified."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from reviewdesk.flows.runtime.tasks import retrying
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning.pages import report_failure
from reviewdesk.runs.notifications import notify_failure
from reviewdesk.runs.record import recorded_run
from reviewdesk.warehouse.published_copy import share_failure, stating_what_was_published


@contextmanager
def guarded_lock(project: Project) -> Iterator[None]:
    """The project's lock. An outage of S3 shows here first, so taking it is retried, and a failure is notified."""
    with stating_what_was_published(project), ExitStack() as held:
        with notifying_failure(project):
            retrying("take the lock", lambda: held.enter_context(project.lock()))()
        yield


@contextmanager
def notifying_failure(project: Project) -> Iterator[None]:
    """For the work before a run's record is begun, and after it is written."""
    try:
        yield
    except Exception as error:
        notify_failure(project, error)
        raise


@contextmanager
def guarded_run(project: Project, as_of: str | None) -> Iterator[Run]:
    """The run's record, which is appended to the lake however the block ends. The caller holds the lock."""
    try:
        with recorded_run(project, as_of) as run, stating_what_was_published(project):
            yield run
    except BaseException as error:
        report_failure(project, error)
        if not isinstance(error, KeyboardInterrupt):  # else someone is at the terminal
            notify_failure(project, error)
        share_failure(project)
        raise
