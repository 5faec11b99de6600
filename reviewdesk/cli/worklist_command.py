"""`worklist`: what the desk should review next."""

import sys
from pathlib import Path

import click

from reviewdesk.cli.common import Command, json_option, project_option, show, table
from reviewdesk.errors import UsageError


@click.command(cls=Command, epilog="Example: reviewdesk worklist --reviewer kim --limit 50 --format xlsx > kim.xlsx")
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="List only the first N cases.")
@click.option("--reviewer", metavar="NAME", help="Fill in this name, and leave out the cases that they have answered.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "xlsx", "json"]),
    default="table",
    help="How the list is written to standard output.",
)
@project_option
@json_option
def worklist(limit: int | None, reviewer: str | None, form: str, root: Path, as_json: bool) -> None:
    """List what the desk should review next, urgent cases first.

    Fill in label, reviewer and finished_at, and put the file in inbox/reviews.
    """
    from reviewdesk import sheets
    from reviewdesk.desk.worklist import read_worklist
    from reviewdesk.project import Project

    form = "json" if as_json else form
    if form == "xlsx" and sys.stdout.isatty():
        raise UsageError("A workbook is not for a terminal. Send it to a file: add > worklist.xlsx")
    project = Project(root)
    header, rows = read_worklist(project, limit, reviewer)
    if form == "json":
        show(True, [dict(zip(header, row, strict=True)) for row in rows], "")
    elif form == "csv":
        sys.stdout.buffer.write(sheets.as_csv(header, rows))
    elif form == "xlsx":
        sys.stdout.buffer.write(sheets.as_workbook(header, rows, {"label": project.settings.classes}))
    elif rows:
        filled = [index for index in range(len(header)) if any(row[index] is not None for row in rows)]
        click.echo(table([header[index] for index in filled], [[row[index] or "" for index in filled] for row in rows]))
    else:
        click.echo("The worklist is empty.")
