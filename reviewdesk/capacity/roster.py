"""The roster to plan against: a typical week of the coming month."""

from dataclasses import dataclass

import numpy as np

from reviewdesk import sql
from reviewdesk.capacity.recent_traffic import today
from reviewdesk.database import one, scratch
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches, read_retracted
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.stats.arrays import Floats
from reviewdesk.warehouse.inputs import add_desk, add_settings

WEEKS = 4
SUPPLY_A_ROSTER = (
    f"Add [[desk.shifts]] to {SETTINGS_FILE}, with days, start, end and reviewers; or put a file in inbox/roster, "
    "and run `reviewdesk run`."
)


@dataclass(frozen=True, eq=False)
class Roster:
    """One entry for each local hour of the week, from Monday 00:00."""

    reviewers: Floats
    capacity: Floats  # cases


def read_roster(project: Project) -> Roster | None:
    """Each hour's median over up to four weeks from today, so that one holiday does not rule out every threshold.

    If the roster files end sooner, their last seven days are used. An hour that no roster covers has no reviewers.
    Returns None if no hour has any.
    """
    lake = Lake(project.lake)
    retracted = read_retracted(lake)
    known = "select day, hour(hour), capacity from capacity where capacity not null order by hour"
    with scratch(project.work) as db:
        add_settings(db, project.settings)
        add_desk(db, lake, project.settings, [batch for batch in read_batches(lake) if batch.batch not in retracted])
        window = {"today": today(project), "days": 7 * WEEKS}
        db.execute(f"create table desk_days as {sql.text('queries/capacity/roster_days')}", window)
        first_day = one(db, "select min(day) from desk_days")
        for step in ("hours", "staffing", "capacity"):
            db.execute(f"create view {step} as {sql.text(f'steps/{step}')}")
        hours = db.execute(known).fetchall()
        # At a rate of one case per reviewer hour, capacity equals the number of reviewers.
        db.execute("update lake_roster set cases_per_reviewer_hour = null; set variable cases_per_reviewer_hour = 1")
        reviewers = [count for _, _, count in db.execute(known).fetchall()]
    if not hours:
        return None
    weeks = np.zeros((((hours[-1][0] - first_day).days + 1) // 7, 2, 7, 24))
    for (day, hour, cases), count in zip(hours, reviewers, strict=True):
        if (week := (day - first_day).days // 7) < len(weeks):
            weeks[week, :, day.weekday(), hour] += count, cases
    usual = np.median(weeks, axis=0).reshape(2, -1)
    return Roster(*usual) if usual[1].any() else None
