"""How many reviewers each hour of the week needs, beside the roster."""

from bisect import bisect_left
from typing import Any

import numpy as np

from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.roster import read_roster
from reviewdesk.capacity.workload import WEEK, Arrivals, Workload, desk_arrivals
from reviewdesk.project import Project
from reviewdesk.settings.schema import WEEKDAYS, Desk
from reviewdesk.stats.arrays import Floats
from reviewdesk.warehouse.access import connect

ENOUGH_TIMED = 100  # reviews. Their mean handling time is then good to about a tenth.
STEPS = 1024


def plan_staff(project: Project, traffic: Traffic) -> dict[str, Any]:
    """The reviewers that keep this traffic's waits within `max_wait_hours`, beside the roster."""
    desk, roster = project.settings.desk, read_roster(project)
    capacity = roster.capacity if roster else None
    timed, seconds = _handling(project)
    if measured := timed >= ENOUGH_TIMED and seconds > 0:
        desk = desk.model_copy(update={"cases_per_reviewer_hour": 3600 / seconds})
        capacity = roster.reviewers * desk.cases_per_reviewer_hour if roster else None

    arrivals = desk_arrivals(traffic, project.settings)
    needed = needed_reviewers(arrivals, capacity, desk)
    usual = arrivals.total.reshape(-1, WEEK).mean(axis=0)
    return {
        "traffic": traffic.describe(),
        "max_wait_hours": desk.max_wait_hours,
        "cases_per_reviewer_hour": desk.cases_per_reviewer_hour,
        "rate_from": "reviews" if measured else "settings",
        "timed_reviews": timed,
        "work_hours": float(usual.sum()) / desk.cases_per_reviewer_hour,
        "needed": _under(needed, Workload(arrivals, needed * desk.cases_per_reviewer_hour, desk)),
        "roster": _under(roster.reviewers, Workload(arrivals, capacity, desk)) if roster else None,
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
    """Reviewers in each hour of the week, in tenths: the roster's shape, filled out where it fails, and then scaled
    down as far as the desk still copes. With no roster, the shape is the same in every hour.
    """
    rate, rostered = desk.cases_per_reviewer_hour, Workload(arrivals, capacity, desk)
    shape = np.ones(WEEK) if capacity is None else capacity
    if not rostered.copes:
        # Starting from no more than the work needs keeps idle hours of the roster out of the answer.
        shape = shape * arrivals.total.mean() / shape.mean()
        shape = shape + Workload(arrivals, shape, desk).missing()

    def scaled(step: int) -> Floats:
        return np.ceil(np.round(shape / rate * step / STEPS * 10, 9)) / 10

    return scaled(bisect_left(range(STEPS), True, key=lambda step: Workload(arrivals, scaled(step) * rate, desk).copes))


def _under(reviewers: Floats, workload: Workload) -> dict[str, Any]:
    return {
        "reviewer_hours": round(float(reviewers.sum()), 6),
        "longest_wait_hours": workload.queue.longest_wait,
        "copes": workload.copes,
    }


def _handling(project: Project) -> tuple[int, float]:
    """How many recent reviews were timed, and their mean seconds."""
    with connect(project.root) as db:
        query = (
            "select timed, seconds from reviewer_quality where period = 'recent' and reviewer = '(all)' and timed > 0"
        )
        return (db.execute(query).fetchall() or [(0, 0.0)])[0]
