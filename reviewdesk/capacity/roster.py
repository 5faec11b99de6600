"""The roster to plan against: a typical week of the coming month."""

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


def rostered_capacity(project: Project) -> Floats | None:
    """The cases that the desk can review in each local hour of a week, from Monday 00:00. None if there is no roster.

    It is each hour's median over up to four weeks from today, so that one holiday does not rule out every threshold.
    If the roster files end sooner, their last seven days are used. An hour that no roster covers has no reviewers.
    """
    lake = Lake(project.lake)
    retracted = read_retracted(lake)
    known = "select day, hour(hour), capacity from capacity where capacity not null order by hour"
    with scratch(project.work) as db:
        add_settings(db, project.settings)
        add_desk(db, lake, project.settings, [batch for batch in read_batches(lake) if batch.batch not in retracted])
        window = {"today": today(project), "days": 7 * WEEKS}
        db.execute(f"create table replanned_days as {sql.text('queries/capacity/roster_days')}", window)
        first_day = one(db, "select min(day) from replanned_days")
        for step in ("staffing", "capacity"):
            db.execute(f"create view {step} as {sql.text(f'steps/{step}')}")
        hours = db.execute(known).fetchall()
    if not hours:
        return None
    weeks = np.zeros((((hours[-1][0] - first_day).days + 1) // 7, 7, 24))
    for day, hour, cases in hours:
        if (week := (day - first_day).days // 7) < len(weeks):
            weeks[week, day.weekday(), hour] += cases
    usual = np.median(weeks, axis=0).ravel()
    return usual if usual.any() else None
