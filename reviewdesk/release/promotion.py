"""Verify, promote and roll back releases. Each change is one appended ledger record, and so is atomic."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from datetime import date

from reviewdesk.capacity.decider import decider_of
from reviewdesk.capacity.recent_traffic import image_batches
from reviewdesk.errors import Refused, ReviewdeskError, UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.releases import ACTIVATIONS, active_release_id, check_classes
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.release.production_check import check_recent_days, over_target_message
from reviewdesk.release.registry import ReleaseSummary, activate, describe, find_release
from reviewdesk.scoring.release import Release

log = logging.getLogger(__name__)


class Activation(ReleaseSummary):
    replaced: str | None


def verify(project: Project, name: str) -> Release:
    """The release, if its hashes match, its classes are the project's, and a new process repeats its fixed batch."""
    try:
        release = find_release(project, name)
    except UsageError:
        raise
    except ReviewdeskError as error:
        raise Refused(str(error)) from None
    try:
        check_classes(project, release)
    except UsageError as error:
        raise Refused(str(error)) from None
    command = [sys.executable, "-P", "-m", "reviewdesk.scoring.verify", str(release.folder)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise Refused(done.stdout.strip() or f"Release {name} does not load in a new process ({cause}).")
    return release


def promote(project: Project, name: str) -> Activation:
    release = verify(project, name)
    if active_release_id(project) != name:
        _refuse_against_production(project, release)
    with project.lock():
        if (replaced := active_release_id(project)) != name:
            activate(project, release, "promote")
    return _report_activation(project, release, replaced)


def _refuse_against_production(project: Project, release: Release) -> None:
    """A release from production is checked only on the days since its sample began."""
    sample = (release.manifest.evidence or {}).get("production")
    since = date.fromisoformat(sample["first_day"]) if sample else date.min
    if (check := check_recent_days(project, decider_of(project, release), since)) and check["over_target"]:
        reason = over_target_message(check, release.manifest.limits["max_risk"], from_production=bool(sample))
        raise Refused(f"Release {release.id} was not promoted. {reason}")


def rollback(project: Project) -> Activation:
    """Undo the latest promotion or adoption that has not been undone, even if the active release is damaged."""
    with project.lock():
        stack: list[str] = []
        for record in Lake(project.lake).records(ACTIVATIONS):
            stack = stack[:-1] if record["action"] == "rollback" else [*stack, record["release"]]
        if len(stack) < 2:
            state = f"Release {stack[0]} has none before it" if stack else "No release is active"
            raise Refused(f"{state}, so there is nothing to roll back to. `reviewdesk release promote ID` takes any.")
        try:
            release = verify(project, stack[-2])
        except Refused as refusal:
            raise Refused(f"{refusal}\n{stack[-1]} stays active. `reviewdesk release promote ID` takes any.") from None
        activate(project, release, "rollback")
    return _report_activation(project, release, stack[-1])


def _report_activation(project: Project, release: Release, replaced: str | None) -> Activation:
    for warning in _warnings(project, release):
        log.warning(warning)
    return {**describe(release, active=True), "replaced": replaced}


def _warnings(project: Project, release: Release) -> Iterator[str]:
    manifest = release.manifest
    recorded = manifest.limits | {"always_review": manifest.always_review}
    for key, value in project.settings.policy.model_dump().items():
        if recorded[key] != value:
            yield f"This release keeps its own {key} = {recorded[key]}, although {SETTINGS_FILE} now has {value}."
    if not release.has_model and image_batches(project):
        yield "This release has no model, so files in inbox/receipts are refused while it is active."
