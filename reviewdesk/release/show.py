"""`release show`: one release's policy, evidence and history."""

from typing import Any, cast

from reviewdesk.lake import Lake
from reviewdesk.lake.explanations import latest_verdict
from reviewdesk.lake.releases import ACTIVATIONS, active_release_id
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.release.registry import ReleaseSummary, describe, find_release
from reviewdesk.release.release_page import report_path, write_report
from reviewdesk.release.results import BuildResult, HeldOut


class ReleaseDetails(ReleaseSummary):
    """A built release also has its `Evidence` merged in."""

    classes: list[str]
    limits: dict[str, Any]
    history: list[dict[str, str]]
    explanation: Record | None
    test: HeldOut | None
    report: str | None


def show_release(project: Project, name: str) -> ReleaseDetails:
    """Describe a release, and write its report again if that is missing."""
    release = find_release(project, name)
    manifest, activations = release.manifest, Lake(project.lake).records(ACTIVATIONS)
    found: ReleaseDetails = {
        **describe(release, active=name == active_release_id(project)),
        "classes": manifest.classes,
        "limits": manifest.limits,
        "history": [
            {key: record[key] for key in ("action", "at")} for record in activations if record["release"] == name
        ],
        "explanation": latest_verdict(Lake(project.lake), name),
        "test": None,
        "report": None,
    }
    if manifest.evidence:
        path = report_path(project, f"release-{name}")
        found = cast(ReleaseDetails, {**found, **manifest.evidence, "report": str(path)})
        if not path.exists():
            write_report(project, cast(BuildResult, {**found, "conflict": None}))
    return found
