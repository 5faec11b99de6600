"""From the warehouse's daily sums to the rows of `alerts` and `monitors`."""

import hashlib
import json
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reviewdesk import sql
from reviewdesk.alerts import monitors
from reviewdesk.alerts.causes import CauseFinder
from reviewdesk.alerts.checkpoint import Checkpoint
from reviewdesk.alerts.daily_counts import DailyCounts
from reviewdesk.alerts.incidents import find_incidents
from reviewdesk.alerts.judging import judge
from reviewdesk.alerts.observations import Observations
from reviewdesk.alerts.operations import DeskLoad, IntakeRow
from reviewdesk.alerts.risk import RATES, SUMS, WINDOWS, Samples
from reviewdesk.database import Database, create, records
from reviewdesk.files import read_cache
from reviewdesk.lake.acceptances import Acceptance
from reviewdesk.lake.runs import Run
from reviewdesk.settings import Settings

DAY = timedelta(days=1)
TABLES = ("monitors", "alerts")
ALERTS = pa.schema(
    dict.fromkeys(["alert_id", "kind", "device", "severity", "message", "cause", "query"], pa.string())
    | dict.fromkeys(["headline", "why", "slice", "slice_value", "photo_property", "follows"], pa.string())
    | dict.fromkeys(["opened_on", "resolved_on", "began_on"], pa.date32())
    | {"accepted": pa.bool_(), "photo_before": pa.float64(), "photo_after": pa.float64()}
)
REFUSALS = pa.schema({"run": pa.int64(), "file": pa.string(), "message": pa.string()})


class Files(NamedTuple):
    root: Path
    cases: dict[str, list[str]]  # by day, relative to `root`
    base: Path | None  # the folder of the version whose rows are kept, with the alerts' caches. None for a rebuild
    draft: Path  # the new version's


def add_inputs(db: Database, settings: Settings, runs: list[Run]) -> None:
    """Create the table `ledger_refusals` and the variables that the alerts' SQL steps read."""
    refusals = [refusal | {"run": run.run} for run in runs for refusal in run.refused]
    create(db, "ledger_refusals", pa.Table.from_pylist(refusals, REFUSALS))
    desk = settings.desk.model_dump(include={"max_wait_hours", "expire_days"})
    desk["max_backlog"] = np.inf if settings.desk.max_backlog is None else settings.desk.max_backlog
    for name, value in (desk | {"last_ended": runs[-1].day - DAY, "risk_windows": list(WINDOWS)}).items():
        db.execute(f"set variable {name} = ?", [value])


def add_judged(db: Database, settings: Settings, runs: list[Run], acceptances: list[Acceptance], files: Files) -> None:
    """Create the tables `judged_alerts` and `judged_monitors`, once the SQL steps have run."""
    acceptances = [replace(each, device=each.device and settings.device_of(each.device)) for each in acceptances]
    intake = [IntakeRow(**row) for row in records(db, "from intake_days order by day, file, batch")]
    judgement, desk = None, _read_desk(db, settings, runs[-1].day - DAY)
    checkpoint_name, causes_name = _cache_names()
    if counts := _read_counts(db, settings, runs, acceptances):
        max_risk = settings.policy.max_risk
        checkpoint = Checkpoint(counts[0], files.base and files.base / checkpoint_name, salt=str(max_risk))
        judgement = judge(*counts, max_risk, checkpoint)
        checkpoint.save(files.draft / checkpoint_name)
    cached = read_cache(files.base / causes_name) if files.base else {}
    causes = CauseFinder(db, files.cases, files.root, settings.slices, cached)
    incidents = find_incidents(Observations(runs, intake, acceptances, judgement, desk, causes))
    (files.draft / causes_name).write_text(json.dumps(causes.found))
    create(db, "judged_alerts", pa.Table.from_pylist(incidents, ALERTS))
    tables = [*monitors.desk_monitors(desk), *(monitors.monitors(judgement) if judgement else ())]
    create(db, "judged_monitors", pa.concat_tables(tables))


def _cache_names() -> tuple[str, str]:
    """Of the checkpoint and of the causes. They name the code that writes them, so an upgrade finds neither."""
    package = Path(__file__).parents[1]
    code = [*package.glob("alerts/*.py"), *package.glob("stats/*.py"), *sql.FOLDER.glob("queries/alerts/*.sql")]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(code))).hexdigest()[:12]
    return f"charts-{version}.npz", f"causes-{version}.json"


def _read_counts(
    db: Database, settings: Settings, runs: list[Run], acceptances: list[Acceptance]
) -> tuple[DailyCounts, Samples] | None:
    """None until a day with cases has ended."""
    if not (day_rows := records(db, sql.text("queries/alerts/days"))):
        return None
    days = [row["day"] for row in day_rows]
    counts = db.execute(sql.text("queries/alerts/counts")).fetchnumpy()
    risk = db.execute(sql.text("queries/alerts/risk_sums")).fetchnumpy()
    devices = np.unique(np.concatenate([counts["device"], risk["device"]]))

    def cells(rows: dict[str, Any]) -> tuple[Any, Any]:
        at_day = np.searchsorted(np.array(days, "datetime64[D]"), rows.pop("day"))
        return at_day, np.searchsorted(devices, rows.pop("device"))

    at_day, at_device = cells(counts)
    grids = np.zeros((len(counts), len(days), len(devices)))
    grids[:, at_day, at_device] = list(counts.values())
    by_name = dict(zip(counts, grids, strict=True))
    sums = np.zeros((len(SUMS), len(WINDOWS), len(days), len(devices)))
    sums[:, np.searchsorted(WINDOWS, risk["size"]), *cells(risk)] = [risk[name] for name in SUMS]
    samples = Samples(sums.cumsum(1), np.array([[[row[name]] for row in day_rows] for name in RATES]))

    changes = defaultdict(list)
    for each in acceptances:
        changes[bisect_right(days, date.fromisoformat(each.day))].append((each.kind, each.device))
    days_pooled = dict(db.execute("select device, days_pooled from judged_devices").fetchall())
    history = DailyCounts(
        days,
        devices.tolist(),
        **by_name,
        releases=[row["releases"] for row in day_rows],
        holidays=frozenset(settings.alerts.holidays),
        accepted_changes=changes,
        days_pooled=np.array([days_pooled.get(device, 0) for device in devices]),
        crowded_days=frozenset(row["day"] for row in day_rows if row["is_crowded"]),
        sampled_since={row["day"]: row["sampled_since"] for row in day_rows},
        first_run=min(run.day for run in runs),
    )
    return history, samples


def _read_desk(db: Database, settings: Settings, last_ended: date) -> DeskLoad:
    rows = pa.table(db.sql(sql.text("queries/alerts/desk_strain")))
    figures = {name: rows[name].to_numpy().astype(float) for name in rows.column_names if name != "day"}
    return DeskLoad(settings.desk, last_ended, rows["day"].to_pylist(), **figures)
