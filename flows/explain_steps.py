"""The occlusion audit's steps, in order. `explain` runs each as a Prefect task, and `launch` as a plain call."""

from typing import Any

from reviewdesk.explain.experiment import OcclusionAudit
from reviewdesk.explain.protocol import Protocol
from reviewdesk.flows.step import Step
from reviewdesk.project import Project


def explain_steps(project: Project, release: str | None, protocol: Protocol, step: Step) -> dict[str, Any]:
    audit = step("plan", lambda: OcclusionAudit(project, release, protocol))
    step("sample cases", audit.draw, retry=True)
    step("test regions", audit.test_regions)
    step("make maps", audit.make_maps)
    return step("report and store", audit.store, retry=True)
