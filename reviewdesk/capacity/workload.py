"""What some decided traffic asks of the desk, and what a roster makes of that."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np

from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.simulation import NO_CASE, Queue, missing_capacity, simulate
from reviewdesk.settings import Settings
from reviewdesk.settings.schema import WEEKDAYS, Desk
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.audit_rates import audit_probabilities

WEEK = 7 * 24


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The cases expected at the desk in each local hour, for whole weeks from a Monday."""

    referred: Floats
    urgent: Floats  # of the referred
    audits: Floats
    second_reviews: Floats

    @property
    def total(self) -> Floats:
        return self.referred + self.audits + self.second_reviews


def desk_arrivals(traffic: Traffic, settings: Settings) -> Arrivals:
    """Audits and second reviews are as many as the settings lead one to expect, at a risk of `max_risk`.

    Days that are lacking from the last week repeat the same weekday; with under a week, they repeat the days there are.
    """
    audit = settings.audit
    days, weekday = 7 * ceil(traffic.days / 7), traffic.first_day.weekday() if traffic.first_day else 0
    starts = np.searchsorted(traffic.day, np.arange(traffic.days + 1))
    referred, urgent, audits = np.zeros((3, days * 24))
    for place in range(days):
        day = place - 7 if place >= traffic.days >= 7 else place % traffic.days
        slots = slice(starts[day], starts[day + 1])
        hour = (24 * (weekday + place) + traffic.hour[slots]) % (days * 24)
        device, accepted = traffic.device[slots], traffic.accepted[slots]
        sent = np.maximum(traffic.cases[slots] - accepted, 0)
        np.add.at(referred, hour, sent)
        np.add.at(urgent, hour, sent * traffic.urgent[slots])
        chance = audit_probabilities(np.bincount(device, accepted), audit.rate, audit.min_per_device_day)
        np.add.at(audits, hour, accepted * chance[device])
    again = settings.desk.second_review_rate * (referred + audits) + settings.policy.max_risk * audits
    return Arrivals(referred, urgent, audits, again * audit.confirm)


@dataclass(frozen=True, eq=False)
class Workload:
    """Arrivals against a week's capacity. If that is None, only the figures that need none are known."""

    arrivals: Arrivals
    capacity: Floats | None  # cases, in each hour from Monday
    desk: Desk

    @cached_property
    def queue(self) -> Queue:
        return simulate(self.arrivals.total, self.arrivals.urgent, self._repeated, self.desk.max_backlog)

    @property
    def copes(self) -> bool:
        """No case waits too long, none overflows, and a week's arrivals are within a week's capacity."""
        return self.queue.copes(self.desk.max_wait_hours)

    @property
    def reviewer_hours(self) -> float:
        """Of work, in a week."""
        return weekly(self.arrivals.total) / self.desk.cases_per_reviewer_hour

    def missing(self) -> Floats:
        """The capacity to add in each hour of the week, so that the desk copes in every week."""
        if self.copes:
            return np.zeros(WEEK)
        arrivals, desk = self.arrivals, self.desk
        return missing_capacity(
            arrivals.total, arrivals.urgent, self._repeated[:WEEK], desk.max_wait_hours, desk.max_backlog
        )

    def describe(self) -> dict[str, Any]:
        """The figures of an average week, and the worst wait and backlog of any."""
        rate = self.desk.cases_per_reviewer_hour
        demand = {
            "referred": weekly(self.arrivals.referred),
            "audits": weekly(self.arrivals.audits),
            "second_reviews": weekly(self.arrivals.second_reviews),
            "reviewer_hours": self.reviewer_hours,
        }
        missing = self.missing() / rate
        supply = {
            "rostered_hours": weekly(self._repeated) / rate,
            "copes": self.copes,
            "longest_wait_hours": self.queue.longest_wait,
            "peak_backlog": None if self.queue.longest_wait is None else float(self.queue.backlog.max()),
            "overflow": weekly(self.queue.overflow),
            "missing_hours": float(missing.sum()),
            "missing": _stretches(missing),
        }
        return demand | (dict.fromkeys(supply) if self.capacity is None else supply)

    @property
    def _repeated(self) -> Floats:
        return np.resize(0.0 if self.capacity is None else self.capacity, len(self.arrivals.referred))


def weekly(hourly: Floats) -> float:
    return float(hourly.mean()) * WEEK


def _stretches(reviewers: Floats) -> list[dict[str, Any]]:
    """Each unbroken run of hours in which reviewers are wanted, within its day."""
    found = []
    for day, hourly in zip(WEEKDAYS, reviewers.reshape(7, 24), strict=True):
        for wanted, run in groupby(enumerate(hourly.tolist()), lambda hour: hour[1] > NO_CASE):
            if wanted:
                hours, counts = zip(*run, strict=True)
                start, end = f"{hours[0]:02d}:00", f"{hours[-1] + 1:02d}:00"
                found.append({"day": day, "start": start, "end": end, "reviewer_hours": sum(counts)})
    return found
