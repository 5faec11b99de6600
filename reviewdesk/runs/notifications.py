"""The published alerts: show them, send them, and accept a change."""

import logging
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TypedDict

from reviewdesk import sql
from reviewdesk.alerts.delivery import deliver, title, undelivered
from reviewdesk.alerts.incidents import find_incidents
from reviewdesk.alerts.kinds import KINDS, NotAcceptable
from reviewdesk.alerts.observations import Observations
from reviewdesk.alerts.sending import destinations
from reviewdesk.database import one, records
from reviewdesk.errors import Refused, ReviewdeskError, UsageError
from reviewdesk.lake.acceptances import ACCEPTANCES, Acceptance, read_acceptances
from reviewdesk.lake.runs import failure_message, is_backdated, last_run, read_runs
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import Project
from reviewdesk.runs.steps import read_steps, step_lines
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK

log = logging.getLogger(__name__)


class AlertStatus(TypedDict):
    open_alerts: list[Record]  # rows of `alerts`
    still_learning: bool  # coverage has no baseline yet
    pooled_share: float  # of the last judged day's cases, from devices too small to judge
    undelivered: list[Record]  # destinations that could not be reached


def read_alerts(project: Project) -> list[Record]:
    """Every incident, oldest first. Those of failed runs come from the lake, if the warehouse may predate them."""
    alerts, run, published = [], last_run(Lake(project.lake)), None
    if (project.root / LINK).exists():
        with connect(project.root) as db:
            alerts = records(db, "from alerts order by kind != 'run_failed', kind, device")
            published = one(db, "select max(run) from runs")
    if not run or run.run != published or run.status == "failed":
        alerts = _failures(project) + [alert for alert in alerts if alert["kind"] != "run_failed"]
    return sorted(alerts, key=lambda alert: alert["opened_on"])


def alert_status(project: Project) -> AlertStatus:
    alerts, state, pooled = read_alerts(project), None, 0.0
    if (project.root / LINK).exists():
        with connect(project.root) as db:
            state = one(db, "select arg_max(state, day) from monitors where monitor = 'coverage' and device is null")
            pooled = one(db, sql.text("queries/alerts/pooled_share"))
    return {
        "open_alerts": [alert for alert in alerts if alert["resolved_on"] is None],
        "still_learning": state in (None, "learning"),
        "pooled_share": pooled,
        "undelivered": undelivered(project, alerts),
    }


def notify(project: Project) -> None:
    """Send the pending notifications. An error here is logged, and does not fail the run."""
    if not project.settings.alerts.notify:
        return
    try:
        deliver(project, _failures(project), only="run_failed")  # first, since it needs no warehouse
        if (project.root / LINK).exists():
            with connect(project.root) as db:
                runs = read_runs(Lake(project.lake))[: one(db, "select max(run) from runs")]
            if runs and not is_backdated(runs):
                steps = read_steps(project)
                deliver(project, read_alerts(project), footer="\n".join(step_lines(steps[0])) if steps else "")
    except (ReviewdeskError, OSError) as error:
        log.warning(f"Alerts could not be sent, or not recorded: {error}")


def notify_failure(project: Project, error: BaseException) -> None:
    """Send the `run_failed` incident, or a one-off message if the lake lacks it or cannot say what was sent."""
    notify(project)
    recorded = False
    with suppress(ReviewdeskError, OSError):
        incidents = _failures(project)
        for failed in undelivered(project, incidents):
            log.warning(failed["message"])
        recorded = any(incident["resolved_on"] is None for incident in incidents)
    if not recorded and not isinstance(error, UsageError):
        for destination in destinations(project.settings):
            destination.send(title(project, "run_failed"), f"A run failed: {failure_message(error)}", "failure")


def send_test(project: Project) -> list[Record]:
    if not (configured := destinations(project.settings)):
        raise UsageError(
            "There is nowhere to send to. Put Apprise URLs in REVIEWDESK_ALERTS__NOTIFY, or under [alerts]."
        )
    body = "This is a test. Incidents will be reported here, once when they open and once when they resolve."
    return [{"destination": each.name, "error": each.send(title(project, "test"), body)} for each in configured]


def accept(project: Project, alert_id: str, note: str | None) -> Acceptance:
    """Make an incident's level the new baseline, from the next run on. Idempotent."""
    with project.lock():
        lake, wanted = Lake(project.lake), alert_id.strip().lower()
        if earlier := [each for each in read_acceptances(lake) if each.alert_id == wanted]:
            return earlier[0]
        alert = next((alert for alert in read_alerts(project) if alert["alert_id"] == wanted), None)
        if alert is None:
            raise UsageError(f'"{alert_id}" is not the id of an alert. `reviewdesk alerts list --all` shows them.')
        acceptable = KINDS[alert["kind"]].accept
        if alert["resolved_on"] and acceptable == "while_open":
            raise Refused(f"Alert {wanted} resolved on {alert['resolved_on']}, so there is nothing to accept.")
        if isinstance(acceptable, NotAcceptable):
            raise Refused(f"Alert {wanted} is {alert['kind']}, which cannot become normal. {acceptable.way_out}")
        with connect(project.root) as db:
            day = one(db, "select least(arg_max(as_of, run), now())::date - 1 from runs")  # in case of a fast clock
        acceptance = Acceptance(wanted, alert["kind"], alert["device"], str(day), datetime.now(UTC).isoformat(), note)
        lake.append(ACCEPTANCES, asdict(acceptance))
        return acceptance


def _failures(project: Project) -> list[Record]:
    return [dict(incident) for incident in find_incidents(Observations(runs=read_runs(Lake(project.lake))))]
