"""The occlusion test of `reviewdesk explain`."""

from typing import Any

from reviewdesk.explain.experiment import OcclusionAudit
from reviewdesk.explain.protocol import Protocol
from reviewdesk.flows.runtime.launch import Flow
from reviewdesk.flows.runtime.tasks import task
from reviewdesk.project import Project


def _explain(project: str = ".", release: str | None = None, protocol: Protocol | None = None) -> dict[str, Any]:
    """Test whether a release's model looks at the defect. The run completes whatever the verdict is."""
    audit = task("plan", OcclusionAudit)(Project(project), release, protocol or Protocol())
    task("sample cases", OcclusionAudit.draw, retry=True)(audit)
    task("test regions", OcclusionAudit.test_regions)(audit)
    task("make maps", OcclusionAudit.make_maps)(audit)
    return task("report and store", OcclusionAudit.store, retry=True)(audit)


run_explain = Flow("explain", _explain, dict)
__getattr__ = run_explain.entry_point
