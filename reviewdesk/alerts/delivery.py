"""Notify each destination once when an incident opens, and once when it resolves. The lake records every attempt."""

from datetime import UTC, datetime
from typing import NamedTuple

from reviewdesk.alerts.sending import Destination, destinations
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import Project

LEDGER = "deliveries"
MAX_SEPARATE = 10  # more notifications than this are sent as one digest
TONES = {"critical": "failure", "warning": "warning", "info": "info"}


class Notification(NamedTuple):
    event: str  # opened or resolved
    alert_id: str
    kind: str
    device: str | None
    text: str
    tone: str


def pending(alerts: list[Record], attempts: list[Record]) -> list[Notification]:
    """The notifications not yet delivered to a destination, given the rows of `alerts` and its earlier attempts.

    Late data can move an incident's opening day, which changes its id, so incidents are matched by kind and device.
    """
    sent = (each for attempt in attempts if not attempt["error"] for each in attempt["news"])
    latest = {(each["kind"], each["device"]): each for each in sent}
    announced = {subject: each["alert_id"] for subject, each in latest.items() if each["event"] == "opened"}
    by_id = {alert["alert_id"]: alert for alert in alerts}
    still_open = {(alert["kind"], alert["device"]): alert for alert in alerts if alert["resolved_on"] is None}
    risk_openings = {(alert["device"], alert["opened_on"]) for alert in alerts if alert["kind"] == "risk_above_target"}

    due = []
    for (kind, device), alert_id in list(announced.items()):
        tone = "success"
        if (alert := by_id.get(alert_id)) and alert["resolved_on"]:
            how = "Accepted as the new normal" if alert["accepted"] else "Resolved"
            if kind == "confident_errors" and (device, alert["resolved_on"]) in risk_openings:
                how, tone = "Not fixed: risk_above_target took over", "warning"
            text = f"{how} on {alert['resolved_on']}. It was: {alert['cause']}"
        elif (kind, device) not in still_open:
            text = f"With the data that has come since, {kind}{f' of {device}' if device else ''} is no longer open."
        else:
            continue
        due.append(Notification("resolved", alert_id, kind, device, text, tone))
        del announced[kind, device]
    for subject, alert in still_open.items():
        if subject not in announced:
            due.append(Notification("opened", alert["alert_id"], *subject, alert["message"], TONES[alert["severity"]]))
    return due


def deliver(project: Project, alerts: list[Record], only: str | None = None, footer: str = "") -> None:
    """Send the pending notifications, or `only` those of one kind. A destination that fails is retried next run."""
    lake = Lake(project.lake)
    for destination, attempts in _attempts(project):
        due = [each for each in pending(alerts, attempts) if only in (None, each.kind)]
        for group in [due] if len(due) > MAX_SEPARATE else [[each] for each in due]:
            subject = f"{group[0].kind} {group[0].event}" if len(group) == 1 else f"{len(group)} alerts changed"
            body = "\n\n".join(f"{each.text}\n({each.kind} {each.event}, alert {each.alert_id})" for each in group)
            body = f"{body}\n\n{footer}".rstrip()
            error = destination.send(title(project, subject), body, group[0].tone if len(group) == 1 else "warning")
            sent = [dict(zip(Notification._fields[:4], each, strict=False)) for each in group]
            at = datetime.now(UTC).isoformat()
            lake.append(LEDGER, {"destination": destination.key, "at": at, "news": sent, "error": error})
            if error:
                break


def undelivered(project: Project, alerts: list[Record]) -> list[Record]:
    """The destinations whose last attempt failed, and that still have pending notifications."""
    failed = []
    for destination, attempts in _attempts(project):
        if attempts and (error := attempts[-1]["error"]) and (due := pending(alerts, attempts)):
            message = f"Alerts could not be sent to {destination.name}: {error}. The next run tries again."
            failed.append({"destination": destination.name, "waiting": len(due), "message": message})
    return failed


def title(project: Project, subject: str) -> str:
    return f"reviewdesk ({' '.join(project.root.name.split())}): {subject}"


def _attempts(project: Project) -> list[tuple[Destination, list[Record]]]:
    configured = destinations(project.settings)
    records = Lake(project.lake).records(LEDGER) if configured else []
    return [(each, [record for record in records if record["destination"] == each.key]) for each in configured]
