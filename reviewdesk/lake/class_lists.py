"""The class lists of the stored logits. A class can be added at the end of `classes`, and none can change its place."""

from contextlib import suppress

from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.lake.batches import Batch, read_batches, read_retracted
from reviewdesk.lake.releases import ACTIVATIONS
from reviewdesk.lake.store import Lake
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.scoring.manifest import read_manifest


def stored_class_lists(project: Project, batches: list[Batch] | None = None) -> set[tuple[str, ...]]:
    """The classes of each batch that has logits and is not retracted."""
    lake = Lake(project.lake)
    batches = read_batches(lake) if batches is None else batches
    retracted = read_retracted(lake, batches)
    cases = [batch for batch in batches if batch.has_cases and batch.batch not in retracted]
    lists = {tuple(batch.classes) for batch in cases if batch.classes}
    # Format version 1 recorded none, but stored a batch only while the active release had the project's classes.
    if last := max((batch.stored_at for batch in cases if batch.format_version == 1), default=None):
        for activation in [record for record in lake.records(ACTIVATIONS) if record["at"] <= last][-1:]:
            with suppress(ReviewdeskError):
                lists.add(tuple(read_manifest(project.releases / activation["release"])[1].classes))
    return lists


def check_order(classes: list[str], stored: set[tuple[str, ...]]) -> None:
    """Refuse classes under which `cases.logits` would be in two orders."""
    places = {name: place for place, name in enumerate(classes)}
    for earlier in sorted(stored):
        if moved := [name for place, name in enumerate(earlier) if places.get(name, place) != place]:
            raise Refused(
                f"`classes` in {SETTINGS_FILE} has moved {moved[0]}, and the stored logits are in the order "
                f"{', '.join(earlier)}. Put `classes` back, and add any new class at the end. A log in another order "
                "can name its columns logit_<class>. If the stored order was a mistake, retract those batches first."
            )
