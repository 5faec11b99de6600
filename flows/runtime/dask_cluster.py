"""Scoring on a Dask cluster. A worker gets the release once, reads its own images, and sends back their logits."""

import logging
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import compress
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa
from distributed import Future, KilledWorker
from distributed.client import FutureCancelledError
from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect_dask.client import PrefectDaskClient

from reviewdesk.errors import ReviewdeskError
from reviewdesk.flows.runtime.dask_worker import ReleasePlugin, can_read, score_part
from reviewdesk.project import Project
from reviewdesk.scoring.cores import Progress, keep_ahead
from reviewdesk.scoring.images import ImagePath
from reviewdesk.scoring.release import Release

LOOPBACK = ("127.0.0.1", "::1", "localhost")
PARTS_AHEAD = 256
POLL_SECONDS = 10.0
SECONDS_WITHOUT_WORKERS = 600.0
RESUMES = "The parts that were finished are kept."

log = logging.getLogger(__name__)


class ClusterError(ReviewdeskError, ConnectionError):
    """A transient error of the cluster, which is retried."""


class Cluster(ExitStack):
    """Connects on first use, so a night without images needs no cluster."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        settings = project.settings.scoring
        self._address, self._resources = settings.scheduler, {"GPU": 1} if settings.gpu else {}
        self._plugin = f"reviewdesk {socket.gethostname()}:{project.root}"  # the same name replaces a killed run's
        self._client: Any = None

    def part_size(self, images: int) -> int:
        """Small enough to balance the workers' load, and large enough to keep the scheduler's overhead low."""
        return min(max(images // 32, 16), 4096)

    def predict(self, release: Release, parts: Iterator[list[ImagePath]], progress: Progress) -> Iterator[pa.Table]:
        self._client = self._client or self._connect(release)
        work: Any = score_part
        if self._workers_reach_prefect():
            work = task(work, name="score images", cache_policy=NO_CACHE, persist_result=False)
        options = {"needs_gpu": bool(self._resources), "resources": self._resources, "pure": False}
        for paths, future in keep_ahead(
            ((paths, self._client.submit(work, self._plugin, paths, **options)) for paths in parts), PARTS_AHEAD
        ):
            scores = self._result(future)
            _check_unread(paths, scores)
            progress(len(paths))
            yield scores

    def _connect(self, release: Release) -> PrefectDaskClient:
        try:
            client = self.enter_context(PrefectDaskClient(self._address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"The Dask scheduler at {self._address} cannot be reached ({error}). Start it, or score on this "
                "machine by removing `scheduler` under [scoring]."
            ) from error
        client.register_plugin(ReleasePlugin(release), self._plugin)
        self.callback(_unregister, client, self._plugin)
        client.forward_logging("reviewdesk.scoring", logging.INFO)
        return client

    def _workers_reach_prefect(self) -> bool:
        """A part can be a Prefect task only if its worker can reach the API, which may be on loopback."""
        if not (run := FlowRunContext.get()):
            return False
        return (
            run.client.api_url.host not in LOOPBACK
            or urlsplit(self._client.scheduler_info()["address"]).hostname in LOOPBACK
        )

    def _result(self, future: Future) -> pa.Table:
        """Wait for a part, and fail if no worker is available for too long: Dask itself would wait for ever."""
        seen = time.monotonic()
        start = f"dask worker {self._address} --nthreads 2 --memory-limit 0.9"
        start += " --resources GPU=1" if self._resources else ""
        try:
            while not _is_done(future):
                workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
                running = [worker for worker in workers if worker["status"] == "running"]  # not paused for memory
                if any(self._resources.keys() <= worker["resources"].keys() for worker in running):
                    seen = time.monotonic()
                elif time.monotonic() > seen + SECONDS_WITHOUT_WORKERS:
                    raise ClusterError(f"The cluster has no worker, or only paused ones. Start one: {start}. {RESUMES}")
                else:
                    log.warning("Waiting for a worker, such as: %s", start)
            return future.result()
        except (KilledWorker, FutureCancelledError) as error:
            raise ClusterError(
                f"The cluster at {self._address} lost a part ({type(error).__name__}). Look at the logs of its "
                f"scheduler and workers, and run again. {RESUMES}"
            ) from error


def _unregister(client: PrefectDaskClient, plugin: str) -> None:
    if client.status == "running":
        client.unregister_worker_plugin(plugin)


def _is_done(future: Future) -> bool:
    with suppress(TimeoutError):
        future.exception(POLL_SECONDS)
    return future.done()


def _check_unread(paths: list[ImagePath], scores: pa.Table) -> None:
    """Fail if a worker lacks the images' mount or permission, or its cases would be stored as fallbacks."""
    for path in filter(None, compress(paths, scores["unread"].to_pylist())):
        if can_read(path):
            raise ClusterError(
                f"A Dask worker cannot read {path}. Mount the images at that path on every worker, and let its user "
                f"read them. {RESUMES}"
            )
