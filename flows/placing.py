"""Where images are scored: on this machine, or on the Dask cluster that the settings name."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from reviewdesk.errors import UsageError
from reviewdesk.inbox.resuming import Workers
from reviewdesk.project import Project
from reviewdesk.scoring.cores import usable_cores
from reviewdesk.scoring.release import Progress, Release

if TYPE_CHECKING:
    from reviewdesk.scoring.images import ImagePath

IMAGES_A_CORE = 500


class ThisMachine:
    def part_size(self, images: int) -> int:
        return IMAGES_A_CORE * usable_cores()

    def predict(self, release: Release, parts: Iterator[list["ImagePath"]], progress: Progress) -> Iterator[pa.Table]:
        for paths in parts:
            yield release.predict(paths, progress)


def with_workers(project: Project, work: Callable[[Workers], None]) -> None:
    if not project.settings.scoring.scheduler:
        return work(ThisMachine())
    try:
        from reviewdesk.flows.cluster import Cluster
    except ModuleNotFoundError as error:
        raise UsageError(
            f"`scheduler` under [scoring] needs {error.name}. Install reviewdesk with its extra: pip install '.[dask]'"
        ) from error
    with Cluster(project) as cluster:
        return work(cluster)
