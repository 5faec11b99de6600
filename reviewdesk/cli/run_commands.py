"""The commands of the nightly job: `init`, `run`, `status` and `retract`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewdesk.cli.alerts_commands import alert_lines, refusal_alerts
from reviewdesk.cli.common import ResultCommand, answer_no, open_project, show, table
from reviewdesk.cli.hold_commands import hold_lines
from reviewdesk.wording import counted, printable

if TYPE_CHECKING:
    from reviewdesk.runs.status import LastNight, RunSummary, Status


@click.command(cls=ResultCommand, epilog="Example: reviewdesk init --classes good,faulty")
@click.option("--classes", metavar="A,B,...", help="The model's classes, in logit order.")
def init(classes: str | None, root: Path, as_json: bool) -> None:
    """Write reviewdesk.toml and the empty inbox. Never overwrites."""
    from reviewdesk import project

    made = project.init(root, [name.strip() for name in classes.split(",")] if classes else [])
    lines = [f"Made {name}" for name in made]
    if project.SETTINGS_FILE in made:
        names = ", ".join(project.Project(root).settings.classes)
        lines += [
            f"The classes are {names}. `classes` in {project.SETTINGS_FILE} must be your model's, in logit order.",
            "Next: put a table of scores in inbox/scores, or one of images in inbox/receipts.",
            "Then: `reviewdesk release adopt --threshold X` (for images, with --model), and `reviewdesk run`.",
        ]
    else:
        lines.append(f"{project.SETTINGS_FILE} exists already, and was left as it is.")
        lines += ["--classes was not used: edit `classes` there."] if classes else []
    show(as_json, {"project": root.resolve(), "made": made}, "\n".join(lines))


@click.command(cls=ResultCommand, epilog="Example: reviewdesk run --as-of 2026-03-04")
@click.option("--as-of", metavar="TIME", help="Which days count as complete. A bare date is its local midnight.")
@click.option("--rebuild", is_flag=True, help="Build every day again from the lake. No decision changes.")
@click.option("--reread", is_flag=True, help="Read files of cases again, to fill in a slice that was listed late.")
def run(as_of: str | None, rebuild: bool, reread: bool, root: Path, as_json: bool) -> None:
    """Run the nightly job: store new files, then check and publish the tables."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # no matrix here is large, and OpenBLAS's idle threads use CPU
    from reviewdesk.flows.nightly import run_nightly

    summary = run_nightly(root, as_of, rebuild, reread)
    lines = []
    if batches := summary["batches"]:
        lines += [table(list(batches[0]), [list(batch.values()) for batch in batches]), ""]
    if any(batch["quarantined"] for batch in batches):
        lines.append('To see the bad rows: reviewdesk query "select * from quarantine"')
    if summary["waiting"]:
        lines.append(f"Rows waiting for their image or their time: {summary['waiting']:,}. Each run tries them again.")
    lines += _ignored_lines(summary)
    if summary["status"] == "published":
        lines.append(f"Published warehouse.duckdb. Days rebuilt: {summary['days_rebuilt']:,}.")
    else:
        lines.append("Nothing new. warehouse.duckdb is up to date.")
    show(as_json, summary, "\n".join(lines + _state_lines(summary)))
    for refusal in summary["refused"]:
        click.echo(printable(refusal["message"]), err=True)
    if summary["refused"]:
        answer_no()


@click.command(cls=ResultCommand, epilog="Example: reviewdesk status --json")
def status(root: Path, as_json: bool) -> None:
    """Show the active release, the last run, last night's figures, open alerts and what to do first."""
    from reviewdesk.report.morning.pages import latest_page
    from reviewdesk.runs.status import read_status

    project = open_project(root)
    state = read_status(project, latest_page(project))
    lines = [f"Active release: {state['active_release'] or 'none. Run `reviewdesk release adopt --threshold X`.'}"]
    if last := state["last_run"]:
        started = last["started_at"][:16].replace("T", " ")
        lines.append(f"Last run: {last['status']}, started {started} UTC, as of {last['as_of']}")
        lines += [last["message"]] if last["message"] else []
    else:
        lines.append("Last run: none. Run `reviewdesk run`.")
    lines += _state_lines(state)
    lines.append(f"Cases in all: {state['cases']:,}")
    lines.append(f"Quarantined rows: {state['quarantined']:,}")
    lines.append(f"Rows waiting for their image or their time: {state['waiting']:,}")
    lines.append(f"Unmatched labels: {state['unmatched_labels']:,}")
    if state["reviews_before_arrival"]:
        lines.append(f"Reviews that end before their case reached the desk: {state['reviews_before_arrival']:,}")
    lines += _ignored_lines(state)
    lines.append(f"Refused files: {len(state['refused'])}")
    show(as_json, state, "\n".join(lines + [f"  {refusal['message']}" for refusal in state["refused"]]))


@click.command(cls=ResultCommand, epilog="Example: reviewdesk retract 3f9a0c1e5b7d2a46")
@click.argument("batch")
def retract(batch: str, root: Path, as_json: bool) -> None:
    """Withdraw a wrong batch from the next run on.

    BATCH is its id in the `batches` table. Its rows stay in the lake, and the tables become as if it had never come.
    """
    from reviewdesk.lake import batches

    found = batches.retract(open_project(root), batch)
    text = (
        f"Retracted {found.batch} ({found.file}). Run `reviewdesk run` to take it out of the tables.\n"
        "To have the same file read again, as after correcting a setting, change it: a blank line at its end is enough."
    )
    show(as_json, {"batch": found.batch, "file": found.file, "status": "retracted"}, text)


def _ignored_lines(state: "RunSummary | Status") -> list[str]:
    counts = [f"{each['files']:,} {each['reason']} (such as {each['example']})" for each in state["ignored"]]
    return [f"Ignored files: {', '.join(counts)}"] if counts else []


def _state_lines(state: "RunSummary | Status") -> list[str]:
    from reviewdesk.runs.steps import step_lines

    lines = _night_lines(state["last_night"]) if state["last_night"] else []
    lines += hold_lines(state) + alert_lines(state)
    if step := state["first_step"]:
        action, reason, command = step_lines(step)
        lines += [action, command] if step["alert_id"] in refusal_alerts(state) else [action, reason, command]
    return lines + ([f"Morning report: {state['report']}"] if state["report"] else [])


def _night_lines(night: "LastNight") -> list[str]:
    if night["basis"] is None:
        risk = "undefined, as no case was accepted"
    elif night["risk"] is None and (night["risk_low"], night["risk_high"]) == (0, 1):
        risk = "not known, as no accepted case has a label yet"
    else:
        span = f"{night['risk_low']:.2%} to {night['risk_high']:.2%}"
        if night["risk"] is None:
            risk = f"not known; the labels so far prove only that it lies from {span}"
        else:
            risk = f"{night['risk']:.2%} (95% interval {span}; {night['basis']})"
    return [
        f"{night['day']}{'' if night['complete'] else ' (not complete)'}: {counted(night['cases'], 'case')}, "
        f"{night['accepted']:,} accepted, {night['referred']:,} referred ({night['fallbacks']:,} could not be scored)",
        f"  Coverage: {night['coverage']:.1%}",
        f"  Risk: {risk}",
        f"  Sample: {counted(night['sampled'], 'case')}, {night['disputed']:,} disputed; "
        f"{counted(night['audits_open'], 'audit')} open",
        f"Cases waiting now: {night['open_cases']:,}",
    ]
