"""`reviewdesk check`: show how a file would be read."""

from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from reviewdesk.cli.common import ResultCommand, answer_no, open_project, show, table
from reviewdesk.wording import listed

if TYPE_CHECKING:
    from reviewdesk.inbox.dry_run import FileReport

NAMES_SHOWN = 30


@click.command(cls=ResultCommand, epilog="Example: reviewdesk check scores.csv")
@click.argument("file")
@click.option(
    "--input",
    "kind",
    type=click.Choice(["receipts", "scores", "reviews", "outcomes", "roster"]),
    help="The input to read it as. Default: the one whose folder holds it, else the one that its columns suggest.",
)
def check(file: str, kind: str | None, root: Path, as_json: bool) -> None:
    """Show how a file would be read, and store nothing.

    FILE can be anywhere. It goes through the stages of `run`, as if the lake were empty, and any images that it lists
    are scored. Exits 3 if `run` would refuse or ignore it.
    """
    from reviewdesk.flows.runtime.workers import ThisMachine
    from reviewdesk.inbox.dry_run import check_file

    project = open_project(root)
    report = check_file(project, file, kind, ThisMachine())
    sections = [_heading(report), _columns(report), _rows(report), _bad_rows(report)]
    sections.append(_verdict(report, project.relative(project.inbox(report.input))))
    show(as_json, asdict(report), "\n\n".join("\n".join(lines) for lines in sections if lines))
    if report.status != "readable":
        answer_no()


def _heading(report: "FileReport") -> list[str]:
    return [f"{report.file}, read as {report.input}", f"Format: {report.format}"] if report.format else []


def _columns(report: "FileReport") -> list[str]:
    pairs = [
        (f"{theirs} (a folder)" if theirs in report.from_folders else theirs, ours)
        for ours, theirs in report.columns.items()
    ]
    lines = [indent(table(["Its column", "Read as"], pairs[:NAMES_SHOWN]), "  ")] if pairs else []
    lines += [f"  and {len(pairs) - NAMES_SHOWN:,} more"] if len(pairs) > NAMES_SHOWN else []
    left_out = [name or "(unnamed)" for name in report.left_out]
    return lines + ([f"Left out: {listed(left_out, NAMES_SHOWN)}"] if left_out else [])


def _rows(report: "FileReport") -> list[str]:
    if report.rows_read is None:
        return []
    others = {"waiting for their time or image": report.waiting, "with no answer yet": report.unanswered}
    counts = [f"{report.rows_read - report.quarantined - report.waiting:,} good", f"{report.quarantined:,} bad"]
    lines = [f"Rows: {', '.join(counts + [f'{count:,} {what}' for what, count in others.items() if count])}"]
    if report.first_time and report.last_time and report.timezone:
        first, last = (time.astimezone(ZoneInfo(report.timezone)) for time in (report.first_time, report.last_time))
        lines.append(f"Times: {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}")
        lines.append(f"Time zone: {report.timezone}, for the line above and for any time written without one")
    if report.coverage is not None:
        logged = f"{report.logged_decisions:,} decided in the log itself"
        deciders = [logged] if report.logged_decisions else []
        deciders += [f"under release {report.release}"] if report.logged_decisions != report.cases else []
        lines.append(
            f"Coverage: {report.coverage:.1%}, or {report.accepted:,} of {report.cases:,} accepted "
            f"({', the rest '.join(deciders)})"
            + (f"; {report.fallbacks:,} cannot be scored" if report.fallbacks else "")
        )
    return lines


def _bad_rows(report: "FileReport") -> list[str]:
    from reviewdesk.inbox.refusals import REMEDIES

    if not report.bad_rows:
        return []
    rows = [
        (row["line"], row["reason"], row["column_name"] or "", " ".join(row["raw"].split())[:80])
        for row in report.bad_rows
    ]
    lines = ["Bad rows, which would be quarantined:", indent(table(["Line", "Reason", "Column", "Cells"], rows), "  ")]
    for each in report.reasons:
        place = f" in {each['column_name']}" if each["column_name"] else ""
        remedy = f". {REMEDIES[each['reason']]}." if each["reason"] in REMEDIES else ""
        lines.append(f"{each['rows']:,} {each['reason']}{place}{remedy}")
    return lines


def _verdict(report: "FileReport", inbox: str) -> list[str]:
    from reviewdesk.inbox.parse.suggestions import as_setting

    if report.suggested_columns:
        cause = str(report.message).partition(" Its columns are: ")[0]
        setting = [f"  [inputs.{report.input}]", f"  {as_setting(report.suggested_columns)}"]
        return [
            f"It would be refused: {cause}",
            "If these guesses are right, put them in reviewdesk.toml, and check again:",
            "",
            *setting,
        ]
    if report.message:
        return [f"{report.file} would be {report.status}: {report.message}"]
    steps = [] if report.file.startswith(f"{inbox}/") else [f"copy it into {inbox}"]
    if report.input in ("receipts", "scores") and report.cases is None:
        model = " --model FILE" if report.input == "receipts" else ""
        steps.append(f"run `reviewdesk release adopt --threshold X{model}` (coverage needs a release)")
    return [f"It can be read. Nothing was stored. Next: {listed([*steps, 'run `reviewdesk run`'])}."]
