"""The ledgers of releases. The latest record of `activations` names the active release."""

import json
from datetime import UTC, datetime

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.scoring.manifest import MODEL_FILE, RESTORE, Manifest
from reviewdesk.scoring.release import Release, load_release

ACTIVATIONS, BUILDS, TEST_LOOKS, PRODUCTION_LOOKS = "activations", "builds", "test_looks", "production_looks"


def event(action: str, release: Release | None) -> Record:
    """A record for `activations` or `builds`. It has every field of the `releases` table, which reads no release."""
    record: Record = {"action": action, "at": datetime.now(UTC).isoformat(), "release": release and release.id}
    if release is None:
        return record
    manifest = release.manifest
    test = (manifest.evidence or {}).get("test") or {}
    return record | {
        **{key: getattr(manifest, key) for key in ("certified", "threshold", "temperature", "model_revision")},
        "device_thresholds": json.dumps(manifest.device_thresholds) if manifest.device_thresholds else None,
        "has_model": release.has_model,
        "model": model_key(manifest),
        "new_model": new_model(manifest),
        "always_review": ", ".join(manifest.always_review) or None,
        **manifest.limits,
        **{f"test_{key}": test.get(key) for key in ("coverage", "risk", "risk_low", "risk_high", "looks")},
    }


def model_key(manifest: Manifest) -> str:
    """What tells one model from another: its file's hash, else its revision. It is empty for unnamed scores."""
    return new_model(manifest) or manifest.files.get(MODEL_FILE) or manifest.model_revision or ""


def new_model(manifest: Manifest) -> str | None:
    """The key of a model that its build knew to be another than production's."""
    return (manifest.evidence or {}).get("new_model")


def active_release_id(project: Project) -> str | None:
    record = Lake(project.lake).latest(ACTIVATIONS)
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
    """A release stays usable when classes are added after its own."""
    if list(release.policy.classes) != project.settings.classes[: len(release.policy.classes)]:
        raise UsageError(
            f"Release {release.id} has the classes {', '.join(release.policy.classes)}, but {SETTINGS_FILE} has "
            f"{', '.join(project.settings.classes)}. Put `classes` back, in that order, with any new class at the end. "
            "For renamed classes, make a new release with `reviewdesk release adopt`."
        )
