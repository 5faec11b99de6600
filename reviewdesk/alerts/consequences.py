"""Which incident follows from which."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import total
from reviewdesk.alerts.incident_day import IncidentDay
from reviewdesk.alerts.mix_and_volume import MAX_SHARE, POISSON_TRIALS
from reviewdesk.alerts.operations import Backlog
from reviewdesk.alerts.rates import COVERAGE, FALLBACKS
from reviewdesk.stats.cusum import TINY
from reviewdesk.wording import photo_change, slice_value

if TYPE_CHECKING:
    from reviewdesk.alerts.incidents import Incident

    Found = list[tuple[Incident, object]]  # every incident, with the facts of its episode

MIN_EXTRA_WORK = 0.1  # of the week's arrivals at the desk, for a backlog to follow from an incident
MISTAKES = ("confident_errors", "risk_above_target")


class Origin(NamedTuple):
    incident: "Incident"
    sentence: str  # for the incident that follows from it
    says_why: bool = False  # whether that takes the place of the follower's own explanation


def origin_of(incident: "Incident", facts: object, others: "Found") -> Origin | None:
    if isinstance(facts, Backlog):
        return _origin_of_backlog(facts, others)
    return _origin_of_mistakes(incident, others) if incident["kind"] in MISTAKES else None


def _origin_of_backlog(desk: Backlog, others: "Found") -> Origin | None:
    """The incident that added most to the desk's work in the week before it fell behind."""
    extra = [
        (_extra_referrals(incident["kind"], first, desk.opened_on), incident)
        for incident, first in others
        if isinstance(first, IncidentDay)
    ]
    most, origin = max(extra, key=lambda each: each[0], default=(0, None))
    if origin is None or most < max(MIN_EXTRA_WORK * desk.first_week_arrivals, 2):
        return None
    device = origin["device"]
    source = {
        "coverage_drift": f"the fall in accepted photos{f' from {device}' if device else ''}",
        "fallbacks": f"the photos{f' from {device}' if device else ''} that cannot be scored",
        "device_mix_drift": f"the change in {device}'s share of the photos",
        "new_device": f"the new device {device}",
        "volume": "the rise in the number of cases",
    }[origin["kind"]]
    work = f"about {most:,.0f} more cases in the week to {desk.opened_on}"
    return Origin(origin, f"This follows from {source}, which sent the desk {work}.")


def _origin_of_mistakes(incident: "Incident", others: "Found") -> Origin | None:
    """The early warning that a risk incident replaces, or else a change in coverage that has the same cause."""

    def cause(of: "Incident") -> tuple[str | None, ...]:
        return of["slice"], of["slice_value"], of["photo_property"]

    same = [other for other, _ in others if other["device"] == incident["device"] and other is not incident]
    for other in same:
        if (other["kind"], incident["kind"], other["resolved_on"]) == (*MISTAKES, incident["opened_on"]):
            return Origin(other, "The audits have confirmed the earlier warning about mistakes.")
    for other in same:
        overlaps = other["opened_on"] <= incident["opened_on"] < (other["resolved_on"] or date.max)
        if other["kind"] == "coverage_drift" and overlaps and any(cause(other)) and cause(other) == cause(incident):
            same_as = f"This has the same cause as the change in accepted photos since {other['opened_on']}"
            return Origin(other, f"{same_as}: {short_cause(other)}.", says_why=True)
    return None


def short_cause(incident: Mapping[str, Any]) -> str:
    """`darker photos with app_version 5.2`, or as much of that as is known."""
    name, value = incident["slice"], incident["slice_value"]
    change = photo_change(incident["photo_property"], incident["photo_before"], incident["photo_after"])
    return f"{change} photos".lstrip() + (f" with {slice_value(name, value)}" if name and value is not None else "")


def _extra_referrals(kind: str, first: IncidentDay, last_day: date) -> float:
    """How many more cases than usual an incident referred, in the week to `last_day`."""
    judged, column, days = first.judged, first.column, first.judged.history.days
    start = max(first.index, bisect_left(days, last_day - timedelta(days=6)))
    if start >= (end := min(first.end, bisect_right(days, last_day))):
        return 0
    week = slice(start, end)
    cases, referred = judged.history.cases[week], (judged.history.cases - judged.history.accepted)[week]
    hits, trials, usual = (each[week] for each in (judged.rates.hits, judged.rates.trials, judged.rates.usual))
    devices = np.arange(cases.shape[-1]) == column - 1 if column else ~first.is_open[week, 1:]
    match kind:
        case "coverage_drift":
            extra = (trials * usual - hits)[:, COVERAGE, 1:] * devices
        case "fallbacks":
            extra = (hits - trials * np.nan_to_num(usual))[:, FALLBACKS, 1:] * devices
        case "new_device":
            extra = referred * devices
        case "device_mix_drift":  # at the device's usual coverage, and with the other devices' cases as they were
            share = np.minimum(judged.mix.usual[week], MAX_SHARE)
            extra = (cases - share / (1 - share) * (total(cases) - cases)) * (1 - usual[:, COVERAGE, 1:]) * devices
        case "volume":
            extra = total(referred) * (1 - judged.volume.counts.expected[week] * POISSON_TRIALS / (total(cases) + TINY))
        case _:
            return 0
    return float(np.nansum(extra))
