"""Changed settings that have not taken full effect: those that a release copies, and a slice that was listed late."""

import shlex
from datetime import datetime, timedelta
from typing import TypedDict

from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches, read_retracted, read_without
from reviewdesk.lake.holds import DEVICE, holds_in_force
from reviewdesk.lake.releases import active_release_id
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import MODEL_FILE, read_manifest
from reviewdesk.wording import counted, listed

RECENT_DAYS = 28  # after these, a slice that was listed late is in all the tables' recent figures


class WaitingSetting(TypedDict):
    setting: str
    message: str


def waiting_settings(project: Project) -> list[WaitingSetting]:
    return _waiting_for_a_release(project) + _waiting_for_old_files(project)


def _waiting_for_old_files(project: Project) -> list[WaitingSetting]:
    """The slices that recent batches were read without."""
    if not project.settings.slices or not (batches := read_batches(lake := Lake(project.lake))):
        return []
    retracted, waiting = read_retracted(lake, batches), []
    recent = (datetime.fromisoformat(batches[-1].stored_at) - timedelta(days=RECENT_DAYS)).isoformat()
    for name in project.settings.slices:
        lacking = [batch for batch in read_without(name, batches, retracted) if batch.slices is not None]
        if lacking and lacking[-1].stored_at >= recent:
            message = (
                f"The slice {name} is empty for the cases of {counted(len({batch.file for batch in lacking}), 'file')} "
                f"read before it was listed, such as {lacking[-1].file}. To fill it in, have the files in the inbox "
                "with that column, and run `reviewdesk run --reread`. No decision changes."
            )
            waiting.append(WaitingSetting(setting="slices", message=message))
    return waiting


def _waiting_for_a_release(project: Project) -> list[WaitingSetting]:
    """The settings that differ from the active release's copy of them."""
    if (release := active_release_id(project)) is None:
        return []
    try:
        _, manifest = read_manifest(project.releases / release)
    except ReviewdeskError:  # the run that needs the release reports it
        return []
    settings, effects = project.settings, {}
    wanted, frozen = (set(map(settings.device_of, each.always_review)) for each in (settings.policy, manifest))
    held = {hold.value for hold in holds_in_force(project) if hold.slice == DEVICE}
    changes = []
    if added := sorted(wanted - frozen):
        changes.append(f"The active release does not always refer {listed(added, 5)}.")
    if unheld := [device for device in added if device not in held]:
        changes.append(f"To do so from the next run: `reviewdesk hold add --device {shlex.quote(unheld[0])}`.")
    if removed := sorted(frozen - wanted):
        changes.append(f"The active release still refers every case of {listed(removed, 5)}.")
    if changes:
        effects["policy.always_review"] = " ".join(changes)
    # An adopted threshold was not chosen by the limits, and a release without a model preprocesses no image.
    for name, value in manifest.limits.items() if manifest.evidence else ():
        if value != getattr(settings.policy, name):
            effects[f"policy.{name}"] = f"The active release's threshold was chosen for {value:g}."
    for name, value in manifest.preprocessing.items() if MODEL_FILE in manifest.files else ():
        if value != getattr(settings.model, name):
            effects[f"model.{name}"] = f"The active release still prepares images with {value}."
    if manifest.classes != settings.classes:
        effects["classes"] = f"The active release has {listed(manifest.classes, 10)}."
    return [
        {"setting": name, "message": f"The change to {name} is waiting for the next release. {effect}"}
        for name, effect in effects.items()
    ]
