"""The night as a Prefect flow: the entry point of the deployment in `prefect.yaml`."""

import json
from collections.abc import Callable
from typing import Any

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from reviewdesk.flows.night import T, night
from reviewdesk.project import Project


@flow(name="reviewdesk-nightly", persist_result=False)
def nightly(project: str = ".", as_of: str | None = None, rebuild: bool = False) -> dict[str, Any]:
    """Score and store the inbox's new files, then build, check and publish the warehouse."""
    summary = night(Project(project), as_of, rebuild, _as_task)
    rows = [{"figure": name, "value": json.dumps(value, default=str)} for name, value in summary.items()]
    create_table_artifact(rows, key="reviewdesk-nightly", description="The run's summary.")
    return summary


def _as_task(name: str, work: Callable[[], T], retry: bool = False) -> T:
    """The lake records what is done, so Prefect caches nothing. Only a fault of the disk or network may pass."""
    return task(
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2 if retry else 0,
        retry_delay_seconds=10,
        retry_condition_fn=lambda _task, _run, state: isinstance(state.data, OSError),
    )(work)()
