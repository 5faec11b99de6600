"""`reviewdesk alerts ...`"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from reviewdesk.cli.common import ResultCommand, answer_no, note_option, open_project, show

NOTABLE_POOL = 0.2  # of a day's cases. A large fleet's tail of rare devices is smaller, and needs no advice


@click.group()
def alerts() -> None:
    """List incidents, accept a lasting change, and test their delivery."""


@alerts.command("list", cls=ResultCommand, epilog="Example: reviewdesk alerts list --all")
@click.option("--all", "resolved_too", is_flag=True, help="Include the incidents that have resolved.")
def list_(resolved_too: bool, root: Path, as_json: bool) -> None:
    """List the open incidents, each with its cause and a query that shows the cases."""
    from reviewdesk.runs.published_alerts import read_alerts

    found = [alert for alert in read_alerts(open_project(root)) if resolved_too or not alert["resolved_on"]]
    texts = [f"{_heading(alert)}\n  {alert['cause']}\n  {alert['query']}" for alert in found]
    show(as_json, found, "\n\n".join(texts) or ("There has been no incident." if resolved_too else "None is open."))


@alerts.command(cls=ResultCommand, epilog='Example: reviewdesk alerts accept 3f9a0c1e5b --note "fax retired"')
@click.argument("alert_id")
@note_option
def accept(alert_id: str, note: str | None, root: Path, as_json: bool) -> None:
    """Accept an incident's change as the new normal.

    The next run resolves it, and its baseline starts again from the days that follow. One that has resolved
    can be accepted too, such as a change that comes back every weekend.
    """
    from reviewdesk.runs import accepting

    done = accepting.accept(open_project(root), alert_id, note)
    text = f"Accepted {done.alert_id} ({done.kind}) as normal after {done.day}. It takes effect with the next run."
    show(as_json, asdict(done), text)


@alerts.command(
    cls=ResultCommand, epilog="Example: REVIEWDESK_ALERTS__NOTIFY=json://localhost:8000 reviewdesk alerts test"
)
def test(root: Path, as_json: bool) -> None:
    """Send a test message to each URL of alerts.notify. Exits 3 if one does not take it."""
    from reviewdesk.runs.notifications import send_test

    results = send_test(open_project(root))
    lines = [
        f"{each['destination']}: {'not sent, as ' + each['error'] if each['error'] else 'sent'}." for each in results
    ]
    show(as_json, results, "\n".join(lines))
    if any(each["error"] for each in results):
        answer_no()


def refusal_alerts(state: Mapping[str, Any]) -> set[str]:
    """The ids of the open incidents that would repeat a refusal, which `run` and `status` print themselves."""
    from reviewdesk.alerts.kinds import refusal_behind

    return {alert["alert_id"] for alert in state["open_alerts"] if refusal_behind(alert, state["refused"])}


def alert_lines(state: Mapping[str, Any]) -> list[str]:
    """The alerts' part of `run` and `status`."""
    learning = " (still learning what is normal)" if state["still_learning"] else ""
    lines = [f"Open alerts: {len(state['open_alerts'])}{learning}"]
    for alert in state["open_alerts"]:
        is_brief = alert["alert_id"] in refusal_alerts(state)
        lines += [f"  {_heading(alert)}", f"    {alert['headline' if is_brief else 'cause']}"]
    if state["pooled_share"] >= NOTABLE_POOL:
        lines.append(
            f"{state['pooled_share']:.0%} of the cases come from devices too small to judge, which are pooled as "
            "(other). If `device` is a serial number, use the device's model."
        )
    return lines + [failed["message"] for failed in state["undelivered"]]


def _heading(alert: dict[str, Any]) -> str:
    days = f"{alert['opened_on']} to {alert['resolved_on']}" if alert["resolved_on"] else f"since {alert['opened_on']}"
    return f"{alert['alert_id']}  {alert['kind']} ({alert['severity']}), {days}{', accepted' * alert['accepted']}"
