"""The traffic that a threshold must serve: the lake's recent days, or a number of cases a day."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from reviewdesk.database import Database, literal, parquet
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.runs import last_run
from reviewdesk.project import Project
from reviewdesk.stats.bounds import Floats
from reviewdesk.warehouse.inputs import add_schedule, add_settings
from reviewdesk.warehouse.versions import Version

RECENT_DAYS = 28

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
        count(*) filter (decision = 'accept')::double as accepted,
        count(*) filter (reason = 'missing_image')::double as lost
    from traffic
    group by day, hour, device, urgent
"""


@dataclass(frozen=True, eq=False)
class Traffic:
    """Cases in slots: one for each day of receipt, hour of arrival, device and urgency."""

    first_day: date | None  # None for traffic that was stated, and never seen
    days: int
    devices: list[str]
    day: NDArray[np.intp]  # from `first_day`, in order
    hour: NDArray[np.intp]  # from that day's midnight; 24 or more for a case that waits for a later day's run
    device: NDArray[np.intp]  # into `devices`
    urgent: NDArray[np.bool_]
    cases: Floats
    accepted: Floats
    lost: Floats  # the cases without their image, which no threshold accepts

    @property
    def mix(self) -> dict[str, float]:
        """Each device's share of the cases."""
        return dict(zip(self.devices, (self.by_device(self.cases) / self.cases.sum()).tolist(), strict=True))

    def by_device(self, values: Floats) -> Floats:
        return np.bincount(self.device, values, len(self.devices)).astype(np.float64)

    def with_coverage(self, coverage: Mapping[str, float]) -> "Traffic":
        """These cases, if each device had that coverage."""
        shares = np.array([coverage[name] for name in self.devices])
        return replace(self, accepted=(self.cases - self.lost) * shares[self.device])

    def times(self, volume: float) -> "Traffic":
        return replace(self, cases=self.cases * volume, accepted=self.accepted * volume, lost=self.lost * volume)

    def describe(self) -> dict[str, Any]:
        return {
            "first_day": self.first_day and str(self.first_day),
            "last_day": self.first_day and str(self.first_day + timedelta(self.days - 1)),
            "cases_per_day": float(self.cases.sum()) / self.days,
            "mix": self.mix,
        }


def today(project: Project) -> date:
    """The day that the last run took for the present."""
    zone, run = ZoneInfo(project.settings.timezone), last_run(Lake(project.lake))
    return (datetime.fromisoformat(run.as_of).astimezone(zone) if run else datetime.now(zone)).date()


def recent_traffic(db: Database, project: Project) -> Traffic | None:
    """The published cases of the 28 days up to the latest complete one that has any; None if there are no cases.

    It leaves them in `db` as `traffic`, with the columns of `cases`, beside the table `slots`.
    """
    version, batches = Version.published(project.root), read_batches(Lake(project.lake))
    manifest = version.manifest() if version else None
    if manifest is None and any(batch.kind in ("receipts", "scores") for batch in batches):
        raise ReviewdeskError("The lake has cases, and no warehouse shows them. Run `reviewdesk run` first.")
    if manifest is None or not manifest.case_files:
        return None
    known, present = sorted(map(date.fromisoformat, manifest.case_files)), today(project)
    last = max([day for day in known if day < present] or known)
    recent = [day for day in known if 0 <= (last - day).days < RECENT_DAYS]
    files = [project.root / file for day in recent for file in manifest.case_files[str(day)]]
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
    slots = db.execute(f"""
        select * exclude (slot)
            replace (day - date '{recent[0]}' as day, dense_rank() over (order by device) - 1 as device)
        from slots
        order by slot
    """).fetchnumpy()
    devices = [name for (name,) in db.execute("select distinct device from slots order by device").fetchall()]
    columns: dict[str, Any] = {name: np.asarray(values) for name, values in slots.items()}
    return Traffic(recent[0], (last - recent[0]).days + 1, devices, **columns)


def even_traffic(cases_per_day: float, mix: Mapping[str, float]) -> Traffic:
    """So many cases a day, reaching the desk evenly round the clock, and none of them urgent or yet accepted."""
    hour, device = np.divmod(np.arange(24 * len(mix)), len(mix))
    cases = np.array(list(mix.values()))[device] / sum(mix.values()) * cases_per_day / 24
    none = np.zeros(len(cases))
    return Traffic(None, 1, list(mix), none.astype(np.intp), hour, device, none > 0, cases, none, none)
