"""Accept the change that an alert reports as the new normal."""

from dataclasses import asdict
from datetime import UTC, datetime

from reviewdesk.alerts.kinds import KINDS, NotAcceptable
from reviewdesk.database import one
from reviewdesk.errors import Refused, UsageError
from reviewdesk.lake.acceptances import ACCEPTANCES, Acceptance, read_acceptances
from reviewdesk.lake.store import Lake
from reviewdesk.project import Project
from reviewdesk.runs.published_alerts import read_alerts
from reviewdesk.warehouse.access import connect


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
