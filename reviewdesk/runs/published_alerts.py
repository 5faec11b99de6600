"""Read the alerts that the last run published, and those of the runs that failed since."""

from typing import TypedDict

from reviewdesk import sql
from reviewdesk.alerts.delivery import undelivered
from reviewdesk.alerts.incidents import find_incidents
from reviewdesk.alerts.observations import Observations
from reviewdesk.database import one, records
from reviewdesk.lake.runs import last_run, read_runs
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import Project
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK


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
        alerts = failure_alerts(project) + [alert for alert in alerts if alert["kind"] != "run_failed"]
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


def failure_alerts(project: Project) -> list[Record]:
    """The `run_failed` incidents, from the lake alone."""
    return [dict(incident) for incident in find_incidents(Observations(runs=read_runs(Lake(project.lake))))]
