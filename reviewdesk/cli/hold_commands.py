"""`reviewdesk hold ...`"""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewdesk.cli.common import ResultCommand, date_option, note_option, open_project, show
from reviewdesk.errors import UsageError
from reviewdesk.wording import counted, listed

if TYPE_CHECKING:
    from reviewdesk.holds.cost import HoldCost
    from reviewdesk.holds.summary import HoldStatus, HoldSummary


@click.group()
def hold() -> None:
    """Send all cases of a device or a slice to the desk for now, without a new release."""


@hold.command(cls=ResultCommand, epilog='Example: reviewdesk hold add --device phone-b --note "bad app update"')
@click.option("--device", metavar="D", help="The device to hold.")
@click.option("--slice", "slice_value", metavar="NAME=VALUE", help="Or one value of one of your `slices`.")
@note_option
@date_option(
    "--recall-since", "Also put its unlabelled accepted cases from this day on the worklist. Their decisions stand."
)
def add(
    device: str | None, slice_value: str | None, note: str | None, recall_since: date | None, root: Path, as_json: bool
) -> None:
    """Refer these cases from the next run on, and say what that will cost the desk."""
    from reviewdesk.holds.cost import hold_cost
    from reviewdesk.holds.placing import add_hold, subject_of
    from reviewdesk.holds.summary import summarize_holds

    if (device is None) == (slice_value is None) or "=" not in (slice_value or "="):
        raise UsageError("Say what to hold, with one of --device D and --slice NAME=VALUE, such as --slice country=DE.")
    project = open_project(root)
    name, _, value = (slice_value or f"device={device}").partition("=")
    name, value = subject_of(project, name, value)
    cost = hold_cost(project, name, value)
    placed = add_hold(project, name, value, note, recall_since)
    (summary,) = summarize_holds(project, [placed])
    lines = [f"Hold {placed.hold_id} is on {placed.subject}. From the next run, its cases are referred."]
    lines += _cost_lines(cost)
    if recall_since:
        hours = summary["recalled_open"] / project.settings.desk.cases_per_reviewer_hour
        lines.append(
            f"Recalled: {counted(summary['recalled_open'], 'accepted case')} since {placed.recall_since}, at the end "
            f"of the worklist. That is {hours:,.1f} hours of review, once."
        )
    lines.append(f"To end it: reviewdesk hold lift {placed.hold_id}")
    show(as_json, {**summary, "cost": cost}, "\n".join(lines))


@hold.command("list", cls=ResultCommand, epilog="Example: reviewdesk hold list --all")
@click.option("--all", "lifted_too", is_flag=True, help="Include the holds that were lifted.")
def list_(lifted_too: bool, root: Path, as_json: bool) -> None:
    """List the holds in force, each with what its cases' labels say about lifting it."""
    from reviewdesk.holds.summary import summarize_holds
    from reviewdesk.lake.holds import holds_in_force, read_holds

    project = open_project(root)
    found = summarize_holds(project, (read_holds if lifted_too else holds_in_force)(project))
    text = "\n".join(line for summary in found for line in _summary_lines(summary))
    show(as_json, found, text or ("There has been no hold." if lifted_too else "No hold is in force."))


@hold.command(cls=ResultCommand, epilog='Example: reviewdesk hold lift 1 --note "app fixed"')
@click.argument("hold_id", type=int, metavar="ID")
@note_option
def lift(hold_id: int, note: str | None, root: Path, as_json: bool) -> None:
    """End a hold. From the next run, the release decides its cases again.

    The cases that it referred stay on the worklist. Those that it recalled leave it, unless they have a review.
    """
    from reviewdesk.holds.placing import lift_hold
    from reviewdesk.holds.summary import summarize_holds
    from reviewdesk.lake.holds import holds_in_force

    project = open_project(root)
    before = summarize_holds(project, [each for each in holds_in_force(project) if each.hold_id == hold_id])
    lifted = lift_hold(project, hold_id, note)
    lines = [f"Hold {hold_id} on {lifted.subject} {'is' if before else 'was already'} lifted."]
    if others := [str(each.hold_id) for each in holds_in_force(project) if each.subject == lifted.subject]:
        lines.append(f"Its cases are still referred, by hold {listed(others)}.")
    elif before:
        lines.append("From the next run, the release decides its cases again.")
        if dropped := before[0]["recalled_open"]:
            lines.append(f"Its recall has ended, with {counted(dropped, 'case')} not reviewed.")
        if before[0]["verdict"] == "keep":
            lines.append("Its latest reviews still showed a risk over the target.")
    show(as_json, summarize_holds(project, [lifted])[0], "\n".join(lines))


def hold_lines(state: "HoldStatus") -> list[str]:
    """The part of `run` and `status` that shows holds, and settings that wait for a release."""
    lines = [line for summary in state["holds"] for line in _summary_lines(summary)]
    return lines + [waiting["message"] for waiting in state["waiting_settings"]]


def _summary_lines(summary: "HoldSummary") -> list[str]:
    return [summary["headline"], *(f"  {line}" for line in summary["details"])]


def _cost_lines(cost: "HoldCost | None") -> Iterator[str]:
    if cost is None:
        yield "There is no traffic yet, so its cost to the desk is unknown."
        return
    if not cost["recent_cases"]:
        yield f"No recent case matches it, so check the spelling. The commonest are {listed(cost['usual_values'])}."
        return
    yield (
        f"Cost to the desk, on the recent traffic: {counted(cost['cases_per_day'], 'more referral')} a day, and "
        f"{cost['hours_per_week']:,.1f} more reviewer-hours a week."
    )
    if cost["copes"] is not None:
        short = f"The roster is then {cost['missing_hours']:,} hours a week short."
        shifts = f"`reviewdesk staff --days {cost['days']}` lists the shifts."
        yield "The roster copes with that." if cost["copes"] else f"{short} {shifts}"
    if cost["logged"]:
        yield (
            "Its cases come with decisions in your log, and those stand. The accepted ones are put on the worklist, "
            "but only your service can stop accepting them."
        )
