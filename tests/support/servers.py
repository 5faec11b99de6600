"""Servers that tests start on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(ask, seconds=180):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if answer := ask():
                return answer
        time.sleep(0.1)
    raise TimeoutError


@contextmanager
def running(*words, **options):
    """`python -m WORDS`, in a process group of its own that is killed afterwards."""
    with subprocess.Popen([sys.executable, "-m", *map(str, words)], start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def dask_scheduler(port):
    return running("dask", "scheduler", *LOOPBACK, "--port", port, stderr=subprocess.DEVNULL)


def dask_worker(address, folder, *options, env=None):
    words = ("--no-nanny", "--nthreads", 1, "--local-directory", folder, *options)
    return running("dask", "worker", address, *LOOPBACK, *words, env=env, stderr=subprocess.DEVNULL)
