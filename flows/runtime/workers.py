"""Choose where the nightly job scores images: on this machine, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pyarrow as pa

from reviewdesk.errors import UsageError
from reviewdesk.inbox.score import Workers
from reviewdesk.project import Project
from reviewdesk.scoring.cores import Progress, usable_cores
from reviewdesk.scoring.release import Release

if TYPE_CHECKING:
    from reviewdesk.scoring.images import ImagePath

IMAGES_PER_CORE = 500  # in one part, which is the unit of checkpointing


@dataclass(frozen=True)
class ThisMachine:
    needs_gpu: bool = False

    def part_size(self, images: int) -> int:
        return IMAGES_PER_CORE * usable_cores()

    def predict(self, release: Release, parts: Iterator[list["ImagePath"]], progress: Progress) -> Iterator[pa.Table]:
        if self.needs_gpu:
            from reviewdesk.scoring.hardware import require_gpu  # which imports torch

            require_gpu()
        for paths in parts:
            yield release.predict(paths, progress)


def workers_for(project: Project) -> AbstractContextManager[Workers]:
    if not project.settings.scoring.scheduler:
        return nullcontext(ThisMachine(project.settings.scoring.gpu))
    try:
        from reviewdesk.flows.runtime.dask_cluster import Cluster
    except ModuleNotFoundError as error:
        raise UsageError(
            f"`scheduler` under [scoring] needs {error.name}. Install reviewdesk with its extra: pip install '.[dask]'"
        ) from error
    return Cluster(project)
