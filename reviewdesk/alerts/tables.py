"""From the warehouse's daily sums to the rows of `alerts` and `monitors`. Every day is judged again."""

from collections import defaultdict
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa

from reviewdesk.alerts import messages, monitors
from reviewdesk.alerts.daily_counts import DailyCounts
from reviewdesk.alerts.incidents import Incident, failures
from reviewdesk.alerts.judging import judge
from reviewdesk.alerts.operations import judge_desk, judge_intake
from reviewdesk.alerts.risk import SUMS, WINDOW_DAYS
from reviewdesk.database import Database, create, one, records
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
    if first_day := one(db, "select min(day) from judged_days"):
        history, sums = _read_history(db, first_day, settings, acceptances)
        max_risk = settings.policy.max_risk
        judgement = judge(history, sums, max_risk)
        since = dict(db.execute("select day, min(since) from risk_windows group by day").fetchall())
        strain = db.execute("select columns(* exclude (day))::double from desk_strain order by day").fetchnumpy()
        by_day = {name: np.ma.filled(column, np.nan) for name, column in strain.items()}
        backlogs, desk_tables = judge_desk(first_day, len(history), by_day, settings.desk)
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
    db: Database, first_day: date, settings: Settings, accepted: list[Acceptance]
) -> tuple[DailyCounts, Floats]:
    db.execute("""
        create table judged_devices as
        select device, row_number() over (order by device) - 1 as place
        from (select distinct device from daily_devices semi join judged_days using (day))
    """)
    devices = [device for (device,) in db.execute("select device from judged_devices order by place").fetchall()]
    days = one(db, "select count(*) from judged_days")

    def grid(source: str, day: str, *columns: str) -> Floats:
        found = db.execute(f"""
            select {day} - date '{first_day}', place, {", ".join(f"sum({name})::double" for name in columns)}
            from {source} join judged_devices using (device)
            where {day} <= getvariable('last_ended') group by all
        """).fetchnumpy()
        at_day, at_device, *values = found.values()
        sums = np.zeros((len(columns), days, len(devices)))
        sums[:, at_day, at_device] = np.array(values)
        return sums

    changes = defaultdict(list)
    for each in accepted:
        changes[(date.fromisoformat(each.day) - first_day).days + 1].append((each.kind, each.device))
    cases, taken, fallbacks = grid("daily_devices", "day", "cases", "accepted", "fallbacks")
    checks, errors, complaints = grid("label_days", "known_on", "checks", "errors", "complaints")
    releases = [names for (names,) in db.execute("select releases from deciders order by day").fetchall()]
    holidays = frozenset(settings.alerts.holidays)
    history = DailyCounts(
        first_day, devices, cases, taken, fallbacks, checks, errors, complaints, releases, holidays, changes
    )
    return history, grid("risk_windows", "day", *SUMS)
