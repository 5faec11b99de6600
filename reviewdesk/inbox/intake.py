"""The two steps that the nightly flow calls: find the new files, and ingest them."""

from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

from reviewdesk.inbox.batch_ids import unstored
from reviewdesk.inbox.discovery import InputFile, find_files
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, Refusal, read_batches, read_retracted, read_without, still_waiting
from reviewdesk.lake.runs import Ignored, Run
from reviewdesk.project import Project

if TYPE_CHECKING:
    from reviewdesk.inbox.score import Workers


class Pending(NamedTuple):
    files: list[InputFile | Batch]  # batches with waiting rows, and then the files that are not in the lake
    ignored: list[Ignored]


def new_files(project: Project, reread: bool = False) -> Pending:
    """With `reread`, the files of cases that were read before one of the `slices` was listed count as new."""
    lake = Lake(project.lake)
    (files, ignored), batches = find_files(project), read_batches(lake)
    waiting = still_waiting(batches, set())
    retracted = read_retracted(lake, batches) if waiting or reread else set()
    slices = project.settings.slices if reread else []
    again = {batch.batch for name in slices for batch in read_without(name, batches, retracted)}
    new = unstored(project, files, [batch for batch in batches if not batch.part], again)
    return Pending([*(batch for batch in waiting if batch.batch not in retracted), *new], ignored)


def take_files(
    project: Project, files: list[InputFile | Batch], run: Run, workers: "AbstractContextManager[Workers]"
) -> None:
    """Store or refuse each file, try the waiting rows, and record the results in `run`."""
    from reviewdesk.inbox.pipeline import ingest  # slow to import, and not needed without new files

    run.refused = []
    with workers as scorers:
        for result in ingest(project, files, run, scorers):
            if isinstance(result, Refusal):
                run.refused.append(asdict(result))
            elif not result.part:
                run.batches_stored += 1
