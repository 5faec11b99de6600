"""The two steps that the nightly flow calls: find the new files, and ingest them."""

from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import TYPE_CHECKING

from reviewdesk.inbox.discovery import InputFile, find_files
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Refusal, read_batches
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project

if TYPE_CHECKING:
    from reviewdesk.inbox.score import Workers


def new_files(project: Project) -> list[InputFile]:
    """The files whose content is not in the lake."""
    stored = {batch.batch for batch in read_batches(Lake(project.lake))}
    return [file for file in find_files(project) if file.batch not in stored]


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
