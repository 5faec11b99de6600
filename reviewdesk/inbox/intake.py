"""The two steps that the nightly flow calls: find the new files, and ingest them."""

from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import TYPE_CHECKING

from reviewdesk.inbox.batch_ids import unstored
from reviewdesk.inbox.discovery import Inbox, InputFile, find_files
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Refusal, read_batches
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project

if TYPE_CHECKING:
    from reviewdesk.inbox.score import Workers


def new_files(project: Project) -> Inbox:
    """The files that are not in the lake, and the counts of those that are ignored."""
    files, ignored = find_files(project)
    return Inbox(unstored(project, files, read_batches(Lake(project.lake))), ignored)


def take_files(project: Project, files: list[InputFile], run: Run, workers: "AbstractContextManager[Workers]") -> None:
    """Store or refuse each file, and record the results in `run`."""
    from reviewdesk.inbox.pipeline import ingest  # slow to import, and not needed without new files

    run.refused = []
    with workers as scorers:
        for result in ingest(project, files, run, scorers):
            if isinstance(result, Refusal):
                run.refused.append(asdict(result))
            else:
                run.batches_stored += 1
