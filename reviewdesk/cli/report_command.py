"""`report`: rewrite a morning report."""

from datetime import date
from pathlib import Path

import click

from reviewdesk.cli.common import ResultCommand, date_option, open_project, show


@click.command(cls=ResultCommand, epilog="Example: reviewdesk report --day 2026-03-03")
@date_option("--day", "Default: the last run's last day.")
def report(day: date | None, root: Path, as_json: bool) -> None:
    """Write a morning report again. Every run writes reports/index.html.

    A past day's page has that day's verdict and the incidents that were open then.
    """
    from reviewdesk.report.morning import pages

    page = pages.report(open_project(root), day)
    verdict = page["verdict"].replace("_", " ").capitalize()
    show(as_json, page, f"{verdict}. {' '.join(page['reasons'])}\nWrote {page['report']}")
