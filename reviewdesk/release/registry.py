"""A project's releases, and the record of which was active when."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake.releases import LEDGER, active_release_id, check_classes
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project
from reviewdesk.scoring.release import Release, load_release


def activate(project: Project, release: Release, action: str) -> None:
    """Have `release` decide new cases from the next run on. Hold the project's lock."""
    check_classes(project, release)
    Lake(project.lake).append(LEDGER, {"release": release.id, "action": action, "at": datetime.now(UTC).isoformat()})


def describe(release: Release, active: bool) -> dict[str, Any]:
    keys = ("created_at", "certified", "threshold", "temperature", "selection_score", "always_review", "model_revision")
    return {
        "release": release.id,
        "active": active,
        **{key: getattr(release.manifest, key) for key in keys},
        "has_model": release.has_model,
        "decoding": release.manifest.decoding,
        "folder": str(release.folder),
    }


def list_releases(project: Project) -> list[dict[str, Any]]:
    """Every release, oldest first. One that cannot be loaded comes last, with a `fault` in place of its details."""
    active = active_release_id(project)
    names = {folder.name for folder in project.releases.glob("[!.]*") if folder.is_dir()} | {active}
    rows = [_row(project.releases / name, name == active) for name in names if name]
    return sorted(rows, key=lambda row: ("fault" in row, row.get("created_at", ""), row["release"]))


def _row(folder: Path, active: bool) -> dict[str, Any]:
    try:
        return describe(load_release(folder), active)
    except ReviewdeskError as error:
        return {"release": folder.name, "active": active, "fault": str(error)}
