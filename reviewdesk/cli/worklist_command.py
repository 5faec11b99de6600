"""`worklist`: what the desk should review next."""

import re
import sys
from pathlib import Path

import click

from reviewdesk.cli.common import ResultCommand, open_project, show, table
from reviewdesk.errors import UsageError


def _share(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    found = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("write K/N with K from 1 to N, such as 2/6 for the second of six lists.")
    return int(found[1]), int(found[2])


@click.command(
    cls=ResultCommand, epilog="Example: reviewdesk worklist --reviewer kim --limit 50 --format xlsx > kim.xlsx"
)
@click.option("--limit", type=click.IntRange(min=0), metavar="N", help="List only the first N cases.")
@click.option("--reviewer", metavar="NAME", help="Fill in this name, and leave out the cases that they have answered.")
@click.option("--share", metavar="K/N", callback=_share, help="List the Kth of N parts that do not overlap.")
@click.option("--adjudicate", is_flag=True, help="List the lead's adjudication queue, as a sheet for inbox/outcomes.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "xlsx", "json"]),
    default="table",
    help="How the list is written to standard output.",
)
def worklist(
    limit: int | None,
    reviewer: str | None,
    share: tuple[int, int] | None,
    adjudicate: bool,
    form: str,
    root: Path,
    as_json: bool,
) -> None:
    """List what the desk should review next, urgent cases first.

    Fill in reviewer and label, which is a class or "cannot judge", and put the file in inbox/reviews. started_at and
    finished_at are optional.
    """
    from reviewdesk import sheets
    from reviewdesk.desk.worklist import Share, read_adjudications, read_worklist
    from reviewdesk.names import CANNOT_JUDGE

    form = "json" if as_json else form
    if form == "xlsx" and sys.stdout.isatty():
        raise UsageError("A workbook is not for a terminal. Send it to a file: add > worklist.xlsx")
    if adjudicate and reviewer:
        raise UsageError("An adjudication sheet has no reviewer. Leave out --reviewer or --adjudicate.")
    project, part = open_project(root), Share(*share) if share else None
    header, rows = (
        read_adjudications(project, limit, part) if adjudicate else read_worklist(project, limit, reviewer, part)
    )
    if form == "json":
        show(True, [dict(zip(header, row, strict=True)) for row in rows], "")
    elif form == "csv":
        sys.stdout.buffer.write(sheets.as_csv(header, rows))
    elif form == "xlsx":
        sys.stdout.buffer.write(sheets.as_workbook(header, rows, {"label": [*project.settings.classes, CANNOT_JUDGE]}))
    elif rows:
        filled = [index for index in range(len(header)) if any(row[index] is not None for row in rows)]
        click.echo(table([header[index] for index in filled], [[row[index] or "" for index in filled] for row in rows]))
    else:
        click.echo("Nothing is waiting for adjudication." if adjudicate else "The worklist is empty.")
