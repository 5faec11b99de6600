"""`staff`: how many reviewers each hour needs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewdesk.cli.common import ResultCommand, open_project, show, table
from reviewdesk.wording import number

if TYPE_CHECKING:
    from reviewdesk.capacity.staffing import RosterFigures, StaffedHour, StaffPlan
    from reviewdesk.capacity.workload import DeskFigures


@click.command(cls=ResultCommand)
@click.option("--volume", type=float, default=1.0, metavar="FACTOR", help="Plan for this many times the traffic.")
@click.option("--release", metavar="ID", help="Plan for this release's decisions. Default: the stored ones.")
def staff(volume: float, release: str | None, root: Path, as_json: bool) -> None:
    """Show the reviewers needed in each hour of the week, beside the roster.

    They keep every wait within max_wait_hours, for the referrals, audits and second reviews of the last 28 days.

    \b
    Examples:
      reviewdesk staff
      reviewdesk staff --volume 1.5 --release 20260302-5e1f09ab
    """
    from reviewdesk.capacity import staffing
    from reviewdesk.release.registry import usable_release

    project = open_project(root)
    plan = staffing.staff(project, volume, None if release is None else usable_release(project, release))
    show(as_json, plan, "\n\n".join([_basis(plan), _week(plan["hours"]), _totals(plan)]))


def longest_wait(figures: DeskFigures | RosterFigures) -> str:
    hours = figures["longest_wait_hours"]
    return "grows without limit" if hours is None else f"{hours:,} h"


def _basis(plan: StaffPlan) -> str:
    traffic, timed = plan["traffic"], plan["timed_reviews"]
    scaled = f", times {plan['volume']:g}" if plan["volume"] != 1 else ""
    decided = f"as release {plan['release']} would decide it" if plan["release"] else "as it was decided"
    source = f"from {timed:,} timed reviews"
    if plan["rate_from"] == "settings":
        source = f"as planned; {timed:,} timed reviews are too few to measure it"
    return (
        f"Traffic: {traffic['first_day']} to {traffic['last_day']}{scaled} ({traffic['cases_per_day']:,.0f} cases a "
        f"day), {decided}.\nRate: {plan['cases_per_reviewer_hour']:.3g} cases a reviewer hour, {source}.\n"
        f"Work: {plan['work_hours']:,.1f} reviewer hours a week."
    )


def _week(hours: list[StaffedHour]) -> str:
    def cell(hour: StaffedHour) -> str:
        if not (hour["needed"] or hour["rostered"]):
            return ""
        return f"{hour['needed']:,.1f}" + ("" if hour["rostered"] is None else f" ({hour['rostered']:.4g})")

    rows = [[f"{clock:02d}:00", *map(cell, hours[clock::24])] for clock in range(24)]
    rostered = "" if hours[0]["rostered"] is None else " (and rostered)"
    grid = table(["hour", *(hour["day"] for hour in hours[::24])], [row for row in rows if any(row[1:])])
    return f"Reviewers needed{rostered}; 0.5 is one reviewer for half of the hour:\n{grid}"


def _totals(plan: StaffPlan) -> str:
    rows = [
        [name, number(figures["reviewer_hours"], 1), longest_wait(figures), "yes" if figures["copes"] else "no"]
        for name, figures in (("needed", plan["needed"]), ("roster", plan["roster"]))
        if figures
    ]
    totals = table(["", "reviewer hours a week", "worst wait", f"copes within {plan['max_wait_hours']:g} h"], rows)
    return totals if plan["roster"] else f"{totals}\nThere is no roster, so the work is spread round the clock."
