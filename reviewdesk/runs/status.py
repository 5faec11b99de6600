"""The results of `reviewdesk run` and `reviewdesk status`."""

from contextlib import ExitStack, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import TypedDict, cast

import duckdb

from reviewdesk import sql
from reviewdesk.capacity.desk_summary import desk_summary
from reviewdesk.database import Database, one, records
from reviewdesk.holds.summary import HoldStatus, hold_status
from reviewdesk.lake import Lake
from reviewdesk.lake.releases import active_release_id
from reviewdesk.lake.runs import Ignored, Run, RunFields, last_run
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.runs.published_alerts import AlertStatus, alert_status
from reviewdesk.runs.steps import Step, read_steps
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK


class LastNight(TypedDict):
    """One day's figures. docs/tables.md defines them, under `daily_coverage`, `risk_between` and `hourly_queue`."""

    day: date
    complete: bool
    cases: int
    accepted: int
    referred: int
    fallbacks: int
    coverage: float
    basis: str | None
    risk: float | None
    risk_low: float | None
    risk_high: float | None
    sampled: int
    disputed: int
    audits_open: int
    backlog: float | None
    open_cases: int  # the cases waiting now


class RunSummary(RunFields, AlertStatus, HoldStatus):
    batches: list[Record]  # the rows of `batches` that this run stored
    waiting: int  # rows, in all batches
    last_night: LastNight | None
    first_step: Step | None
    report: Path | None


class Status(AlertStatus, HoldStatus):
    active_release: str | None
    last_run: RunFields | None
    last_night: LastNight | None
    refused: list[Record]
    ignored: list[Ignored]
    cases: int
    quarantined: int
    waiting: int
    unmatched_labels: int
    reviews_before_arrival: int
    first_step: Step | None
    report: Path | None


def summarize(project: Project, run: Run, report: Path | None) -> RunSummary:
    with connect(project.root) as db:
        db.execute("set variable run = ?", [run.run])
        batches, night = records(db, sql.text("queries/run_batches")), _last_night(db, run.day)
        waiting = records(db, sql.text("queries/totals"))[0]["waiting"]
    return {
        **run.brief(),
        "batches": batches,
        "waiting": waiting,
        "last_night": night,
        **alert_status(project),
        **hold_status(project),
        "first_step": next(iter(read_steps(project)), None),
        "report": report,
    }


def read_status(project: Project, report: Path | None) -> Status:
    run = last_run(Lake(project.lake))
    night, cases, quarantined, waiting, unmatched, early = None, 0, 0, 0, 0, 0
    with ExitStack() as opened:
        if run and (project.root / LINK).exists():
            db = opened.enter_context(connect(project.root))  # while it is open, further connections cost nothing
            night = _last_night(db, run.day)
            cases, quarantined, waiting, unmatched, early = db.execute(sql.text("queries/totals")).fetchall()[0]
        alerts, holds = alert_status(project), hold_status(project)
    return {
        "active_release": active_release_id(project),
        "last_run": run.brief() if run else None,
        "last_night": night,
        "refused": run.refused if run else [],
        "ignored": run.ignored if run else [],
        "cases": cases,
        "quarantined": quarantined,
        "waiting": waiting,
        "unmatched_labels": unmatched,
        "reviews_before_arrival": early,
        **alerts,
        **holds,
        "first_step": next(iter(read_steps(project)), None),
        "report": report,
    }


def _last_night(db: Database, today: date) -> LastNight | None:
    """The latest complete day that has cases, strays aside, or else the first incomplete one."""
    db.execute("set variable yesterday = ?", [today - timedelta(days=1)])
    day = one(db, sql.text("queries/last_day"))
    if day is None:
        return None
    db.execute("set variable day = ?", [day])
    night = cast(LastNight, records(db, sql.text("queries/last_night"))[0])
    with suppress(duckdb.CatalogException):  # until the first run after an upgrade, there is no `daily_desk`
        night["open_cases"] = desk_summary(db, day)["cases_waiting"]
    return night
