"""Report a flow to Prefect: its tasks, its logs, and its summary as an artifact."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import prefect
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE
from prefect.logging.handlers import APILogHandler
from prefect.settings import get_current_settings
from prefect.utilities.annotations import opaque

from reviewdesk.errors import ReviewdeskError
from reviewdesk.flows.runtime.tasks import R, tracker

if TYPE_CHECKING:
    from reviewdesk.flows.runtime.launch import Flow

log = logging.getLogger(__name__)


def run_tracked(flow: "Flow[..., R]", *args: Any, **kwargs: Any) -> R:
    """Run the flow exactly once. If Prefect's API fails, before or during the run, only the tracking is lost."""
    results: list[R] = []
    errors: list[BaseException] = []

    @wraps(flow.function)
    def keeping_outcome(*args: Any, **kwargs: Any) -> R:
        try:
            results.append(flow.function(*args, **kwargs))
        except BaseException as error:
            errors.append(error)
            raise
        return results[0]

    try:
        if get_current_settings().api.url:
            as_prefect_flow(flow, keeping_outcome)(*args, **kwargs)
    except Exception as error:
        if error not in errors:
            log.warning("The configured Prefect API failed (%s), so this run is not tracked.", type(error).__name__)
    if errors:
        raise errors[0]
    return results[0] if results else flow.function(*args, **kwargs)


def as_prefect_flow(flow: "Flow[..., R]", function: Callable[..., R]) -> prefect.Flow:
    @wraps(function)
    def tracked(*args: Any, **kwargs: Any) -> R:
        with _tracking():
            result = function(*args, **kwargs)
        summary = flow.summarize(result)
        for refusal in summary.get("refused", []):
            prefect.get_run_logger().warning("%s", refusal["message"])
        rows = [{"figure": name, "value": json.dumps(value, default=str)} for name, value in summary.items()]
        create_table_artifact(rows, key=f"reviewdesk-{flow.name}", description="The run's summary.")
        return result

    tracked.__name__ = flow.name  # `reviewdesk schedule` derives the entry point from it
    return prefect.flow(name=f"reviewdesk-{flow.name}", persist_result=False)(tracked)


def _as_prefect_task(name: str, function: Callable[..., R], after: object) -> Callable[..., R]:
    """Nothing is cached, since the lake records what is done. `opaque` stops Prefect walking through large values."""
    task = prefect.task(name=name, task_run_name=name, cache_policy=NO_CACHE, persist_result=False)(function)
    return lambda *args, **kwargs: task(*map(opaque, args), **kwargs, wait_for=[after])


@contextmanager
def _tracking() -> Iterator[None]:
    """Within the block, tasks are Prefect tasks and reviewdesk's logs go to the flow run, from any thread."""
    logger, handler, flow_run = logging.getLogger("reviewdesk"), APILogHandler(), prefect.runtime.flow_run.id

    def add_flow_run(record: logging.LogRecord) -> bool:
        record.flow_run_id = flow_run
        return True

    handler.addFilter(add_flow_run)
    logger.setLevel(logger.level or logging.INFO)
    logger.addHandler(handler)
    token = tracker.set(_as_prefect_task)
    try:
        yield
    finally:
        tracker.reset(token)
        logger.removeHandler(handler)


def _drop_traceback(record: logging.LogRecord) -> bool:
    """A `ReviewdeskError` is for the user, and its message is complete."""
    if record.exc_info and isinstance(record.exc_info[1], ReviewdeskError):
        record.exc_info = None
    return True


for _name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_name).addFilter(_drop_traceback)
