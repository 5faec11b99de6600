"""Tell each destination once that an incident opened, and once that it resolved. The lake records every attempt."""

from datetime import UTC, datetime
from typing import NamedTuple

from reviewdesk.alerts.sending import Destination, destinations
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import Project

LEDGER = "deliveries"
SINGLY = 10  # more news than this goes in one message
TONES = {"critical": "failure", "warning": "warning", "info": "info"}


class News(NamedTuple):
    event: str  # opened or resolved
    alert_id: str
    kind: str
    device: str | None
    text: str
    tone: str


def owed(alerts: list[Record], attempts: list[Record]) -> list[News]:
    """What a destination has not yet been told, given the rows of `alerts` and the attempts to reach it.

    Late data can move an incident's opening, and so its id, or do away with it. The first is no news.
    """
    told = {}
    for news in (news for attempt in attempts if not attempt["error"] for news in attempt["news"]):
        told[news["kind"], news["device"]] = news
    told = {subject: news["alert_id"] for subject, news in told.items() if news["event"] == "opened"}
    by_id = {alert["alert_id"]: alert for alert in alerts}
    still_open = {(alert["kind"], alert["device"]): alert for alert in alerts if alert["resolved_on"] is None}
    proofs = {(alert["device"], alert["opened_on"]) for alert in alerts if alert["kind"] == "risk_above_target"}

    due = []
    for (kind, device), alert_id in list(told.items()):
        tone = "success"
        if (alert := by_id.get(alert_id)) and alert["resolved_on"]:
            how = "Accepted as the new normal" if alert["accepted"] else "Resolved"
            if kind == "confident_errors" and (device, alert["resolved_on"]) in proofs:
                how, tone = "Not mended: risk_above_target took over", "warning"
            text = f"{how} on {alert['resolved_on']}. It was: {alert['cause']}"
        elif (kind, device) not in still_open:
            text = f"With the data that has come since, {kind}{f' of {device}' if device else ''} is no longer open."
        else:
            continue
        due.append(News("resolved", alert_id, kind, device, text, tone))
        del told[kind, device]
    for subject, alert in still_open.items():
        if subject not in told:
            due.append(News("opened", alert["alert_id"], *subject, alert["message"], TONES[alert["severity"]]))
    return due


def deliver(project: Project, alerts: list[Record], only: str | None = None) -> None:
    """Send what is owed, of all kinds or `only` one. A destination that fails is left until the next run."""
    lake = Lake(project.lake)
    for destination, attempts in _attempts(project):
        due = [news for news in owed(alerts, attempts) if only in (None, news.kind)]
        for bundle in [due] if len(due) > SINGLY else [[news] for news in due]:
            subject = f"{bundle[0].kind} {bundle[0].event}" if len(bundle) == 1 else f"{len(bundle)} alerts changed"
            body = "\n\n".join(f"{news.text}\n({news.kind} {news.event}, alert {news.alert_id})" for news in bundle)
            error = destination.send(title(project, subject), body, bundle[0].tone if len(bundle) == 1 else "warning")
            sent = [dict(zip(News._fields[:4], news, strict=False)) for news in bundle]
            at = datetime.now(UTC).isoformat()
            lake.append(LEDGER, {"destination": destination.key, "at": at, "news": sent, "error": error})
            if error:
                break


def undelivered(project: Project, alerts: list[Record]) -> list[Record]:
    """The destinations whose last attempt failed, and that are still owed something."""
    failed = []
    for destination, attempts in _attempts(project):
        if attempts and (error := attempts[-1]["error"]) and (due := owed(alerts, attempts)):
            message = f"Alerts could not be sent to {destination.name}: {error}. The next run tries again."
            failed.append({"destination": destination.name, "waiting": len(due), "message": message})
    return failed


def title(project: Project, subject: str) -> str:
    return f"reviewdesk ({' '.join(project.root.name.split())}): {subject}"


def _attempts(project: Project) -> list[tuple[Destination, list[Record]]]:
    configured = destinations(project.settings)
    records = Lake(project.lake).records(LEDGER) if configured else []
    return [(each, [record for record in records if record["destination"] == each.key]) for each in configured]
