"""A flow's tasks and their retries, which are the same with and without Prefect."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from time import sleep
from typing import ParamSpec, TypeVar

from reviewdesk.storage.faults import disk_fault

P = ParamSpec("P")
R = TypeVar("R")

RETRY_SECONDS = (10, 60, 300)
PERMANENT = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)

# Inside a Prefect flow run, the function that makes a Prefect task from `task`'s arguments.
tracker: ContextVar[Callable | None] = ContextVar("tracker", default=None)

log = logging.getLogger(__name__)


def task(name: str, function: Callable[P, R], retry: bool = False, after: object = None) -> Callable[P, R]:
    """`function` as a named task.

    Prefect's graph links a task to those whose results it takes, and to the one whose result is given as `after`.
    """
    function = retrying(name, function) if retry else function
    return track(name, function, after) if (track := tracker.get()) else function


def retrying(name: str, function: Callable[P, R]) -> Callable[P, R]:
    """`function`, called again after a transient error. It must be idempotent."""

    @wraps(function)
    def with_retries(*args: P.args, **kwargs: P.kwargs) -> R:
        for delay in RETRY_SECONDS:
            try:
                return function(*args, **kwargs)
            except OSError as error:
                if not is_transient(error):
                    raise
                log.warning('"%s" failed, and will be tried again in %d seconds: %s', name, delay, error)
            sleep(delay)
        return function(*args, **kwargs)

    return with_retries


def is_transient(error: OSError) -> bool:
    """True for errors of the network, a mount or the cluster. A full disk or a missing permission needs a person."""
    return not (isinstance(error, PERMANENT) or disk_fault(error, Path()) or disk_fault(error.__cause__, Path()))
