"""Steps for the desk: more shifts, and the lead's adjudications."""

from collections.abc import Iterator, Mapping
from typing import Any

from reviewdesk.advice.situation import Situation, advise
from reviewdesk.alerts.consequences import MISTAKES
from reviewdesk.database import one
from reviewdesk.runs.steps import Advice, Subject
from reviewdesk.wording import counted, listed

PLANNED_DAYS = 7  # a longer mean would hide a recent rise in the work
MAX_LISTED = 2  # shifts


def staff_desk(now: Situation) -> Iterator[Advice]:
    """Only if the desk is behind, or something is adding to its work. The shifts allow for the holds just advised."""
    backlog = next(iter(now.of_kind("backlog")), None)
    if not (backlog or now.holds or now.advised_holds or now.of_kind("coverage_drift", "fallbacks", "volume")):
        return
    from reviewdesk.capacity.staffing import staff

    days = min([PLANNED_DAYS, *now.advised_holds.values()])
    plan = staff(now.project, days=days, new_holds=list(now.advised_holds))
    desk, rate = plan["desk"], plan["cases_per_reviewer_hour"]
    late = f", {desk['overdue']:,} of them for over {plan['max_wait_hours']:g} hours" if desk["overdue"] else ""
    waiting = f"The desk has {counted(desk['cases_waiting'], 'case')} waiting{late}."
    if plan["roster"] and plan["shifts"] and desk["hours_rostered"] is not None:
        shifts, unlisted = list(map(_shift, plan["shifts"][:MAX_LISTED])), len(plan["shifts"][MAX_LISTED:])
        shifts += [counted(unlisted, "other shift")] if unlisted else []
        held = f"With the hold, a week needs about {plan['work_hours']:,.0f}."
        without = None
        if now.advised_holds:
            unheld = staff(now.project, days=days)["added_hours"]
            without = f"Without it, add {counted(unheld, 'hour') if unheld else 'none'}."
        yield advise(
            "staff",
            f"Add {counted(plan['added_hours'], 'hour')} a week to the roster: {listed(shifts)}.",
            waiting,
            f"From {desk['first_day']} to {desk['last_day']} it needed {desk['hours_needed']:,.1f} hours, and had "
            f"{desk['hours_rostered']:,.1f}.",
            held if plan["estimated"] and (now.holds or now.advised_holds) else None,
            without,
            command=["staff", "--days", str(days)],
            incident=backlog,
            changes=Subject("roster"),
        )
    elif backlog and desk["cases_waiting"]:
        action = (
            f"Work off the waiting cases, which takes about {counted(max(desk['cases_waiting'] / rate, 1), 'hour')}."
        )
        yield advise("review", action, waiting, command=["worklist"], incident=backlog)


def adjudicate(now: Situation) -> Iterator[Advice]:
    from reviewdesk.desk.open_cases import count_adjudications

    if one(now.db, "select count(*) from contested_cases") and (waiting := count_adjudications(now.project)):
        incident = next(iter(now.of_kind(*MISTAKES)), None)
        yield advise(
            "adjudicate",
            f"Give the final answer on {counted(waiting, 'disputed case')}.",
            "Reviewers disagree with the model or with each other, or could not judge.",
            "Your answers will show whether the rise in mistakes is real."
            if incident
            else "Until you decide, it is less certain how often the model is wrong.",
            command=["worklist", "--adjudicate"],
            changes=Subject("adjudications"),
        )


def _shift(shift: Mapping[str, Any]) -> str:
    days = f"on {'/'.join(shift['days']).title()}" if len(shift["days"]) < 7 else "every day"
    return f"{counted(shift['reviewers'], 'reviewer')} {days} {shift['start']}-{shift['end']}"
