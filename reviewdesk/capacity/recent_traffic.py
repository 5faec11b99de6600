"""The traffic to plan for: the lake's recent days, or a stated number of cases a day."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import chain, pairwise
from math import ceil
from pathlib import Path
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow.parquet as pq

from reviewdesk import sql
from reviewdesk.database import Database, identifier, one, parquet, query_file
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.holds import DEVICE, has_value, holds_in_force
from reviewdesk.project import Project
from reviewdesk.stats.arrays import Codes, Floats, Mask
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.inputs import add_schedule, add_settings
from reviewdesk.warehouse.versions import LINK, Version

RECENT_DAYS = 28
BUSY = 0.25  # a busy day has at least this share of the upper quartile of recent daily volume
MAX_DEVICES = 1000  # smaller ones are pooled, so that serial numbers in `device` cost no more than a large fleet
POOL = "(Other devices)"  # device names are lower case, so none can be mistaken for it
NO_TRAFFIC = "There is no traffic yet. Put cases in the inbox, and run `reviewdesk run`."


class TrafficFigures(TypedDict):
    first_day: str | None
    last_day: str | None
    days: int
    cases_per_day: float
    mix: dict[str, float]


@dataclass(frozen=True, eq=False)
class Traffic:
    """Case counts by slot: one for each day of receipt, hour of arrival, device and urgency."""

    dates: list[date]  # the `recent_days`; none for a stated volume
    devices: list[str]
    pooled: int  # the devices in `POOL` on an average day
    day: Codes  # 0 to `days` - 1, ascending
    hour: Codes  # from that day's midnight; 24 or more for a case that waits for a later day's run
    device: Codes  # index into `devices`
    urgent: Mask
    cases: Floats
    accepted: Floats

    @property
    def is_stated(self) -> bool:
        return not self.dates

    @property
    def days(self) -> int:
        return len(self.dates) or 1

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
        """The same cases, with each device accepted at the given rate."""
        shares = np.array([coverage[name] for name in self.devices])
        return replace(self, accepted=self.cases * shares[self.device])

    def reviewing(self, devices: Collection[str]) -> "Traffic":
        """The same cases, with all of these devices' referred."""
        others = np.array([name not in devices for name in self.devices])
        return replace(self, accepted=self.accepted * others[self.device])

    def last(self, days: int) -> "Traffic":
        """The cases of the last days alone."""
        first = max(self.days - days, 0)
        kept = self.day >= first
        slots = {name: getattr(self, name)[kept] for name in ("hour", "device", "urgent", "cases", "accepted")}
        return replace(self, dates=self.dates[first:], day=self.day[kept] - first, **slots)

    def describe(self) -> TrafficFigures:
        return {
            "first_day": str(self.dates[0]) if self.dates else None,
            "last_day": str(self.dates[-1]) if self.dates else None,
            "days": self.days,
            "cases_per_day": float(self.cases.sum()) / self.days,
            "mix": self.mix,
        }


def today(project: Project) -> date:
    """The local date of the published run's `--as-of`, or the real one before any. That run may still be under way."""
    if not (project.root / LINK).exists():
        return datetime.now(ZoneInfo(project.settings.timezone)).date()
    with connect(project.root) as db:
        return one(db, "select arg_max(as_of, run)::date from runs")


def image_batches(project: Project) -> list[str]:
    """The batches that came as images, and not as scores."""
    return [batch.batch for batch in read_batches(Lake(project.lake)) if batch.kind == "receipts"]


def recent_files(project: Project) -> dict[date, list[Path]]:
    """The published files of each day of recent traffic, in order; empty if there are no cases."""
    version = Version.published(project.root)
    manifest = version.manifest() if version else None
    if manifest is None and any(batch.has_cases for batch in read_batches(Lake(project.lake))):
        raise ReviewdeskError("The lake has cases, and no warehouse shows them. Run `reviewdesk run` first.")
    if manifest is None or not manifest.case_files:
        return {}
    latest = sorted(manifest.case_files.items())[-2 * RECENT_DAYS :]
    files = {date.fromisoformat(day): [project.root / name for name in names] for day, names in latest}
    cases = {day: sum(pq.read_metadata(path).num_rows for path in paths) for day, paths in files.items()}
    return {day: files.get(day, []) for day in recent_days(cases, today(project))}


def recent_days(cases: Mapping[date, int], present: date) -> list[date]:
    """Up to 28 days that end with the latest complete busy day, less each whole week between two busy days.

    Stray cases and outages then do not lower the average volume, and the weekdays stay in sequence.
    """
    usual = np.quantile([cases[day] for day in sorted(cases)[-RECENT_DAYS:]], 0.75, method="higher")
    busy = [day for day in sorted(cases) if cases[day] >= BUSY * usual]
    last = max([day for day in busy if day < present] or busy)
    days = []
    for day, following in pairwise(day for day in busy if 0 <= (last - day).days < RECENT_DAYS):
        days += [day + timedelta(later) for later in range((following - day).days % 7 or 7)]
    return [*days, last]


def recent_traffic(
    db: Database,
    project: Project,
    unpooled: Collection[str] = (),
    last: int = RECENT_DAYS,
    new_holds: Collection[tuple[str, str]] = (),
) -> Traffic:
    """The published cases of the `last` of the `recent_days`, under the holds in force and any `new_holds`.

    Devices beyond the `MAX_DEVICES` largest are pooled unless `unpooled`.
    It leaves the view `traffic` and the table `slots` in `db`, for `redecide`.
    """
    if not (files := dict(list(recent_files(project).items())[-last:])):
        raise UsageError(NO_TRAFFIC)
    days = list(files)
    add_settings(db, project.settings)
    add_schedule(db, project.settings, days)
    variables = {
        "image_batches": image_batches(project),
        "unpooled": [*unpooled],
        "max_devices": MAX_DEVICES,
        "pool": POOL,
    }
    for name, value in variables.items():
        db.execute(f"set variable {name} = ?", [value])
    slices = project.settings.slices
    holds = [*((hold.slice, hold.value) for hold in holds_in_force(project)), *new_holds]
    held = [has_value(name, value) for name, value in holds if name in (DEVICE, *slices)]
    # The files lack these columns until a run has followed an upgrade, or the listing of a slice.
    newer = ", ".join(["null::bigint[] as holds", *(f"null::varchar as {identifier(name)}" for name in slices)])
    db.execute(f"""
        create view received as from {parquet(chain(*files.values()))} union all by name (select {newer} limit 0);
        create view traffic as {query_file("capacity/traffic", held=" or ".join(held) or "false")};
        create table slots as {sql.text("queries/capacity/slots")}
    """)
    pooled = one(db, "select count(distinct (day, device)) from traffic where device_group != device")
    slots = db.sql("from slots order by slot").fetchnumpy()
    devices, device = np.unique(slots["device_group"], return_inverse=True)
    day = np.searchsorted(np.array(days, "datetime64[D]"), slots["day"])
    columns: tuple[Any, ...] = (day, slots["hour"], device, slots["urgent"], slots["cases"], slots["accepted"])
    return Traffic(days, devices.tolist(), ceil(pooled / len(days)), *columns)


def even_traffic(cases_per_day: float, mix: Mapping[str, float], pooled: int = 0) -> Traffic:
    """One day of cases that arrive evenly round the clock. None is urgent, and none is accepted yet."""
    hour, device = np.divmod(np.arange(24 * len(mix)), len(mix))
    cases = np.array(list(mix.values()))[device] / sum(mix.values()) * cases_per_day / 24
    none = np.zeros(len(cases))
    return Traffic([], list(mix), pooled, none.astype(np.intp), hour, device, none > 0, cases, none)
