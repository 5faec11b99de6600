"""The night's first steps."""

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
    """The files whose content the lake has not seen."""
    seen = {batch.batch for batch in read_batches(Lake(project.lake))}
    return [file for file in find_files(project) if file.batch not in seen]


def take_files(project: Project, files: list[InputFile], run: Run, workers: "AbstractContextManager[Workers]") -> None:
    """Store or refuse each file, and note in `run` what became of them."""
    from reviewdesk.inbox.commit import load_files  # a quiet night needs none of its libraries

    run.refused = []
    with workers as scorers:
        for result in load_files(project, files, run, scorers):
            if isinstance(result, Refusal):
                run.refused.append(asdict(result))
            else:
                run.batches_stored += 1
