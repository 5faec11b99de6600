"""Send the published alerts, and the news of a failed run."""

import logging
from contextlib import suppress

from reviewdesk.alerts.delivery import deliver, title, undelivered
from reviewdesk.alerts.sending import destinations
from reviewdesk.database import one
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake.runs import failure_message, is_backdated, read_runs
from reviewdesk.lake.store import Lake, Record
from reviewdesk.project import Project
from reviewdesk.runs.published_alerts import failure_alerts, read_alerts
from reviewdesk.runs.steps import read_steps, step_lines
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK

log = logging.getLogger(__name__)


def notify(project: Project) -> None:
    """Send the pending notifications. An error here is logged, and does not fail the run."""
    if not project.settings.alerts.notify:
        return
    try:
        deliver(project, failure_alerts(project), only="run_failed")  # first, since it needs no warehouse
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
        incidents = failure_alerts(project)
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
