"""The occlusion test of `reviewdesk explain`."""

from dataclasses import asdict

from reviewdesk.explain import experiment
from reviewdesk.explain.findings import Explanation
from reviewdesk.explain.protocol import Protocol
from reviewdesk.flows.runtime.launch import Flow
from reviewdesk.flows.runtime.tasks import task
from reviewdesk.project import Project


def _explain(project: str = ".", release: str | None = None, protocol: Protocol | None = None) -> Explanation:
    """Test whether a release's model looks at the defect. The run completes whatever the verdict is."""
    plan = task("plan", experiment.plan)(Project(project), release, protocol or Protocol())
    sample = task("sample cases", experiment.draw_sample, retry=True)(plan)
    regions = task("test regions", experiment.test_regions)(plan, sample)
    maps = task("make maps", experiment.make_maps)(plan, sample)
    return task("report and store", experiment.store, retry=True)(plan, sample, regions, maps)


run_explain = Flow("explain", _explain, asdict)
__getattr__ = run_explain.entry_point
