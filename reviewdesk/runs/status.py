"""Where a project stands."""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from reviewdesk.database import Database, literal, one, records
from reviewdesk.lake import Lake
from reviewdesk.lake.runs import last_run
from reviewdesk.project import Project
from reviewdesk.runs.notifications import alert_status
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK


def read_status(project: Project) -> dict[str, Any]:
    lake = Lake(project.lake)
    run, activation = last_run(lake), lake.latest("activations")
    status: dict[str, Any] = {
        "active_release": activation["release"] if activation else None,
        "last_run": run.brief() if run else None,
        "last_night": None,
        "refused": run.refused if run else [],
        "cases": 0,
        "quarantined": 0,
        "unmatched_labels": 0,
        "reviews_before_arrival": 0,
    }
    if run and (project.root / LINK).exists():
        with connect(project.root) as db:
            status |= {
                "last_night": last_night(db, datetime.fromisoformat(run.as_of).astimezone(ZoneInfo(run.timezone))),
                "cases": one(db, "select coalesce(sum(cases), 0) from daily_coverage"),
                "quarantined": one(db, "select count(*) from quarantine"),
                "unmatched_labels": one(db, "select count(*) from unmatched_labels"),
                "reviews_before_arrival": one(db, "select coalesce(max(before_arrival), 0) from reviewer_quality"),
            }
    return status | alert_status(project)


def last_night(db: Database, as_of: datetime) -> dict[str, Any] | None:
    """The figures of the latest day with cases that had ended by `as_of`; if none had, of the first that has not."""
    yesterday = literal(as_of.date() - timedelta(days=1))
    day = one(db, f"select coalesce(max(day) filter (day <= {yesterday}), min(day)) from daily_devices")
    if day is None:
        return None
    query = f"""
        select
            day, day <= {yesterday} as complete, days.cases, days.accepted, referred, fallbacks, days.coverage,
            basis, risk, risk_low, risk_high, sampled, disputed, audits_open, backlog, open_cases
        from daily_coverage as days, risk_between('{day}', '{day}'),
            (select backlog, open_cases from hourly_queue where day = '{day}' order by hour desc limit 1)
        where day = '{day}' and device = '(all)' and predicted_class = '(all)'
    """
    return records(db, query)[0]
