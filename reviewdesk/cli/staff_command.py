"""`staff`: which shifts to add to the roster."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewdesk.cli.common import ResultCommand, open_project, show, table
from reviewdesk.wording import counted, number

if TYPE_CHECKING:
    from reviewdesk.capacity.desk_summary import DeskSummary
    from reviewdesk.capacity.staffing import RosterFigures, StaffPlan
    from reviewdesk.capacity.workload import DeskFigures


@click.command(cls=ResultCommand)
@click.option("--days", type=click.IntRange(1, 28), default=28, metavar="N", help="Plan for the last N days' load.")
@click.option("--volume", type=float, default=1.0, metavar="FACTOR", help="Plan for this many times that load.")
@click.option("--release", metavar="ID", help="Plan for this release's decisions. Default: the stored ones.")
def staff(days: int, volume: float, release: str | None, root: Path, as_json: bool) -> None:
    """Propose the fewest added shifts that keep every wait within max_wait_hours.

    The load is the referrals, audits and second reviews of the last 28 days, in the hours in which they came.

    \b
    Examples:
      reviewdesk staff
      reviewdesk staff --days 7
      reviewdesk staff --volume 1.5 --release 20260302-5e1f09ab
    """
    from reviewdesk.capacity import staffing

    project, chosen = open_project(root), None
    if release is not None:
        from reviewdesk.release.registry import usable_release

        chosen = usable_release(project, release)
    plan = staffing.staff(project, volume, chosen, days)
    show(as_json, plan, "\n\n".join([_desk(plan["desk"]), _basis(plan), _proposal(plan), _totals(plan)]))


def longest_wait(figures: DeskFigures | RosterFigures) -> str:
    hours = figures["longest_wait_hours"]
    return "grows without limit" if hours is None else f"{hours:,} h"


def _desk(desk: DeskSummary) -> str:
    waiting = f"Cases waiting now: {desk['cases_waiting']:,}"
    if not desk["days"]:
        return waiting
    rostered = "no roster" if desk["hours_rostered"] is None else f"{desk['hours_rostered']:,.1f} rostered"
    days = f"from {desk['first_day']} to {desk['last_day']}, by the last run's settings"
    return f"{waiting}\nDesk hours {days}: {desk['hours_needed']:,.1f} needed, {rostered}"


def _basis(plan: StaffPlan) -> str:
    period, rate, measured = plan["traffic"], plan["cases_per_reviewer_hour"], plan["measured_rate"]
    scaled = f", times {plan['volume']:g}" if plan["volume"] != 1 else ""
    policy = f"release {plan['release']}" if plan["release"] else "the holds now in force"
    decided = f", as {policy} would make it" if plan["estimated"] else ""
    text = (
        f"Planning for the load from {period['first_day']} to {period['last_day']}{scaled}{decided}: "
        f"{plan['work_hours']:,.1f} desk hours a week, at {rate:g} reviews an hour."
    )
    if measured and abs(measured / rate - 1) > 0.1:
        text += (
            f"\nTimed reviews come to {measured:,.0f} an hour, without breaks. "
            "To plan for another pace, set cases_per_reviewer_hour under [desk]."
        )
    return text


def _proposal(plan: StaffPlan) -> str:
    text = "The roster is enough for that load."
    if shifts := plan["shifts"]:
        rows = [[", ".join(shift["days"]), shift["start"], shift["end"], shift["reviewers"]] for shift in shifts]
        start = "Add" if plan["roster"] else "There is no roster. Start one with"
        text = f"{start} {counted(plan['added_hours'], 'hour')} a week, as [[desk.shifts]] or in inbox/roster:\n"
        text += table(["days", "start", "end", "reviewers"], rows)
    if not plan["copes_with_last_week"]:
        text += "\nIf every week is like the last, more is needed: add --days 7 to see how much."
    return text


def _totals(plan: StaffPlan) -> str:
    rosters = [("roster", plan["roster"]), ("with those shifts", plan["needed"] if plan["shifts"] else None)]
    rows = [
        [name, number(figures["reviewer_hours"], 1), longest_wait(figures), "yes" if figures["copes"] else "no"]
        for name, figures in rosters
        if figures
    ]
    return table(["", "hours a week", "longest wait", f"copes within {plan['max_wait_hours']:g} h"], rows)
