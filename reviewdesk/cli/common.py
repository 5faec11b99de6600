"""What all commands share: `--project`, `--json`, and how results and errors are printed.

Commands import what they need inside their functions, so that `--help` loads nothing but click.
"""

import json
import logging
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.wording import printable

if TYPE_CHECKING:
    from reviewdesk.project import Project

project_option = click.option(
    "--project",
    "root",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    envvar="REVIEWDESK_PROJECT",
    metavar="DIR",
    help="The project's folder. Default: REVIEWDESK_PROJECT, else the current folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON document.")
note_option = click.option("--note", metavar="TEXT", help="Why. It is kept in the lake.")


def date_option(name: str, help: str) -> Any:
    """An option whose value is a `date`, written as 2026-03-02."""

    def as_date(ctx: click.Context, param: click.Parameter, moment: datetime | None) -> date | None:
        return moment.date() if moment else None

    return click.option(name, type=click.DateTime(["%Y-%m-%d"]), callback=as_date, metavar="DATE", help=help)


class Command(click.Command):
    """A command that turns an expected error into a message and an exit status, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        logger = logging.getLogger("reviewdesk")
        logger.setLevel(logging.INFO)
        logger.handlers, logger.propagate = [_ToStandardError()], False
        try:
            if (root := ctx.params.get("root")) and (root / ".reviewdesk/erasing").exists():
                open_project(root)  # also for the commands that would not open it, such as `query`
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ReviewdeskError, OSError, MemoryError) as error:
            message = str(error) or "The machine ran out of memory. Free some, and try again."
            click.echo(printable(message), err=True)
            if ctx.params.get("as_json"):
                click.echo(json.dumps({"status": "failed", "message": message}))
            ctx.exit(getattr(error, "exit_status", 1))


class ResultCommand(Command):
    """A command with a result. Its function also gets `--project` as `root`, and `--json` as `as_json`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        json_option(project_option(self))


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(printable(record.getMessage()), err=True)


def open_project(root: Path) -> "Project":
    """The project, with any erasure finished that a killed command or another machine began."""
    from reviewdesk.erasure.finishing import finish_unless_busy
    from reviewdesk.project import Project

    finish_unless_busy(Project(root))
    return Project(root)


def show(as_json: bool, document: Any, text: str) -> None:
    """Print a command's result: `document` for programs, or `text` for people."""
    click.echo(json.dumps(document, indent=2, default=as_text) if as_json else printable(text))


def answer_no() -> NoReturn:
    """Exit with status 3, after the command has shown a negative result."""
    click.get_current_context().exit(Refused.exit_status)


def as_text(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns. Text that looks like a number, such as the id 007, is left as it is."""
    from tabulate import tabulate

    rows = list(rows)
    numeric = [any(type(row[column]) in (int, float) for row in rows) for column in range(len(headers))]
    align = ["right" if number else "left" for number in numeric]
    cells = [[_cell(value) for value in row] for row in rows]
    return tabulate(cells, headers, disable_numparse=True, colalign=align if rows else None)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.1f}"
    return "NULL" if value is None else printable(str(value))
