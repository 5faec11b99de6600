"""What needs no baseline: a desk that falls behind, and input that is turned away."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from reviewdesk.alerts.daily_counts import latched, spells
from reviewdesk.alerts.incidents import Incident
from reviewdesk.alerts.monitors import rows
from reviewdesk.database import literal
from reviewdesk.settings.schema import Desk
from reviewdesk.stats.arrays import Floats

LEAST_OVERDUE = 10
BAD_SHARE, LEAST_BAD = 0.01, 5  # of a batch's rows


def judge_desk(
    days: list[date], last_ended: date, strain: dict[str, Floats], desk: Desk
) -> tuple[list[Incident], list[pa.Table]]:
    """`strain` has the columns of `desk_strain`, by day, with NaN for NULL. The desk must catch up well to resolve.

    If the queue stops, what it left is an incident until those cases expire.
    """
    backlog, room, overflow, overdue = (strain[name] for name in ("backlog", "room", "overflow", "overdue"))
    tolerated = np.maximum(strain["usual_arrivals"] / 2, LEAST_OVERDUE)
    planned = latched((overflow > 1e-6) | (backlog >= room + 1), ~(backlog > room / 2))
    observed = latched(overdue > tolerated, ~(overdue > tolerated / 2))

    behind, max_wait, incidents = planned | observed, desk.max_wait_hours, []
    for start, end in spells(behind):
        day = days[start]
        if overflow[start] > 1e-6:
            cause = f"{np.ceil(overflow[start] - 1e-6):,.0f} cases overflowed `max_backlog` on {day}."
        elif planned[start]:
            cause = (
                f"The planned backlog reached {backlog[start]:,.0f} cases on {day}: some wait over {max_wait:g} hours."
            )
        else:
            cause = f"At least {overdue[start]:,.0f} cases had waited over {max_wait:g} hours by the end of {day}."
        week = slice(max(start - 6, 0), start + 1)
        cause += f" In the week to then, {strain['arrivals'][week].sum():,.0f} reached the desk"
        if not np.isnan(capacity := strain["capacity"][week].sum()):
            cause += f", and the roster could serve {capacity:,.0f}"
        query = f"select * from hourly_queue where day between date '{day}' - 6 and '{day}'"
        expired_on = days[-1 if end is None else end - 1] + timedelta(days=desk.expire_days)
        ends_on = expired_on if end is None else min(expired_on, days[end])
        incidents.append(Incident("backlog", None, day, ends_on if ends_on <= last_ended else None, f"{cause}.", query))

    def monitor(name: str, value: Floats, high: Floats, alert: Any) -> pa.Table:
        known, cases = ~np.isnan(value)[:, None], strain["arrivals"][:, None]
        return rows(name, days, [None], known, cases, alert[:, None], known, value=value[:, None], high=high[:, None])

    return incidents, [monitor("backlog", backlog, room + 1, planned), monitor("overdue", overdue, tolerated, observed)]


def judge_intake(intake: list[dict[str, Any]], accepted_on: list[date]) -> Iterator[Incident]:
    """`intake` has the rows of `intake_days`, by day. Bad rows stay an incident until a night's batches are clean.

    Accepting one makes twice its share of bad rows the limit, and overlooks its files for as long as they are refused.
    """
    limit, incident = BAD_SHARE, None
    bad: list[dict[str, Any]] = []
    refused: list[dict[str, Any]] = []
    overlooked: set[str] = set()
    for day, group in groupby(intake, lambda row: row["day"]):
        files = list(group)
        if incident and any(incident.opened_on <= accepted < day for accepted in accepted_on):
            overlooked |= {file["file"] for file in refused}
            limit, incident, bad = 2 * _bad_share(bad[0]) if bad else limit, None, []
        if batches := [file for file in files if file["batch"]]:
            bad = [batch for batch in batches if batch["quarantined"] >= LEAST_BAD and _bad_share(batch) > limit]
            bad.sort(key=_bad_share, reverse=True)
        overlooked &= {file["file"] for file in files if file["refusal"]}
        refused = [file for file in files if file["refusal"] and file["file"] not in overlooked]
        if incident and not (bad or refused):
            incident.resolved_on, incident = day, None
        elif not incident and (bad or refused):
            yield (incident := Incident("quarantine", None, day, None, *_turned_away(bad, refused)))


def _bad_share(batch: dict[str, Any]) -> float:
    return batch["quarantined"] / batch["rows_read"]


def _turned_away(bad: list[dict[str, Any]], refused: list[dict[str, Any]]) -> tuple[str, str]:
    others = len(bad) + len(refused) - 1
    more = f" Other files refused or with many bad rows: {others}." if others else ""
    if refused:
        return " ".join(refused[0]["refusal"].split()) + more, "select * from batches where status = 'refused'"
    worst = bad[0]
    cause = f"{worst['quarantined']:,} of the {worst['rows_read']:,} rows of {worst['file']} were quarantined.{more}"
    return cause, f"select * from quarantine where batch = {literal(worst['batch'])}"
