"""The traffic that a threshold must serve: the lake's recent days, or a number of cases a day."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import chain, pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from reviewdesk.database import Database, literal, parquet
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.runs import last_run
from reviewdesk.project import Project
from reviewdesk.stats.arrays import Floats
from reviewdesk.warehouse.inputs import add_schedule, add_settings
from reviewdesk.warehouse.versions import Version

RECENT_DAYS = 28
BUSY = 0.25  # the least that a busy day has, of the upper quartile of the latest days with cases

# `hour` is when a case would reach the desk if it were sent there, on the local clock from its own day's midnight.
SLOTS = """
    create view traffic as
    select
        received.*,
        date_diff('hour', day::timestamp, case
            when if(getvariable('arrival') = 'auto', from_image, getvariable('arrival') = 'scheduled')
                then list_min([run_at for run_at in scheduled_runs.times if run_at >= received_at])
            else received_at
        end::timestamp) as hour
    from received
    join scheduled_runs using (day);

    create table slots as
    select
        row_number() over (order by day, hour, device, urgent) - 1 as slot,
        day, hour, device, urgent,
        count(*)::double as cases,
        count(*) filter (decision = 'accept')::double as accepted
    from traffic
    group by day, hour, device, urgent
"""
NUMBERED = """
    select * exclude (slot)
        replace (list_position(?, day) - 1 as day, dense_rank() over (order by device) - 1 as device)
    from slots
    order by slot
"""


@dataclass(frozen=True, eq=False)
class Traffic:
    """Cases in slots: one for each day of receipt, hour of arrival, device and urgency."""

    first_day: date | None  # None for traffic that was stated, and never seen
    last_day: date | None
    days: int  # fewer than lie between those two, if quiet weeks were left out
    devices: list[str]
    day: NDArray[np.intp]  # of those `days`, in order
    hour: NDArray[np.intp]  # from that day's midnight; 24 or more for a case that waits for a later day's run
    device: NDArray[np.intp]  # into `devices`
    urgent: NDArray[np.bool_]
    cases: Floats
    accepted: Floats

    @property
    def mix(self) -> dict[str, float]:
        """Each device's share of the cases."""
        return dict(zip(self.devices, (self.by_device(self.cases) / self.cases.sum()).tolist(), strict=True))

    @property
    def coverage(self) -> dict[str, float]:
        return dict(zip(self.devices, self.by_device(self.accepted) / self.by_device(self.cases), strict=True))

    def by_device(self, values: Floats) -> Floats:
        return np.bincount(self.device, values, len(self.devices)).astype(np.float64)

    def with_coverage(self, coverage: Mapping[str, float]) -> "Traffic":
        """These cases, if each device had that coverage."""
        shares = np.array([coverage[name] for name in self.devices])
        return replace(self, accepted=self.cases * shares[self.device])

    def reviewing(self, devices: Collection[str]) -> "Traffic":
        """These cases, if none of those devices' were accepted."""
        others = np.array([name not in devices for name in self.devices])
        return replace(self, accepted=self.accepted * others[self.device])

    def times(self, volume: float) -> "Traffic":
        return replace(self, cases=self.cases * volume, accepted=self.accepted * volume)

    def describe(self) -> dict[str, Any]:
        return {
            "first_day": self.first_day and str(self.first_day),
            "last_day": self.last_day and str(self.last_day),
            "days": self.days,
            "cases_per_day": float(self.cases.sum()) / self.days,
            "mix": self.mix,
        }


def today(project: Project) -> date:
    """The day that the last run took for the present."""
    zone, run = ZoneInfo(project.settings.timezone), last_run(Lake(project.lake))
    return (datetime.fromisoformat(run.as_of).astimezone(zone) if run else datetime.now(zone)).date()


def recent_files(project: Project) -> dict[date, list[Path]]:
    """The published files of each day of recent traffic, in order; empty if there are no cases."""
    version = Version.published(project.root)
    manifest = version.manifest() if version else None
    if manifest is None and any(batch.kind in ("receipts", "scores") for batch in read_batches(Lake(project.lake))):
        raise ReviewdeskError("The lake has cases, and no warehouse shows them. Run `reviewdesk run` first.")
    if manifest is None or not manifest.case_files:
        return {}
    latest = sorted(manifest.case_files.items())[-2 * RECENT_DAYS :]
    files = {date.fromisoformat(day): [project.root / name for name in names] for day, names in latest}
    cases = {day: sum(pq.read_metadata(path).num_rows for path in paths) for day, paths in files.items()}
    return {day: files.get(day, []) for day in recent_days(cases, today(project))}


def recent_days(cases: Mapping[date, int], present: date) -> list[date]:
    """Up to 28 days that end with the latest complete busy one, less each whole week between two busy ones.

    So neither stray cases nor an outage thin the traffic out, and the days keep the order of the weekdays.
    """
    usual = np.quantile([cases[day] for day in sorted(cases)[-RECENT_DAYS:]], 0.75, method="higher")
    busy = [day for day in sorted(cases) if cases[day] >= BUSY * usual]
    last = max([day for day in busy if day < present] or busy)
    days = []
    for day, following in pairwise(day for day in busy if 0 <= (last - day).days < RECENT_DAYS):
        days += [day + timedelta(later) for later in range((following - day).days % 7 or 7)]
    return [*days, last]


def recent_traffic(db: Database, project: Project) -> Traffic | None:
    """The published cases of the `recent_days`; None if there are no cases.

    It leaves them in `db` as `traffic`, with the columns of `cases`, beside the table `slots`.
    """
    if not (by_day := recent_files(project)):
        return None
    recent, files, batches = list(by_day), list(chain(*by_day.values())), read_batches(Lake(project.lake))
    pictured = ", ".join(literal(batch.batch) for batch in batches if batch.kind == "receipts")
    add_settings(db, project.settings)
    add_schedule(db, project.settings, recent)
    db.execute(f"""
        create view received as
        select
            case_id, received_at, day, device, urgent, batch, release, image, logits, predicted_class, confidence,
            selection_score, decision, reason, list_contains([{pictured}], batch) as from_image
        from {parquet(files)};
        {SLOTS}
    """)
    slots = db.execute(NUMBERED, [recent]).fetchnumpy()
    devices = [name for (name,) in db.execute("select distinct device from slots order by device").fetchall()]
    columns: dict[str, Any] = {name: np.asarray(values) for name, values in slots.items()}
    return Traffic(recent[0], recent[-1], len(recent), devices, **columns)


def even_traffic(cases_per_day: float, mix: Mapping[str, float]) -> Traffic:
    """So many cases a day, reaching the desk evenly round the clock, and none of them urgent or yet accepted."""
    hour, device = np.divmod(np.arange(24 * len(mix)), len(mix))
    cases = np.array(list(mix.values()))[device] / sum(mix.values()) * cases_per_day / 24
    none = np.zeros(len(cases))
    return Traffic(None, None, 1, list(mix), none.astype(np.intp), hour, device, none > 0, cases, none)
