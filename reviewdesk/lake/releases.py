"""Which release is active: the one that the latest record of the `activations` ledger names."""

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake.store import Lake
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.scoring.manifest import RESTORE
from reviewdesk.scoring.release import Release, load_release

LEDGER = "activations"


def active_release_id(project: Project) -> str | None:
    record = Lake(project.lake).latest(LEDGER)
    return record["release"] if record else None


def active_release(project: Project) -> Release | None:
    """The release that decides new cases, checked against its hashes and the project's classes."""
    if (name := active_release_id(project)) is None:
        return None
    if not (folder := project.releases / name).is_dir():
        raise ReviewdeskError(f"{folder}, the active release, is missing. {RESTORE}")
    release = load_release(folder)
    check_classes(project, release)
    return release


def check_classes(project: Project, release: Release) -> None:
    if list(release.policy.classes) != project.settings.classes:
        raise UsageError(
            f"Release {release.id} has the classes {', '.join(release.policy.classes)}, but {SETTINGS_FILE} has "
            f"{', '.join(project.settings.classes)}. Put `classes` back, in that order, or make a release for the new "
            "ones with `reviewdesk release adopt`."
        )
