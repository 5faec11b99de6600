"""The occlusion audit as a Prefect flow: the entry point of its deployment in `prefect.yaml`."""

from typing import Any

from prefect import flow

from reviewdesk.explain.protocol import Protocol
from reviewdesk.flows.explain_steps import explain_steps
from reviewdesk.flows.tracking import as_task, record_summary
from reviewdesk.project import Project


@flow(name="reviewdesk-explain", persist_result=False)
def explain(project: str = ".", release: str | None = None, protocol: Protocol | None = None) -> dict[str, Any]:
    """Test whether a release's model looks at the defect. The run completes whatever the verdict is."""
    result = explain_steps(Project(project), release, protocol or Protocol(), as_task)
    record_summary("reviewdesk-explain", result)
    return result
