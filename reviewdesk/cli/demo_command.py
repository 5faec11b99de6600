"""`demo`: build an example project."""

import os
import shlex
import sys
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, cast

import click
from click.core import ParameterSource

from reviewdesk.cli.common import ResultCommand, show, table
from reviewdesk.wording import counted, percent

if TYPE_CHECKING:
    from reviewdesk.demo.example_project import Demo, PeriodRisk
    from reviewdesk.release.results import Evaluation

QUERIES = (
    "select * from daily_coverage order by day desc limit 7",
    "select hour, arrivals, capacity, backlog, completed from hourly_queue where arrivals + completed > 0 limit 12",
    "select file, line, reason from quarantine",
)


@click.command(cls=ResultCommand)
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--photos",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="Capture the real receipts in this folder. An index.csv there (image,receipt_id) ties photos of one receipt.",
)
def demo(folder: Path | None, photos: Path | None, root: Path, as_json: bool) -> None:
    """Build an example project in DIR (default: ./demo), and run five weeks of traffic through it.

    It makes receipts and their captures on four simulated devices, trains a model, and builds, promotes and runs a
    release, and builds another from production. In the last days a device degrades, the mix shifts and the desk backs
    up. The morning report says why and what to do, and the demo then holds that device. Labels, devices and reviewers
    are generated. It downloads nothing, takes under three minutes, and replaces an earlier demo.

    \b
    Examples:
      reviewdesk demo
      reviewdesk demo trial --photos ~/receipts
    """
    from reviewdesk.demo.example_project import build

    named = click.get_current_context().get_parameter_source("root") is not ParameterSource.DEFAULT
    folder = folder or (root if named else Path("demo"))
    summary = build(folder, photos)
    commands = _runnable(folder, ["status", f"release show {summary['release']}", "hold list", "staff"])
    commands += [f'{command} "{query}"' for query in QUERIES for command in _runnable(folder, ["query"])]
    desk = _runnable(folder, ["desk invite you --lead", "desk serve"])
    *generated, last = summary["generated"]
    paragraphs = [
        f"The demo is in {summary['project']}.\nIts {', '.join(generated)} and {last} are generated.\n"
        f"The cases are drawn from {summary['captures']:,} captures, each many times. Yesterday's came as images; "
        "the earlier ones as a log of the release's scores for them.",
        _release(summary),
        _figures(summary["checked_days"], "every accepted case was checked, so risk is known"),
        _figures(summary["all_days"], "with a random audit standing in for the cases that nobody checked"),
        "\n  ".join(["Look next:", *commands]),
        _production_build(summary),
        _story(summary),
        _response(summary),
        _mornings(summary),
        "\n  ".join(["To work at the demo's desk, run these, and open the link that the first one prints:", *desk]),
    ]
    show(as_json, {**summary, "next": commands, "desk": desk}, "\n\n".join(paragraphs))


def _release(summary: "Demo") -> str:
    limits = summary["limits"]
    lines = [f"Release {summary['release']} accepts a case at a confidence of {summary['threshold']:.4g}."]
    if summary["conflict"]:
        lines.append(f"It was adopted uncertified, since the build met a conflict. {summary['conflict']['message']}")
    else:
        lines.append(
            f"Its risk is certified to be at most {limits['max_risk']:.0%}, with {limits['assurance']:.0%} assurance. "
            f"That target suits {summary['labelled_receipts']:,} labelled receipts; a stricter one takes more."
        )
    return "\n".join([*lines, f"Its report: {summary['report']}"])


def _production_build(summary: "Demo") -> str:
    day, result = summary["production_build"]["day"], summary["production_build"]["result"]
    if result["conflict"]:
        outcome = f"It made no release. {result['conflict']['message']}"
    else:
        found = cast("Evaluation", result["selection"])
        outcome = (
            f"It certified release {result['release']}, which would accept {percent(found['coverage'])} of the cases "
            f"at a risk of {percent(found['risk'], 2)}. A build never promotes, and the demo left it at that."
        )
    return (
        f"On {day}, `release build --from-production` used the labels that the traffic had gathered.\n"
        f"{outcome}\nIts report: {result['report']}"
    )


def _response(summary: "Demo") -> str:
    hold, steps = summary["hold"], [f"{place}. {step['action']}" for place, step in enumerate(summary["steps"], 1)]
    lines = ["\n  ".join(["This morning's report says what to do:", *steps])] if steps else []
    lines.append(f"After writing it, the demo put hold {hold['hold_id']} on {hold['device']}.")
    if cost := hold["cost"]:
        lines.append(
            f"From the next run, that brings the desk {counted(cost['cases_per_day'], 'more referral')} a day, or "
            f"{cost['hours_per_week']:,.1f} hours a week."
        )
    return "\n".join(lines)


def _story(summary: "Demo") -> str:
    found = [f"{each['opened_on']}  {each['headline']} {each['why'] or ''}".strip() for each in summary["incidents"]]
    return "\n  ".join([f"{summary['story']}\nThe alerts were told none of it, and found:", *(found or ["nothing"])])


def _mornings(summary: "Demo") -> str:
    quiet = [page for page in summary["mornings"] if page["verdict"] != "act"]
    quiet.sort(key=lambda page: page["verdict"] == "fine")
    ordinary = [f"An ordinary morning: {page['report']}" for page in quiet[-1:]]
    return "\n".join([*ordinary, f"Open this morning's report: {summary['morning_report']}"])


def _figures(period: "PeriodRisk", remark: str) -> str:
    shares = ("coverage", "risk", "risk_low", "risk_high")
    rows = [
        [row["device"], row["cases"], *(percent(row[name]) for name in shares), row["basis"]]
        for row in period["devices"]
    ]
    heading = f"From {period['first_day']} to {period['last_day']}, {remark}:"
    return f"{heading}\n{table(['device', 'cases', *shares, 'basis'], rows)}"


def _runnable(folder: Path, commands: list[str]) -> list[str]:
    """Commands that work as they are printed, even when the virtual environment is not active."""
    script = Path(sys.executable).with_name("reviewdesk")
    hidden = script.is_file() and which("reviewdesk") != str(script)
    program = shlex.quote(min(str(script), os.path.relpath(script), key=len)) if hidden else "reviewdesk"
    return [f"{program} {words} --project {shlex.quote(str(folder))}" for words in commands]
