"""All that is known of one release."""

from typing import Any

from reviewdesk.lake import Lake
from reviewdesk.lake.explanations import latest_verdict
from reviewdesk.lake.releases import ACTIVATIONS, active_release_id
from reviewdesk.project import Project
from reviewdesk.release.registry import describe, find_release
from reviewdesk.release.release_page import report_path, write_report


def show_release(project: Project, name: str) -> dict[str, Any]:
    """Its policy, its evidence if it was built, and when it was made active. A lost report is written again."""
    release = find_release(project, name)
    manifest, activations = release.manifest, Lake(project.lake).records(ACTIVATIONS)
    found: dict[str, Any] = {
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
        found |= manifest.evidence | {"report": report_path(project, f"release-{name}")}
        if not found["report"].exists():
            write_report(project, f"release-{name}", found | {"conflict": None})
    return found
