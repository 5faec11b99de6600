"""How many reviewers each hour of the week needs, beside the roster."""

from bisect import bisect_left
from dataclasses import replace
from typing import TypedDict

import numpy as np

from reviewdesk import sql
from reviewdesk.capacity.recent_traffic import TrafficFigures, recent_traffic
from reviewdesk.capacity.redeciding import redecide_release
from reviewdesk.capacity.roster import read_roster
from reviewdesk.capacity.workload import WEEK, Arrivals, Workload, desk_arrivals
from reviewdesk.database import scratch
from reviewdesk.errors import UsageError
from reviewdesk.project import Project
from reviewdesk.scoring.release import Release
from reviewdesk.settings.schema import WEEKDAYS, Desk
from reviewdesk.stats.arrays import Floats
from reviewdesk.warehouse.access import connect

MIN_TIMED_REVIEWS = 100  # their mean handling time then has a standard error of about 10%
MAX_VOLUME = 10_000
STEPS = 1024  # the resolution of the bisection that scales a roster down


class StaffedHour(TypedDict):
    day: str
    hour: int
    arrivals: float
    needed: float
    rostered: float | None


class RosterFigures(TypedDict):
    reviewer_hours: float
    longest_wait_hours: int | None
    copes: bool


class StaffPlan(TypedDict):
    volume: float
    release: str | None
    basis: dict[str, int] | None
    traffic: TrafficFigures
    max_wait_hours: float
    cases_per_reviewer_hour: float
    rate_from: str
    timed_reviews: int
    work_hours: float
    needed: RosterFigures
    roster: RosterFigures | None
    hours: list[StaffedHour]


def staff(project: Project, volume: float = 1.0, release: Release | None = None) -> StaffPlan:
    """The reviewers needed for `volume` times the recent traffic, as it was decided or as `release` would decide it."""
    if not 0 < volume <= MAX_VOLUME:
        raise UsageError(
            f"--volume is {volume:g}. Give a factor over 0, up to {MAX_VOLUME:,}: 1.5 is half as much again."
        )
    if release:
        decided = redecide_release(project, release, None)
        traffic = decided.accepting(decided.cases["accepted"])
    else:
        with scratch(project.work) as db:
            traffic = recent_traffic(db, project)
    traffic = replace(traffic, cases=traffic.cases * volume, accepted=traffic.accepted * volume)

    desk, roster = project.settings.desk, read_roster(project)
    capacity = roster.capacity if roster else None
    if measured := measured_rate(project):
        desk = desk.model_copy(update={"cases_per_reviewer_hour": measured})
        capacity = roster.reviewers * desk.cases_per_reviewer_hour if roster else None

    arrivals = desk_arrivals(traffic, project.settings)
    needed = needed_reviewers(arrivals, capacity, desk)
    usual = arrivals.total.reshape(-1, WEEK).mean(axis=0)
    return {
        "volume": volume,
        "release": release.id if release else None,
        "basis": decided.basis if release else None,
        "traffic": traffic.describe(),
        "max_wait_hours": desk.max_wait_hours,
        "cases_per_reviewer_hour": desk.cases_per_reviewer_hour,
        "rate_from": "reviews" if measured else "settings",
        "timed_reviews": _handling_time(project)[0],
        "work_hours": float(usual.sum()) / desk.cases_per_reviewer_hour,
        "needed": _figures(needed, Workload(arrivals, needed * desk.cases_per_reviewer_hour, desk)),
        "roster": _figures(roster.reviewers, Workload(arrivals, capacity, desk)) if roster else None,
        "hours": [
            {
                "day": WEEKDAYS[hour // 24],
                "hour": hour % 24,
                "arrivals": float(usual[hour]),
                "needed": float(needed[hour]),
                "rostered": float(roster.reviewers[hour]) if roster else None,
            }
            for hour in range(WEEK)
        ],
    }


def needed_reviewers(arrivals: Arrivals, capacity: Floats | None, desk: Desk) -> Floats:
    """Reviewers for each hour of the week, in tenths.

    It starts from the roster, or a flat one if there is none, adds what is missing, and scales the result down as far
    as the desk still copes.
    """
    rate, rostered = desk.cases_per_reviewer_hour, Workload(arrivals, capacity, desk)
    shape = np.ones(WEEK) if capacity is None else capacity
    if not rostered.copes:
        # Scale to the total workload first, so that the roster's idle hours do not inflate the answer.
        shape = shape * arrivals.total.mean() / shape.mean()
        shape = shape + Workload(arrivals, shape, desk).missing()

    def scaled(step: int) -> Floats:
        return np.ceil(np.round(shape / rate * step / STEPS * 10, 9)) / 10

    return scaled(bisect_left(range(STEPS), True, key=lambda step: Workload(arrivals, scaled(step) * rate, desk).copes))


def _figures(reviewers: Floats, workload: Workload) -> RosterFigures:
    return {
        "reviewer_hours": round(float(reviewers.sum()), 6),
        "longest_wait_hours": workload.queue.longest_wait,
        "copes": workload.copes,
    }


def measured_rate(project: Project) -> float | None:
    """Cases per reviewer-hour by recent handling times, or None if too few reviews were timed."""
    timed, seconds = _handling_time(project)
    return 3600 / seconds if timed >= MIN_TIMED_REVIEWS and seconds > 0 else None


def _handling_time(project: Project) -> tuple[int, float]:
    """How many recent reviews were timed, and their mean seconds."""
    with connect(project.root) as db:
        return (db.execute(sql.text("queries/capacity/handling_time")).fetchall() or [(0, 0.0)])[0]
