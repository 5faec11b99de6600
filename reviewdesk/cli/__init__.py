"""The command line. Each command is a thin call into the library."""

import atexit
import gc
import sys

import click

from reviewdesk.cli.alerts_commands import alerts
from reviewdesk.cli.check_command import check
from reviewdesk.cli.demo_command import demo
from reviewdesk.cli.desk_commands import desk
from reviewdesk.cli.erase_command import erase
from reviewdesk.cli.explain_command import explain
from reviewdesk.cli.export_command import export
from reviewdesk.cli.hold_commands import hold
from reviewdesk.cli.query_command import query
from reviewdesk.cli.release_commands import release
from reviewdesk.cli.report_command import report
from reviewdesk.cli.run_commands import init, retract, run, status
from reviewdesk.cli.schedule_command import schedule
from reviewdesk.cli.staff_command import staff
from reviewdesk.cli.training_commands import split, train
from reviewdesk.cli.worklist_command import worklist


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="reviewdesk")
def main() -> None:
    """Run the hand-off between a classifier and its review desk, and measure it.

    Start with `reviewdesk demo`, or with `reviewdesk init` for your own data.
    """
    # The libraries make millions of objects that live to the end. Looking through them for garbage costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.setswitchinterval(0.0005)  # or each SQL statement would wait 5 ms for a thread that runs Python


for command in (
    *(demo, init, check, run, status, query, export, retract, erase, report, alerts, schedule),
    *(split, train, release, hold, explain),
    *(desk, worklist, staff),
):
    main.add_command(command)
