"""The desk's hourly workload from decided traffic, and how a roster copes with it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import ceil
from typing import TypedDict

import numpy as np

from reviewdesk.capacity.recent_traffic import POOL, Traffic
from reviewdesk.capacity.shifts import People, smallest_addition
from reviewdesk.capacity.simulation import Queue, simulate
from reviewdesk.settings import Settings
from reviewdesk.settings.schema import WEEKDAYS, Desk
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.audit_rates import audit_probabilities

WEEK = 7 * 24


class Shortage(TypedDict):
    day: str
    start: str
    end: str
    reviewer_hours: int


class DeskFigures(TypedDict):
    """An average week, and the worst wait and backlog of any week. With no roster, only the first four are known."""

    referred: float
    audits: float
    second_reviews: float
    reviewer_hours: float
    rostered_hours: float | None
    copes: bool | None
    longest_wait_hours: int | None
    peak_backlog: float | None
    overflow: float | None
    missing_hours: int | None
    missing: list[Shortage] | None


@dataclass(frozen=True, eq=False)
class Arrivals:
    """The load: the reviews asked of the desk in each local hour, for whole weeks from a Monday."""

    referred: Floats
    urgent: Floats  # a subset of `referred`
    audits: Floats
    second_reviews: Floats

    @property
    def total(self) -> Floats:
        return self.referred + self.audits + self.second_reviews


def whole_weeks(days: int) -> list[int]:
    """Which of so many days stands for each day of whole weeks.

    An incomplete last week is filled from the same weekdays of the week before. Under a week of days is repeated.
    """
    return [place - 7 if place >= days >= 7 else place % days for place in range(7 * ceil(days / 7))]


def desk_arrivals(traffic: Traffic, settings: Settings) -> Arrivals:
    """Referrals, plus the expected audits and second reviews under the settings, at a risk of `max_risk`."""
    audit, weeks = settings.audit, whole_weeks(traffic.days)
    days, weekday = len(weeks), traffic.dates[0].weekday() if traffic.dates else 0
    starts = np.searchsorted(traffic.day, np.arange(traffic.days + 1))
    referred, urgent, audits = np.zeros((3, days * 24))
    members = np.array([traffic.pooled if name == POOL else 1 for name in traffic.devices])
    for place, day in enumerate(weeks):
        slots = slice(starts[day], starts[day + 1])
        hour = (24 * (weekday + place) + traffic.hour[slots]) % (days * 24)
        device, accepted = traffic.device[slots], traffic.accepted[slots]
        sent = np.maximum(traffic.cases[slots] - accepted, 0)
        np.add.at(referred, hour, sent)
        np.add.at(urgent, hour, sent * traffic.urgent[slots])
        # The minimum number of audits applies to each pooled device, so the pool is split into equal members.
        counts = np.repeat(np.bincount(device, accepted, len(members)) / members, members)
        chance = audit_probabilities(counts, audit.rate, audit.min_per_device_day)[members.cumsum() - 1]
        np.add.at(audits, hour, accepted * chance[device])
    again = settings.desk.second_review_rate * (referred + audits) + settings.policy.max_risk * audits
    return Arrivals(referred, urgent, audits, again * audit.confirm)


@dataclass(frozen=True, eq=False)
class Workload:
    """Arrivals against a week's capacity, which is None if there is no roster."""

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
        """The hours of review work in an average week."""
        return weekly(self.arrivals.total) / self.desk.cases_per_reviewer_hour

    @property
    def rostered_hours(self) -> float:
        return weekly(self._repeated) / self.desk.cases_per_reviewer_hour

    def missing(self) -> People:
        """The reviewers to add in each hour of the week, so that the desk copes in every week."""
        return smallest_addition(self.arrivals.total, self.arrivals.urgent, self._repeated[:WEEK], self.desk)

    def describe(self) -> DeskFigures:
        known = self.capacity is not None
        wait, missing = (self.queue.longest_wait, self.missing()) if known else (None, np.zeros(WEEK, np.int64))
        return {
            "referred": weekly(self.arrivals.referred),
            "audits": weekly(self.arrivals.audits),
            "second_reviews": weekly(self.arrivals.second_reviews),
            "reviewer_hours": self.reviewer_hours,
            "rostered_hours": self.rostered_hours if known else None,
            "copes": self.copes if known else None,
            "longest_wait_hours": wait,
            "peak_backlog": None if wait is None else float(self.queue.backlog.max()),
            "overflow": weekly(self.queue.overflow) if known else None,
            "missing_hours": int(missing.sum()) if known else None,
            "missing": list(_shortages(missing)) if known else None,
        }

    @property
    def _repeated(self) -> Floats:
        return np.resize(0.0 if self.capacity is None else self.capacity, len(self.arrivals.referred))


def weekly(hourly: Floats) -> float:
    return float(hourly.mean()) * WEEK


def _shortages(reviewers: People) -> Iterator[Shortage]:
    """Each run of consecutive hours that lack reviewers, split at midnight."""
    for day, hourly in zip(WEEKDAYS, reviewers.reshape(7, 24), strict=True):
        for wanted, run in groupby(enumerate(hourly.tolist()), lambda hour: hour[1] > 0):
            if wanted:
                hours, counts = zip(*run, strict=True)
                start, end = f"{hours[0]:02d}:00", f"{hours[-1] + 1:02d}:00"
                yield {"day": day, "start": start, "end": end, "reviewer_hours": sum(counts)}
