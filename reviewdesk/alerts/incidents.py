"""Incidents: the rows of the `alerts` table."""

import hashlib
import math
from datetime import date
from typing import Any, TypedDict

from reviewdesk.alerts.consequences import origin_of
from reviewdesk.alerts.episodes import Episode
from reviewdesk.alerts.incident_day import IncidentDay
from reviewdesk.alerts.kinds import KINDS
from reviewdesk.alerts.observations import Cause, Measure, Observations
from reviewdesk.wording import photo_change, slice_value


class Incident(TypedDict):
    """docs/tables.md describes the columns."""

    alert_id: str
    kind: str
    device: str | None
    opened_on: date
    resolved_on: date | None
    severity: str
    message: str
    cause: str
    query: str
    accepted: bool
    headline: str
    why: str | None
    began_on: date
    slice: str | None
    slice_value: str | None
    photo_property: str | None
    photo_before: float | None
    photo_after: float | None
    follows: str | None


def find_incidents(observations: Observations) -> list[Incident]:
    """Every incident of every kind."""
    found = [
        (_incident(name, episode, observations), episode.facts)
        for name, kind in KINDS.items()
        for episode in kind.find(observations)
    ]
    for incident, facts in found:
        if origin := origin_of(incident, facts, found):
            incident["follows"] = origin.incident["alert_id"]
            incident["why"] = _joined(None if origin.says_why else incident["why"], origin.sentence)
        incident["cause"] = _joined(incident["headline"], incident["why"], incident["cause"])
        incident["message"] = f"{incident['cause']} To see more: {incident['query']}"
    return [incident for incident, _ in found]


def _incident(name: str, episode: Episode[Any], observations: Observations) -> Incident:
    """So far, `cause` is only the message's detail. One that was open when it was accepted resolves on that day."""
    kind, device, opened_on, resolved_on = KINDS[name], episode.device, episode.opened_on, episode.resolved_on
    accepted = (each for each in observations.acceptances if (each.kind, each.device) == (name, device))
    days = (date.fromisoformat(each.day) for each in accepted)
    accepted_on = min((day for day in days if opened_on <= day < (resolved_on or date.max)), default=None)
    headline, detail, query = kind.message(episode.facts)
    cause, why = Cause(str(opened_on)), None
    if kind.measure and observations.find_cause:
        cause = observations.find_cause(kind.measure, episode.facts)
        why = _why(kind.measure, episode.facts, cause) or None
    return Incident(
        alert_id=hashlib.sha256(f"{name} {opened_on} {episode.run} {device!r}".encode()).hexdigest()[:10],
        kind=name,
        device=device,
        opened_on=opened_on,
        resolved_on=accepted_on or resolved_on,
        severity=kind.severity,
        message="",
        cause=detail,
        query=query,
        accepted=accepted_on is not None,
        headline=headline,
        why=why,
        began_on=date.fromisoformat(cause.began_on),
        slice=cause.slice,
        slice_value=cause.value,
        photo_property=cause.property,
        photo_before=cause.before,
        photo_after=cause.after,
        follows=None,
    )


def _why(measure: Measure, first: IncidentDay, cause: Cause) -> str:
    sentences, photos = [], f"{first.whose if first.device else 'The'} photos"
    if cause.slice and cause.value is not None:
        cases, events = {
            "coverage": ("photos", "those accepted" if first.coverage_rose else "those sent to the desk"),
            "fallbacks": ("photos", "those that cannot be scored"),
        }.get(measure, ("accepted photos", "the known mistakes"))
        photos = "Those photos"
        sentences.append(
            f"Photos with {slice_value(cause.slice, cause.value)} account for it: they are {cause.share_of_cases:.0%} "
            f"of {first.whose} {cases} from {cause.began_on} on, and {cause.share_of_events:.0%} of {events}."
        )
    if cause.property and cause.before is not None and cause.after is not None:
        change, rose = photo_change(cause.property, cause.before, cause.after), cause.after > cause.before
        after, before = _distinct(cause.after, cause.before)
        sentences.append(
            f"{photos} {first.tense(f'have been {change} since', f'were {change} from')} {cause.began_on}: "
            f"average {cause.property} {after}, {'up' if rose else 'down'} from {before}."
        )
    return _joined(*sentences)


def _distinct(one: float, other: float) -> tuple[str, str]:
    """With the decimals that give their difference two digits. A log's measurements can be on any scale."""
    decimals = max(math.ceil(-math.log10(abs(one - other) or 1) + 1), 0)
    return f"{one:,.{decimals}f}", f"{other:,.{decimals}f}"


def _joined(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))
