"""Incidents: the rows of the `alerts` table."""

import hashlib
from collections.abc import Iterator
from datetime import date
from typing import TypedDict

from reviewdesk.alerts.kinds import KINDS
from reviewdesk.alerts.observations import Observations


class Incident(TypedDict):
    alert_id: str
    kind: str
    device: str | None
    opened_on: date
    resolved_on: date | None
    cause: str
    query: str
    accepted: bool
    severity: str
    message: str


def find_incidents(observations: Observations) -> Iterator[Incident]:
    """Every incident of every kind. One that was open when it was accepted resolves on that day."""
    for name, kind in KINDS.items():
        for episode in kind.find(observations):
            device, opened_on, resolved_on = episode.device, episode.opened_on, episode.resolved_on
            accepted = (each for each in observations.acceptances if (each.kind, each.device) == (name, device))
            days = (date.fromisoformat(each.day) for each in accepted)
            accepted_on = min((day for day in days if opened_on <= day < (resolved_on or date.max)), default=None)
            cause, query = kind.message(episode.facts)
            yield Incident(
                alert_id=hashlib.sha256(f"{name} {opened_on} {episode.run} {device!r}".encode()).hexdigest()[:10],
                kind=name,
                device=device,
                opened_on=opened_on,
                resolved_on=accepted_on or resolved_on,
                cause=cause,
                query=query,
                accepted=accepted_on is not None,
                severity=kind.severity,
                message=f"{cause} To see more: {query}",
            )
