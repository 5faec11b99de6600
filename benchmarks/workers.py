"""Time two single-core Dask workers beside a local run, and a night that Prefect tracks beside a plain one."""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq
from distributed import Client
from processes import ENVIRONMENT, WORK, python
from projects import new_project, stored_logits
from scans import scans, write_receipts
from traffic import scored_log

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def serving(*words: object, core: int | None = None) -> Iterator[subprocess.Popen[str]]:
    command = [*(() if core is None else ("taskset", "-c", core)), sys.executable, "-m", *words]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, cwd=WORK, text=True, **output) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run(project: Path, **settings: str) -> float:
    with patch.dict(ENVIRONMENT, settings):
        return python("-m", "reviewdesk", "run", "--project", project).seconds


def dask(images: int, repeats: int) -> None:
    """The workers are up, and have scored before. Each run sends them the release, and they load it."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    os.sched_setaffinity(0, cores := sorted(os.sched_getaffinity(0))[:2])
    with ExitStack() as servers:
        servers.enter_context(serving("dask", "scheduler", *LOOPBACK, "--port", port))
        for core in cores:
            words = ("dask", "worker", address, *LOOPBACK, "--nthreads", 2, "--no-nanny", "--local-directory", WORK)
            servers.enter_context(serving(*words, core=core))
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2)
        run(new_project("scaled", write_receipts(64, scans())), REVIEWDESK_SCORING__SCHEDULER=address)
        receipts, local, spread = write_receipts(images, scans()), [], []
        for _ in range(repeats):
            local.append(run(project := new_project("scaled", receipts)))
            expected = stored_logits(project)
            spread.append(run(project := new_project("scaled", receipts), REVIEWDESK_SCORING__SCHEDULER=address))
            np.testing.assert_allclose(stored_logits(project), expected, atol=1e-5)
    here, there = statistics.median(local), statistics.median(spread)
    print(f"{images:,} scans: {here:.1f} s locally, {there:.1f} s on two Dask workers: {here / there:.0%} of the rate")


def tracked(repeats: int) -> None:
    """The server is on the same cores."""
    shutil.rmtree(project := WORK / "tracked", ignore_errors=True)
    python("-m", "reviewdesk", "init", "--project", project)
    python("-m", "reviewdesk", "release", "adopt", "--threshold", 0.9, "--project", project)
    api, seconds = f"http://127.0.0.1:{(port := free_port())}/api", []
    with serving("reviewdesk", "schedule", "--project", project, "--port", port) as server:
        server.stdout.readline()
        for night in range(2 + 2 * repeats):
            log = scored_log(20_000, np.datetime64("today") - 100 + night, 1, seed=night)
            pq.write_table(log, project / f"inbox/scores/{night}.parquet")
            seconds.append(run(project, PREFECT_API_URL=api, NO_PROXY="127.0.0.1") if night % 2 else run(project))
    plain, followed = statistics.median(seconds[2::2]), statistics.median(seconds[3::2])
    print(f"A night of 20,000 scored cases: {plain:.1f} s plain, {followed:.1f} s tracked: {followed - plain:+.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=["dask", "tracked"], default=["dask", "tracked"])
    parser.add_argument("--images", type=int, default=1000, help="the target is for 5000")
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    if "dask" in arguments.rows:
        dask(arguments.images, arguments.repeats)
    if "tracked" in arguments.rows:
        tracked(3 * arguments.repeats)


if __name__ == "__main__":
    main()
