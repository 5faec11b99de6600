"""What a hold would add to the desk's work, on the recent traffic."""

from dataclasses import replace
from typing import TypedDict

import numpy as np

from reviewdesk.capacity.recent_traffic import recent_files, recent_traffic
from reviewdesk.capacity.roster import rostered_capacity
from reviewdesk.capacity.workload import DeskFigures, Workload, desk_arrivals
from reviewdesk.database import identifier, scratch
from reviewdesk.lake.holds import NO_VALUE, has_value
from reviewdesk.project import Project

VALUES_SHOWN = 10


class HoldCost(TypedDict):
    days: int  # the latest, on which it is measured
    recent_cases: int  # that have the value, accepted or not
    usual_values: list[str]  # the slice's commonest, to compare with a value that no case has
    logged: bool  # whether any came with a decision, which a hold cannot change
    cases_per_day: float  # more referrals
    hours_per_week: float  # more review work, net of the audits that the held cases no longer need
    copes: bool | None  # with the hold; None with no roster
    missing_hours: int | None  # of reviewers, in a week
    desk: DeskFigures  # with the hold


def hold_cost(project: Project, slice: str, value: str, days: int = 7) -> HoldCost | None:
    """The cost of a hold that is not yet placed, on top of those in force. None if there is no traffic yet.

    What is held is often new and growing, so only the last `days` count, and only since the value first appeared.
    """
    if not recent_files(project):
        return None
    with scratch(project.work) as db:
        traffic = recent_traffic(db, project, last=days)
        matching = db.execute(f"""
            select slot, count(*) as cases, count_if(is_accepted)::double as accepted, bool_or(is_logged) as logged
            from (
                select day, hour, device_group, urgent, is_accepted, release is null as is_logged
                from traffic where {has_value(slice, value)}
            )
            join slots using (day, hour, device_group, urgent)
            group by slot
        """).fetchnumpy()
        commonest = f"select coalesce({identifier(slice)}, ?) from received group by all order by count(*) desc, 1"
        values = [] if len(matching["slot"]) else db.execute(f"{commonest} limit {VALUES_SHOWN}", [NO_VALUE]).fetchall()
    if len(matching["slot"]) and (first := int(traffic.day[matching["slot"]].min())):
        return hold_cost(project, slice, value, traffic.days - first)
    withheld = np.bincount(matching["slot"], matching["accepted"], len(traffic.cases))
    capacity, settings = rostered_capacity(project), project.settings
    before, after = (
        Workload(desk_arrivals(each, settings), capacity, settings.desk)
        for each in (traffic, replace(traffic, accepted=traffic.accepted - withheld))
    )
    desk = after.describe()
    return {
        "days": traffic.days,
        "recent_cases": int(matching["cases"].sum()),
        "usual_values": [name for (name,) in values],
        "logged": bool(matching["logged"].any()),
        "cases_per_day": float(withheld.sum()) / traffic.days,
        "hours_per_week": after.reviewer_hours - before.reviewer_hours,
        "copes": desk["copes"],
        "missing_hours": desk["missing_hours"],
        "desk": desk,
    }
