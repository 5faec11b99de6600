"""From the warehouse's daily sums to the rows of `alerts` and `monitors`. Every day is judged again."""

from bisect import bisect_right
from collections import defaultdict
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa

from reviewdesk import sql
from reviewdesk.alerts import messages, monitors
from reviewdesk.alerts.daily_counts import POOL, DailyCounts
from reviewdesk.alerts.incidents import Incident, failures
from reviewdesk.alerts.judging import judge
from reviewdesk.alerts.operations import judge_desk, judge_intake
from reviewdesk.alerts.risk import SUMS, WINDOW_DAYS
from reviewdesk.database import Database, create, records
from reviewdesk.lake.acceptances import Acceptance
from reviewdesk.lake.runs import Run
from reviewdesk.settings import Settings
from reviewdesk.stats.arrays import Floats

TABLES = ("monitors", "alerts")
ALERTS = pa.schema(
    dict.fromkeys(["alert_id", "kind", "device", "severity", "message", "cause", "query"], pa.string())
    | {"opened_on": pa.date32(), "resolved_on": pa.date32(), "accepted": pa.bool_()}
)
REFUSALS = pa.schema({"run": pa.int64(), "file": pa.string(), "message": pa.string()})


def add_inputs(db: Database, settings: Settings, runs: list[Run]) -> None:
    """What the steps behind the alerts need: `ledger_refusals`, and a few variables."""
    refusals = [refusal | {"run": run.run} for run in runs for refusal in run.refused]
    create(db, "ledger_refusals", pa.Table.from_pylist(refusals, REFUSALS))
    last_ended = datetime.fromisoformat(runs[-1].as_of).date() - timedelta(days=1)
    desk = settings.desk.model_dump(include={"max_wait_hours", "expire_days"})
    desk["max_backlog"] = np.inf if settings.desk.max_backlog is None else settings.desk.max_backlog
    for name, value in (desk | {"last_ended": last_ended, "risk_days": WINDOW_DAYS}).items():
        db.execute(f"set variable {name} = ?", [value])


def add_judged(db: Database, settings: Settings, runs: list[Run], acceptances: list[Acceptance]) -> None:
    """`judged_alerts` and `judged_monitors`."""
    intake = records(db, "from intake_days where day <= getvariable('last_ended') order by day, file, batch")
    accepted_on = [date.fromisoformat(each.day) for each in acceptances if each.kind == "quarantine"]
    incidents = [*failures(runs), *judge_intake(intake, accepted_on)]
    tables = [monitors.SCHEMA.empty_table()]
    if days := _column(db, "from judged_days order by day"):
        history, sums = _read_history(db, days, settings, acceptances)
        max_risk = settings.policy.max_risk
        judgement = judge(history, sums, max_risk)
        since = dict(db.execute("select day, min(since) from risk_windows group by day").fetchall())
        strain = db.execute("select columns(* exclude (day))::double from desk_strain order by day").fetchnumpy()
        by_day = {name: np.ma.filled(column, np.nan) for name, column in strain.items()}
        backlogs, desk_tables = judge_desk(
            _column(db, "select day from desk_strain order by day"), days[-1], by_day, settings.desk
        )
        incidents += [*messages.incidents(judgement, max_risk, since), *backlogs]
        tables += [*monitors.monitors(judgement, max_risk), *desk_tables]
    for acceptance in acceptances:
        _resolve(incidents, acceptance)
    create(db, "judged_alerts", pa.Table.from_pylist([incident.row() for incident in incidents], ALERTS))
    create(db, "judged_monitors", pa.concat_tables(tables))


def _resolve(incidents: list[Incident], acceptance: Acceptance) -> None:
    day = date.fromisoformat(acceptance.day)
    for incident in incidents:
        was_open = incident.opened_on <= day < (incident.resolved_on or date.max)
        if was_open and (incident.kind, incident.device) == (acceptance.kind, acceptance.device):
            incident.resolved_on, incident.accepted = day, True


def _read_history(
    db: Database, days: list[date], settings: Settings, acceptances: list[Acceptance]
) -> tuple[DailyCounts, Floats]:
    counts = db.execute(sql.text("queries/alerts/counts")).fetchnumpy()
    devices, at_device = np.unique(counts.pop("device"), return_inverse=True)
    at_day = np.searchsorted(np.array(days, "datetime64[D]"), counts.pop("day"))
    grids = np.zeros((len(counts), len(days), len(devices)))
    grids[:, at_day, at_device] = list(counts.values())
    by_name = dict(zip(counts, grids, strict=True))
    risk_sums = np.array([by_name.pop(name) for name in SUMS])

    changes = defaultdict(list)
    for each in acceptances:
        changes[bisect_right(days, date.fromisoformat(each.day))].append((each.kind, each.device))
    days_pooled = dict(db.execute("select device, days_pooled from judged_devices").fetchall())
    history = DailyCounts(
        days,
        devices.tolist(),
        **by_name,
        releases=_column(db, "select releases from deciders order by day"),
        holidays=frozenset(settings.alerts.holidays),
        accepted_changes=changes,
        days_pooled=np.array([days_pooled.get(device, 0) for device in devices]),
        crowded_days=frozenset(_column(db, f"select day from daily_devices where device = '{POOL}'")),
    )
    return history, risk_sums


def _column(db: Database, query: str) -> list[Any]:
    return [value for (value,) in db.execute(query).fetchall()]
