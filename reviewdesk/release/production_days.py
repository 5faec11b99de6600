"""Which days of production a build, a check or the nightly advice reads. All of it comes from the daily sums."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import duckdb

from reviewdesk import sql
from reviewdesk.database import Database, one, records
from reviewdesk.lake import Lake
from reviewdesk.lake.releases import ACTIVATIONS
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import read_manifest
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import Version

LOGGED = "(logged)"  # in place of a release, for decisions taken from a log
INCIDENT_WINDOW = timedelta(days=13)  # an incident is resolved by the 14 days that end on `resolved_on`


@dataclass(frozen=True)
class ProductionDays:
    releases: dict[date, list[str]]  # each day with cases, in order, and what decided them
    sampled: list[date]  # those with any case in the sample
    open_incident: date | None  # when the latest open risk incident opened
    recovered_since: date  # the start of the window that resolved the latest risk incident

    def since(self, first: date) -> list[date]:
        return [day for day in self.releases if day >= first]


@contextmanager
def daily_sums(project: Project) -> Iterator[Database | None]:
    """The published version's tables and sums, or None before the first run."""
    if (version := Version.published(project.root)) is None or not version.twin.exists():
        yield None
        return
    with duckdb.connect(version.twin, read_only=True) as db:
        yield db


def read_days(project: Project) -> ProductionDays:
    with daily_sums(project) as db:
        if db is None:
            return ProductionDays({}, [], None, date.min)
        days = records(db, sql.text("queries/production/days"))
        opened, resolved = db.execute(
            "select max(opened_on) filter (resolved_on is null), max(resolved_on) from alerts "
            "where kind = 'risk_above_target'"
        ).fetchall()[0]
    return ProductionDays(
        {row["day"]: row["releases"] for row in days},
        [row["day"] for row in days if row["is_sampled"]],
        opened,
        resolved - INCIDENT_WINDOW if resolved else date.min,
    )


def accepted_shares(project: Project, days: list[date]) -> dict[str, float]:
    """Each device's share of these days' accepted cases, except for the small ones that the tables pool."""
    query = """
        select device, sum(accepted) / sum(sum(accepted)) over () as share from daily_devices
        where list_contains(?, day) and accepted > 0 group by device qualify device != '(other)' order by device
    """
    with daily_sums(project) as db:
        return dict(db.execute(query, [days]).fetchall()) if db else {}


def default_since(project: Project, days: ProductionDays) -> date:
    """The first day after the active release's promotion, or that of the latest open risk incident if it is later."""
    # Late labels can open an incident after the last day that they are about.
    incident = min([days.open_incident, *days.sampled[-1:]]) if days.open_incident else date.min
    return max(_promoted(project, days), incident)


def _promoted(project: Project, days: ProductionDays) -> date:
    """Days are those of the cases and not of the clock, since a log may be loaded long after it was written."""
    activations = Lake(project.lake).records(ACTIVATIONS)
    if len(activations) < 2:
        return date.min
    previous, latest = activations[-2:]
    active = latest["release"]
    built = (read_manifest(project.releases / active)[1].evidence or {}).get("production")
    if built and built["scores"] == "stored" and built["active_release"] == previous["release"]:
        return date.fromisoformat(built["first_day"])  # only the threshold moved, so the same sample goes on growing
    last = max((day for day, names in days.releases.items() if set(names) - {active, LOGGED}), default=date.min)
    if any(LOGGED in days.releases[day] for day in days.since(last)):
        promoted = datetime.fromisoformat(latest["at"]).astimezone(ZoneInfo(project.settings.timezone))
        with connect(project.root) as db:
            db.execute("set variable promoted = ?", [promoted])
            last = max(last, one(db, "select max(day) from cases where decided_at < getvariable('promoted')") or last)
    return last + timedelta(days=1)
