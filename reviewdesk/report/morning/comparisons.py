"""Choose photos from before an incident began and from after, to be seen side by side."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from reviewdesk.database import Database, identifier, literal, query_file, records
from reviewdesk.lake.store import Record
from reviewdesk.wording import slice_value

MAX_COMPARISONS = 2
PHOTOS = 2  # on each side
SPAN = timedelta(days=2)  # each side is drawn from three days, so that few cases are read


@dataclass(frozen=True)
class Comparison:
    alert_id: str
    began_on: date
    subject: str  # whose photos they are
    picked_from: str  # which of them `after` was drawn from
    before: list[Record]  # case_id and image
    after: list[Record]

    def having(self, photos: dict[str, str]) -> "Comparison":
        """Without the cases whose photo cannot be shown."""
        before, after = ([case for case in side if case["case_id"] in photos] for side in (self.before, self.after))
        return replace(self, before=before, after=after)


def compare(db: Database, incidents: list[Record], last: date) -> list[Comparison]:
    """For the first incidents in which coverage moved, or a property of the photos did. One for each device."""
    chosen: dict[str | None, Record] = {}
    for incident in incidents:
        if incident["photo_property"] or incident["kind"] == "coverage_drift":
            chosen.setdefault(incident["device"], incident)
    return [_comparison(db, incident, last) for incident in list(chosen.values())[:MAX_COMPARISONS]]


def _comparison(db: Database, incident: Record, last: date) -> Comparison:
    """`after` is drawn from the cases that the incident's cause names, since the others may look as they always did."""
    began, device, name, value = (incident[key] for key in ("began_on", "device", "slice", "slice_value"))
    if name == "device":
        device, name = value, None
    of_device = f"device = {literal(device)}" if device else "true"
    changed, picked_from = of_device, device or "all devices"
    if name:
        changed += f" and coalesce({identifier(name)}::varchar, '(none)') = {literal(value)}"
        picked_from = slice_value(name, value)
    elif moved := incident["photo_property"]:
        before, after = incident["photo_before"], incident["photo_after"]
        changed += f" and {identifier(moved)} {'>=' if after > before else '<='} {(before + after) / 2}"
        picked_from = f"those with {'higher' if after > before else 'lower'} {moved}"
    day_before = began - timedelta(days=1)
    earlier = _photos(db, of_device, day_before - SPAN, day_before)
    later = _photos(db, changed, max(began, last - SPAN), last) if earlier else []
    return Comparison(incident["alert_id"], began, device or "all devices", picked_from, earlier, later)


def _photos(db: Database, condition: str, first: date, last: date) -> list[Record]:
    return records(db, query_file("example_photos", condition=condition, first=first, last=last, most=PHOTOS))
