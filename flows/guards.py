"""What stands around the night's steps, so that a failure is recorded, shown on the report and notified."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning.pages import reporting_failure
from reviewdesk.runs.notifications import notifying_failure
from reviewdesk.runs.record import recorded_run
from reviewdesk.warehouse.published_copy import sharing_failure, stating_what_was_published


@contextmanager
def guarded_lock(project: Project) -> Iterator[None]:
    """The project's lock. A failure to take it is notified, since an outage of S3 shows here first."""
    with stating_what_was_published(project), ExitStack() as held:
        with notifying_failure(project):
            held.enter_context(project.lock())
        yield


@contextmanager
def guarded_run(project: Project, as_of: str | None) -> Iterator[Run]:
    """The run's record, which the lake gets however the block ends. Hold the lock."""
    with (
        sharing_failure(project),
        notifying_failure(project),
        reporting_failure(project),
        recorded_run(project, as_of) as run,
        stating_what_was_published(project),
    ):
        yield run
