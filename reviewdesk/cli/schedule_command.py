"""`reviewdesk schedule`"""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from reviewdesk.cli.common import Command, open_project, project_option


@click.command(cls=Command, epilog="Example: reviewdesk schedule --port 4300")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4200,
    metavar="N",
    help="The UI's port on 127.0.0.1. Default: 4200.",
)
@project_option
def schedule(port: int, root: Path) -> None:
    """Keep the nightly job on its schedule, with Prefect's server and UI.

    The job runs at `schedule` in the settings, one run at a time, until you stop this command with Ctrl-C or SIGTERM.
    """
    from cronsim import CronSim

    from reviewdesk.flows.runtime.server import serve_schedule

    project = open_project(root)

    def ready(url: str) -> None:
        settings = project.settings
        due = next(CronSim(settings.schedule, datetime.now(ZoneInfo(settings.timezone))))
        click.echo(f"The next run is at {due:%Y-%m-%d %H:%M} {settings.timezone}. Runs are shown at {url}")
        click.echo(f"Its password is the text of {project.work / 'prefect/login'}. Stop with Ctrl-C.")

    with suppress(KeyboardInterrupt):
        serve_schedule(project, port, ready)
