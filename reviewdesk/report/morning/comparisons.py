"""Choose photos from before an incident began and from after, to be seen side by side."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from reviewdesk.database import Database, identifier, literal, parquet, query_file, records
from reviewdesk.lake.holds import DEVICE, has_value
from reviewdesk.lake.store import Record
from reviewdesk.warehouse.versions import Version
from reviewdesk.wording import photo_change, slice_value

MAX_COMPARISONS = 2
PHOTOS = 2  # on each side
DAYS = 3  # that each side is drawn from

DayFiles = dict[date, list[Path]]


@dataclass(frozen=True)
class PhotoComparison:
    alert_id: str
    began_on: date
    subject: str  # whose photos they are
    picked_from: str  # which of them `after` was drawn from
    before: list[Record]  # case_id and image
    after: list[Record]

    def having(self, photos: dict[str, str]) -> "PhotoComparison":
        """Without the cases whose photo cannot be shown."""
        before, after = ([case for case in side if case["case_id"] in photos] for side in (self.before, self.after))
        return replace(self, before=before, after=after)


def compare(db: Database, root: Path, incidents: list[Record], last: date) -> list[PhotoComparison]:
    """For the first incidents in which coverage moved, or a property of the photos did. One for each device."""
    chosen: dict[str | None, Record] = {}
    for incident in incidents:
        if incident["photo_property"] or incident["kind"] == "coverage_drift":
            chosen.setdefault(incident["device"], incident)
    files = _case_files(root) if chosen else {}
    return [_comparison(db, files, incident, last) for incident in list(chosen.values())[:MAX_COMPARISONS]]


def _comparison(db: Database, files: DayFiles, incident: Record, last: date) -> PhotoComparison:
    """`after` is drawn from the cases that the incident's cause names, since the others may look as they always did."""
    began, device, name, value = (incident[key] for key in ("began_on", "device", "slice", "slice_value"))
    if name == DEVICE:
        device, name = value, None
    of_device = f"device = {literal(device)}" if device else "true"
    changed, picked_from = of_device, device or "all devices"
    if name:
        changed += f" and {has_value(name, value)}"
        picked_from = slice_value(name, value)
    elif moved := incident["photo_property"]:
        before, after = incident["photo_before"], incident["photo_after"]
        changed += f" and {identifier(moved)} {'>=' if after > before else '<='} {(before + after) / 2}"
        picked_from = f"the {photo_change(moved, before, after)} ones"
    earlier = _photos(db, files, [day for day in files if day < began][-DAYS:], of_device)
    later = _photos(db, files, [day for day in files if began <= day <= last][-DAYS:], changed) if earlier else []
    return PhotoComparison(incident["alert_id"], began, device or "all devices", picked_from, earlier, later)


def _photos(db: Database, files: DayFiles, days: list[date], condition: str) -> list[Record]:
    if not days:
        return []
    cases = parquet(file for day in days for file in files[day])
    return records(db, query_file("example_photos", cases=cases, condition=condition, most=PHOTOS))


def _case_files(root: Path) -> DayFiles:
    """They are read directly, since the view `cases` would open the file of every day."""
    manifest = version.manifest() if (version := Version.published(root)) else None
    by_day = sorted(manifest.case_files.items()) if manifest else []
    return {date.fromisoformat(day): [root / name for name in names] for day, names in by_day}
