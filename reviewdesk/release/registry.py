"""A project's releases, and the record of which was active when."""

from typing import Any

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake.releases import ACTIVATIONS, active_release_id, check_classes, event
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import RESTORE, Manifest
from reviewdesk.scoring.release import Release, load_release
from reviewdesk.warehouse.release_events import publish_releases


def declared(project: Project, **policy: Any) -> Manifest:
    """A manifest with the project's classes, `[model]` and `[policy]`."""
    settings = project.settings
    return Manifest(
        classes=settings.classes,
        always_review=settings.policy.always_review,
        preprocessing=settings.model.model_dump(),
        limits=settings.policy.model_dump(exclude={"always_review"}),
        **policy,
    )


def activate(project: Project, release: Release, action: str) -> None:
    """Have `release` decide new cases from the next run on. Hold the project's lock."""
    check_classes(project, release)
    project.store_releases()
    Lake(project.lake).append(ACTIVATIONS, event(action, release))
    publish_releases(project)


def find_release(project: Project, name: str) -> Release:
    """The release with this id, if every file is as it was written."""
    if name not in _names(project):
        raise UsageError(f'There is no release "{name}". `reviewdesk release list` gives their ids.')
    if not (folder := project.releases / name).is_dir():
        raise ReviewdeskError(f"{folder} is missing. {RESTORE}")
    if (release := load_release(folder)).id != name:
        raise ReviewdeskError(f"{folder} holds release {release.id}. Give the folder that name again.")
    return release


def describe(release: Release, active: bool) -> dict[str, Any]:
    keys = ("created_at", "certified", "threshold", "temperature", "selection_score", "always_review", "model_revision")
    return {
        "release": release.id,
        "active": active,
        **{key: getattr(release.manifest, key) for key in keys},
        "has_model": release.has_model,
        "decoding": release.manifest.decoding,
        "precision": release.manifest.precision,
        "folder": str(release.folder),
    }


def list_releases(project: Project) -> list[dict[str, Any]]:
    """Every release, oldest first. One that cannot be loaded comes last, with a `fault` in place of its details."""
    active = active_release_id(project)
    rows = [_row(project, name, name == active) for name in _names(project)]
    return sorted(rows, key=lambda row: ("fault" in row, row.get("created_at", ""), row["release"]))


def _names(project: Project) -> set[str]:
    activated = {record["release"] for record in Lake(project.lake).records(ACTIVATIONS)}
    return activated | {folder.name for folder in project.releases.glob("[!.]*") if folder.is_dir()}


def _row(project: Project, name: str, active: bool) -> dict[str, Any]:
    try:
        return describe(find_release(project, name), active)
    except ReviewdeskError as error:
        return {"release": name, "active": active, "fault": str(error)}
