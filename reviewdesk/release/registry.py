"""A project's releases, and the record of which was active when."""

from typing import Any, TypedDict, cast

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake.class_lists import check_order, stored_class_lists
from reviewdesk.lake.releases import ACTIVATIONS, active_release_id, check_classes, event
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import RESTORE, Manifest, Proof
from reviewdesk.scoring.release import Release, load_release
from reviewdesk.warehouse.refresh import refresh_warehouse


class ReleaseSummary(TypedDict):
    release: str
    active: bool
    created_at: str
    certified: bool
    threshold: float
    min_log_odds: float | None
    device_thresholds: dict[str, float]
    temperature: float
    selection_score: bool
    always_review: list[str]
    model_revision: str | None
    has_model: bool
    preprocessing_proof: Proof | None
    decoding: str
    precision: str
    versions: dict[str, str]
    folder: str


class DamagedRelease(TypedDict):
    release: str
    active: bool
    fault: str


def new_manifest(project: Project, **policy: Any) -> Manifest:
    """A manifest with the project's classes, `[model]` and `[policy]`."""
    settings = project.settings
    check_order(settings.classes, stored_class_lists(project))
    return Manifest(
        classes=settings.classes,
        always_review=settings.policy.always_review,
        preprocessing=settings.model.model_dump(),
        limits=settings.policy.model_dump(exclude={"always_review"}),
        **policy,
    )


def activate(project: Project, release: Release, action: str) -> None:
    """Make `release` decide new cases from the next run on. The caller holds the project's lock."""
    check_classes(project, release)
    project.store_releases()
    Lake(project.lake).append(ACTIVATIONS, event(action, release))
    refresh_warehouse(project, "releases")


def find_release(project: Project, name: str) -> Release:
    """The release with this id, after checking the hash of every file."""
    if name not in _names(project):
        raise UsageError(f'There is no release "{name}". `reviewdesk release list` gives their ids.')
    if not (folder := project.releases / name).is_dir():
        raise ReviewdeskError(f"{folder} is missing. {RESTORE}")
    if (release := load_release(folder)).id != name:
        raise ReviewdeskError(f"{folder} holds release {release.id}. Give the folder that name again.")
    return release


def usable_release(project: Project, name: str) -> Release:
    """The release with this id, if it also has the project's classes."""
    check_classes(project, release := find_release(project, name))
    return release


def describe(release: Release, active: bool) -> ReleaseSummary:
    own = {"release": release.id, "active": active, "has_model": release.has_model, "folder": str(release.folder)}
    fields = vars(release.manifest) | own
    return cast(ReleaseSummary, {key: fields[key] for key in ReleaseSummary.__annotations__})


def list_releases(project: Project) -> tuple[list[ReleaseSummary], list[DamagedRelease]]:
    """The releases that load, oldest first, and those that do not."""
    active, whole, damaged = active_release_id(project), [], []
    for name in sorted(_names(project)):
        try:
            whole.append(describe(find_release(project, name), name == active))
        except ReviewdeskError as error:
            damaged.append(DamagedRelease(release=name, active=name == active, fault=str(error)))
    return sorted(whole, key=lambda row: row["created_at"]), damaged


def _names(project: Project) -> set[str]:
    activated = {record["release"] for record in Lake(project.lake).records(ACTIVATIONS)}
    return activated | {folder.name for folder in project.releases.glob("[!.]*") if folder.is_dir()}
