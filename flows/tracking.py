"""What every flow shows Prefect: its steps as tasks, and its summary as an artifact."""

import json
from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from reviewdesk.flows.night import T


def as_task(name: str, work: Callable[[], T], retry: bool = False) -> T:
    """The lake records what is done, so Prefect caches nothing. Only a fault of the disk or network may pass."""
    return task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2 if retry else 0,
        retry_delay_seconds=10,
        retry_condition_fn=lambda _task, _run, state: isinstance(state.data, OSError),
    )(work)()


def record_summary(key: str, summary: dict[str, Any]) -> None:
    rows = [{"figure": name, "value": json.dumps(value, default=str)} for name, value in summary.items()]
    create_table_artifact(rows, key=key, description="The run's summary.")
