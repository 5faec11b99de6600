"""What every flow shows Prefect: its steps as tasks with their logs, and its summary as an artifact."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import runtime, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.logging.handlers import APILogHandler

from reviewdesk.errors import ReviewdeskError
from reviewdesk.flows.step import T
from reviewdesk.storage.faults import disk_fault

RETRY_SECONDS = [10.0, 60.0, 300.0]
LASTING = (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


def as_task(name: str, work: Callable[[], T], retry: bool = False) -> T:
    """The lake records what is done, so Prefect caches nothing."""
    with _sending_logs():
        return task(
            name=name,
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS) if retry else 0,
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=lambda _task, _run, state: may_pass(state.data),
        )(work)()


def may_pass(error: object) -> bool:
    """A fault of the network, a mount or the cluster may. A full disk, a wrong setting or a failed check will not."""
    return isinstance(error, OSError) and not isinstance(error, LASTING) and not disk_fault(error, Path())


@contextmanager
def _sending_logs() -> Iterator[None]:
    """Also from threads, which do not know their flow run."""
    logger, handler, flow_run = logging.getLogger("reviewdesk"), APILogHandler(), runtime.flow_run.id

    def stamp(record: logging.LogRecord) -> bool:
        record.flow_run_id = flow_run
        return True

    handler.addFilter(stamp)
    logger.setLevel(logger.level or logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _without_traceback(record: logging.LogRecord) -> bool:
    if record.exc_info and isinstance(record.exc_info[1], ReviewdeskError):  # whose message says all
        record.exc_info = None
    return True


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_without_traceback)


def record_summary(key: str, summary: dict[str, Any]) -> None:
    rows = [{"figure": name, "value": json.dumps(value, default=str)} for name, value in summary.items()]
    create_table_artifact(rows, key=key, description="The run's summary.")
