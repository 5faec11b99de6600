"""Create the staging tables that the SQL reads: the ledgers, the roster and the settings."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
from cronsim import CronSim

from reviewdesk import sql
from reviewdesk.database import Database, create, one, parquet
from reviewdesk.lake import Lake, explanations, recheck_requests
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.datasets import ROSTER, TIME
from reviewdesk.lake.releases import ACTIVATIONS, BUILDS
from reviewdesk.scoring.policy import FALLBACKS
from reviewdesk.settings import Settings
from reviewdesk.settings.schema import WEEKDAYS
from reviewdesk.stats.queue import Hour, plan_queue
from reviewdesk.warehouse.lake_rows import rows_of
from reviewdesk.warehouse.planning import Plan

TEXT, COUNT = pa.string(), pa.int64()


def add_ledgers(db: Database, plan: Plan) -> None:
    """Create `ledger_batches` (changed batches and refused files) and `ledger_runs`."""
    counts = dict.fromkeys(["rows", "repeats", "referenced", "erased", "bad_rows", "unanswered", "waiting"], COUNT)
    whole: dict[str, dict] = {}
    for part in plan.changed:
        if part.part:
            sums = {name: whole[part.batch][name] + getattr(part, name) for name in counts}
            whole[part.batch] |= sums | {"waiting": part.waiting}
        else:
            whole[part.batch] = vars(part) | {"status": plan.manifest.batches[part.name][0]}
    batches = list(whole.values())
    batches += [refusal | dict.fromkeys(counts, 0) | {"status": "refused"} for refusal in plan.runs[-1].refused]
    texts = dict.fromkeys(["batch", "kind", "file", "status", "stored_at", "message"], TEXT)
    counts |= {"run": COUNT, "format_version": COUNT}
    create(db, "ledger_batches", pa.Table.from_pylist(batches, pa.schema(texts | counts)))
    db.execute("create table touched_batch as select batch from ledger_batches")
    if plan.base:
        db.execute("insert into touched_batch select batch from base.batches where status = 'refused'")

    db.execute("set variable as_of_hour = date_trunc('hour', ?::timestamptz)", [plan.runs[-1].as_of])
    texts = dict.fromkeys(["started_at", "as_of", "timezone", "status", "release", "message"], TEXT)
    counts = dict.fromkeys(["run", "batches_stored", "files_refused", "days_rebuilt"], COUNT)
    rows = [run.brief() | {"files_refused": len(run.refused)} for run in plan.runs]
    create(db, "ledger_runs", pa.Table.from_pylist(rows, pa.schema(texts | counts | {"seconds": pa.float64()})))


def add_figures(db: Database, plan: Plan) -> None:
    """Create `ledger_figures` and `touched_run`, for the runs whose records the base had not seen."""
    runs = plan.runs[one(db, "select max(run) from base.runs") - 1 :] if plan.base else plan.runs
    counts = dict.fromkeys(["cases", "labelled", "errors", "pending"], COUNT)
    risks = dict.fromkeys(["risk", "risk_low", "risk_high"], pa.float64())
    figures = pa.list_(pa.struct({"day": TEXT, **counts, "basis": TEXT, **risks}))
    by_run = pa.Table.from_pylist(list(map(vars, runs)), pa.schema({"run": COUNT, "figures": figures}))
    days = f"select run, unnest(figures, recursive := true) from {create(db, 'touched_run', by_run)}"
    create(db, "ledger_figures", f"(select * replace (day::date as day) from ({days}))")


def add_releases(db: Database, lake: Lake) -> None:
    """Create `ledger_releases`: every build, adoption, promotion and rollback."""
    rows = [row | {"sequence": n} for ledger in (BUILDS, ACTIVATIONS) for n, row in enumerate(lake.records(ledger))]
    columns = (
        dict.fromkeys(["at", "action", "release", "conflict", "message", "model_revision", "always_review"], TEXT)
        | {"device_thresholds": TEXT}
        | dict.fromkeys(["certified", "has_model"], pa.bool_())
        | dict.fromkeys(["sequence", "test_looks"], COUNT)
        | dict.fromkeys(["threshold", "temperature", "max_risk", "assurance", "min_coverage"], pa.float64())
        | dict.fromkeys(["test_coverage", "test_risk", "test_risk_low", "test_risk_high"], pa.float64())
    )
    create(db, "ledger_releases", pa.Table.from_pylist(rows, pa.schema(columns)))


def add_explanations(db: Database, lake: Lake) -> None:
    """Create `ledger_explanations` and `lake_explanations`: every occlusion test, and its measurements."""
    tests = [record | record["protocol"] for record in lake.records(explanations.LEDGER)]
    texts = dict.fromkeys(["release", "created_at", "verdict", "target"], TEXT)
    counts = dict.fromkeys(["explanation", "patch", "stride", "seed", "rows"], COUNT)
    create(db, "ledger_explanations", pa.Table.from_pylist(tests, pa.schema(texts | counts)))
    if tests:
        db.execute(f"create view lake_explanations as from {parquet(explanations.files(lake, tests))}")
    else:
        create(db, "lake_explanations", explanations.SCHEMA.empty_table())


def add_rechecks(db: Database, lake: Lake) -> None:
    """Create `lake_rechecks`: the labelled cases that each build sent to adjudication."""
    if paths := recheck_requests.request_files(lake, recheck_requests.requests(lake)):
        db.execute(f"create view lake_rechecks as from {parquet(paths)}")
    else:
        create(db, "lake_rechecks", recheck_requests.SCHEMA.empty_table())


def add_settings(db: Database, settings: Settings) -> None:
    for name, value in {
        "timezone": settings.timezone,
        "variable fallbacks": list(FALLBACKS),
        "variable arrival": settings.desk.arrival,
        "variable confirm": settings.audit.confirm,
        "variable miss_rate": float(settings.audit.miss_rate),
        "variable audit_rate": float(settings.audit.rate),
        "variable second_review_rate": float(settings.desk.second_review_rate),
        "variable max_risk": float(settings.policy.max_risk),
        "variable slices": ["device", *settings.slices],
    }.items():
        db.execute(f"set {name} = ?", [value])


def add_desk(db: Database, lake: Lake, settings: Settings, batches: list[Batch]) -> None:
    """Create `shifts`, `lake_roster` from these batches, and the SQL function `plan_queue`."""
    desk = settings.desk
    db.execute("set variable cases_per_reviewer_hour = ?::double", [desk.cases_per_reviewer_hour])
    db.execute(f"""
        create table lake_roster as from {rows_of(db, lake, ROSTER, batches)};
        create table shifts (weekdays int[], starts time, ends time, reviewers double, since date, until date);
    """)
    for shift in desk.shifts:
        weekdays = [WEEKDAYS.index(day) + 1 for day in shift.days]
        row = [weekdays, shift.start, shift.end, shift.reviewers, shift.since, shift.until]
        db.execute("insert into shifts values (?, ?, ?, ?, ?, ?)", row)

    def planned(arrivals: list[float], urgent: list[float], capacity: list[float | None]) -> list[dict | None]:
        return [hour and hour._asdict() for hour in plan_queue(arrivals, urgent, capacity, desk.max_backlog)]

    numbers = db.list_type(db.sqltype("double"))
    hours = db.list_type(db.struct_type(dict.fromkeys(Hour._fields, db.sqltype("double"))))
    db.create_function("plan_queue", planned, [numbers] * 3, hours)


def add_previous_queue(db: Database, plan: Plan) -> None:
    """Create `previous_desk_inputs` and `previous_hourly_queue`, from which the queue goes on. Empty in a rebuild."""
    if plan.base:
        db.execute("""
            create view previous_desk_inputs as from base.desk_inputs;
            create view previous_hourly_queue as from base.hourly_queue;
        """)
    else:
        db.execute("""
            create table previous_desk_inputs (day date, inputs hugeint);
            create table previous_hourly_queue (
                hour timestamptz, day date, referred bigint, audits bigint, arrivals bigint, completed bigint,
                capacity double, backlog double, urgent_backlog double
            );
        """)


def add_ageing(db: Database, plan: Plan, expire_days: int) -> None:
    """Create `previous_ageing_referrals`, and `ageing_since`: the first day whose pending referrals may have aged.

    A run for an earlier date than the base's makes days age again whose referrals were dropped. Those are touched.
    """
    span = timedelta(days=expire_days + 2)
    since = base_since = plan.runs[-1].day - span
    if plan.base:
        base_since = one(db, "select arg_max(as_of, run)::date from base.runs") - span
        db.execute(f"""
            create view previous_ageing_referrals as from base.ageing_referrals;
            insert into touched_day
            select distinct day from base.rejected_outcomes anti join touched_day using (day)
            where pending > 0 and day >= '{since}' and day < '{base_since}';
        """)
    else:
        columns = "day date, device varchar, waits double[], pending_arrivals double[]"
        db.execute(f"create table previous_ageing_referrals ({columns})")
    db.execute("set variable ageing_since = ?", [min(since, base_since)])


def add_schedule(db: Database, settings: Settings, days: list[date]) -> None:
    """Create the macro `arrival_time`, and `scheduled_runs`: each day's run times and the first one after it."""
    db.execute(sql.text("macros/arrival"))
    zone = ZoneInfo(settings.timezone)
    times: list[list[datetime]] = []
    for day in days:
        times.append([])
        for run_at in CronSim(settings.schedule, datetime.combine(day, time(), zone) - timedelta(seconds=1)):
            times[-1].append(run_at.astimezone(UTC))  # importing pandera makes pyarrow ignore offsets
            if run_at.date() > day:
                break
    create(
        db, "scheduled_runs", pa.table([days, times], schema=pa.schema({"day": pa.date32(), "times": pa.list_(TIME)}))
    )
