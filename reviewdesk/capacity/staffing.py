"""The shifts to add to the roster, for the desk's recent load."""

from collections.abc import Sequence
from dataclasses import fields, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from reviewdesk import sql
from reviewdesk.capacity.desk_summary import DeskSummary, desk_summary
from reviewdesk.capacity.recent_traffic import NO_TRAFFIC, RECENT_DAYS, Traffic, recent_days, recent_traffic, today
from reviewdesk.capacity.roster import rostered_capacity
from reviewdesk.capacity.shifts import AddedShift, as_shifts
from reviewdesk.capacity.workload import WEEK, Arrivals, Workload, desk_arrivals, whole_weeks
from reviewdesk.database import Database, one, scratch
from reviewdesk.errors import UsageError
from reviewdesk.project import Project
from reviewdesk.settings.schema import WEEKDAYS
from reviewdesk.warehouse.access import connect, current_tables

if TYPE_CHECKING:
    from reviewdesk.scoring.release import Release

MIN_TIMED_REVIEWS = 100  # their mean handling time then has a standard error of about 10%
MAX_VOLUME = 10_000


class StaffedHour(TypedDict):
    day: str
    hour: int
    arrivals: float
    needed: float  # reviewers: those rostered, and those added
    rostered: float | None
    added: int


class RosterFigures(TypedDict):
    reviewer_hours: float
    longest_wait_hours: int | None
    copes: bool


class Period(TypedDict):
    first_day: str
    last_day: str
    days: int


class StaffPlan(TypedDict):
    volume: float
    release: str | None
    basis: dict[str, int] | None
    traffic: Period  # the days planned for
    estimated: bool  # the load is not as it was, but as the release or the holds now in force would have made it
    desk: DeskSummary
    max_wait_hours: float
    cases_per_reviewer_hour: float
    measured_rate: float | None
    work_hours: float  # in an average week of the days planned for
    shifts: list[AddedShift]
    added_hours: int
    copes_with_last_week: bool  # with those shifts, if the last seven of those days repeat
    needed: RosterFigures  # the roster with those shifts
    roster: RosterFigures | None
    hours: list[StaffedHour]


def staff(
    project: Project,
    volume: float = 1,
    release: "Release | None" = None,
    days: int = RECENT_DAYS,
    new_holds: Sequence[tuple[str, str]] = (),
) -> StaffPlan:
    """Plan for `volume` times the load of the last `days`, as it was or as `release` or holds would make it.

    `new_holds` are not yet placed. Each is a slice and a value.
    """
    if not 0 < volume <= MAX_VOLUME:
        raise UsageError(
            f"--volume is {volume:g}. Give a factor over 0, up to {MAX_VOLUME:,}: 1.5 is half as much again."
        )
    settings, desk, present, basis = project.settings, project.settings.desk, today(project), None
    with current_tables(project.root) as db:
        summary, planned_days = desk_summary(db, present - timedelta(days=1)), _recent_desk_days(db, present)
        loads = [_load(db, planned_days[-last:], volume) for last in (days, min(days, 7))]
        # A hold that was placed or lifted during those days makes their load a poor guide.
        changed = (
            f"select count(*) from holds where coalesce(lifted_at, placed_at)::date >= '{planned_days[-days:][0]}'"
        )
        is_estimated = bool(release or new_holds or one(db, changed))
    if is_estimated:
        traffic, basis = _decided_traffic(project, release, new_holds)
        traffic = replace(traffic, cases=traffic.cases * volume, accepted=traffic.accepted * volume)
        loads = [desk_arrivals(traffic.last(last), settings) for last in (days, min(days, 7))]
        planned_days = traffic.dates

    (arrivals, last_week), rate, roster = loads, desk.cases_per_reviewer_hour, rostered_capacity(project)
    capacity = np.zeros(WEEK) if roster is None else roster
    rostered = Workload(arrivals, capacity, desk)
    added = rostered.missing()
    enlarged = Workload(arrivals, capacity + rate * added, desk)
    usual = arrivals.total.reshape(-1, WEEK).mean(axis=0)
    return {
        "volume": volume,
        "release": release.id if release else None,
        "basis": basis,
        "traffic": _period(planned_days[-days:]),
        "estimated": is_estimated,
        "desk": summary,
        "max_wait_hours": desk.max_wait_hours,
        "cases_per_reviewer_hour": rate,
        "measured_rate": measured_rate(project),
        "work_hours": enlarged.reviewer_hours,
        "shifts": as_shifts(added),
        "added_hours": int(added.sum()),
        "copes_with_last_week": replace(enlarged, arrivals=last_week).copes,
        "needed": _figures(enlarged),
        "roster": None if roster is None else _figures(rostered),
        "hours": [
            {
                "day": WEEKDAYS[hour // 24],
                "hour": hour % 24,
                "arrivals": float(usual[hour]),
                "needed": float(capacity[hour] / rate + added[hour]),
                "rostered": None if roster is None else float(capacity[hour] / rate),
                "added": int(added[hour]),
            }
            for hour in range(WEEK)
        ],
    }


def measured_rate(project: Project) -> float | None:
    """Reviews an hour by recent handling times, which leave out breaks. None if too few reviews were timed."""
    with connect(project.root) as db:
        timed, seconds = (db.execute(sql.text("queries/capacity/handling_time")).fetchall() or [(0, 0.0)])[0]
    return 3600 / seconds if timed >= MIN_TIMED_REVIEWS and seconds > 0 else None


def _decided_traffic(
    project: Project, release: "Release | None", new_holds: Sequence[tuple[str, str]]
) -> tuple[Traffic, dict[str, int] | None]:
    """Recent cases under the release, with its basis; or else as they were decided, under the holds."""
    if release:
        from reviewdesk.capacity.redeciding import redecide_release  # slow to import

        decided = redecide_release(project, release, None)
        return decided.accepting(decided.cases["accepted"]), decided.basis
    with scratch(project.work) as db:
        return recent_traffic(db, project, new_holds=new_holds), None


def _recent_desk_days(db: Database, present: date) -> list[date]:
    """The `recent_days` by the desk's load, or by the cases if none was sent there."""
    loads = db.execute("select day, sum(arrivals) from hourly_queue where arrivals > 0 group by day").fetchall()
    if not (volumes := loads or db.execute("select day, cases from daily_coverage where cases > 0").fetchall()):
        raise UsageError(NO_TRAFFIC)
    return recent_days(dict(volumes), present)


def _load(db: Database, days: list[date], volume: float) -> Arrivals:
    """The arrivals of `hourly_queue` on these days, laid out in whole weeks from a Monday."""
    rows = db.execute(sql.text("queries/capacity/load"), {"days": days}).fetchnumpy()
    by_day = np.zeros((4, len(days), 24))
    by_day[:, rows["place"], rows["clock"]] = [rows[field.name] for field in fields(Arrivals)]
    return Arrivals(*np.roll(by_day[:, whole_weeks(len(days))], days[0].weekday(), axis=1).reshape(4, -1) * volume)


def _period(days: Sequence[date]) -> Period:
    return {"first_day": str(days[0]), "last_day": str(days[-1]), "days": len(days)}


def _figures(workload: Workload) -> RosterFigures:
    return {
        "reviewer_hours": round(workload.rostered_hours, 6),
        "longest_wait_hours": workload.queue.longest_wait,
        "copes": workload.copes,
    }
