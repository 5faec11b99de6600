"""The night as a Prefect flow: the entry point of the deployment in `prefect.yaml`."""

from typing import Any

from prefect import flow, get_run_logger

from reviewdesk.flows.night import night
from reviewdesk.flows.tracking import as_task, record_summary
from reviewdesk.project import Project


@flow(name="reviewdesk-nightly", persist_result=False)
def nightly(project: str = ".", as_of: str | None = None, rebuild: bool = False) -> dict[str, Any]:
    """Score and store the inbox's new files, then build, check and publish the warehouse."""
    summary = night(Project(project), as_of, rebuild, as_task)
    for refusal in summary["refused"]:
        get_run_logger().warning("%s", refusal["message"])
    record_summary("reviewdesk-nightly", summary)
    return summary
