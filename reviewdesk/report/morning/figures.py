"""Read the figures of a morning report, by running the queries in `sql/queries/morning`."""

from dataclasses import dataclass
from datetime import date, timedelta
from statistics import NormalDist
from typing import Literal, TypedDict, cast

from reviewdesk import sql
from reviewdesk.capacity.desk_summary import DeskSummary, desk_summary
from reviewdesk.database import Database, literal, one, records
from reviewdesk.errors import UsageError
from reviewdesk.lake.store import Record
from reviewdesk.settings import Settings
from reviewdesk.settings.schema import TOTAL

QUERIES = "queries/morning"
MAX_RISK_DAYS = 90
ENOUGH_ERRORS = 80  # expected at the target. So many audits nearly always show that a risk of half the target meets it
ROWS = 12  # the most that a table on the page shows
DAY = timedelta(days=1)


class RiskRow(TypedDict):
    """The columns of `risks.sql` that the verdict and the charts use. Rates are None if no case was accepted."""

    device: str
    predicted_class: str
    basis: Literal["census", "sample", "bounds"] | None
    accepted: int
    share: float  # of all accepted cases
    sampled: int
    audits_open: int
    disputed: int
    unadjudicated: int
    cannot_judge: int
    represented: float
    risk: float
    risk_low: float
    risk_high: float


@dataclass(frozen=True)
class Figures:
    day: date  # the day reported on
    is_latest: bool
    ended: bool  # false while all of a project's cases are from the current day
    last: date | None  # the last day with a case, up to `day`
    since: date | None  # the start of the risk window, which ends on `last`
    rows: dict[str, list[Record]]  # by query name; the query defines the columns
    desk: DeskSummary

    @property
    def risk(self) -> RiskRow:
        """Over all devices and classes."""
        return cast(RiskRow, next(row for row in self.rows["risks"] if row["device"] == row["predicted_class"]))

    @property
    def open_incidents(self) -> list[Record]:
        return [row for row in self.rows["incidents"] if row["is_open"]]

    def risks_by(self, column: Literal["device", "predicted_class"]) -> list[RiskRow]:
        return [cast(RiskRow, row) for row in self.rows["risks"] if row[column] != TOTAL and row["accepted"]]


def read_figures(db: Database, settings: Settings, day: date | None = None) -> Figures:
    """`day` defaults to the last complete day as of the last run, or to the first day with a case if that is later."""
    today = one(db, "select arg_max(as_of, run)::date from runs")
    first = one(db, "select min(day) from daily_coverage") or today - DAY
    latest = max(today - DAY, first)
    day = day or latest
    if not first <= day <= latest:
        raise UsageError(f"There is no report for {day}. Give --day a day from {first} to {latest}.")

    db.execute("set variable yesterday = ?", [day])
    last = one(db, sql.text("queries/last_day"))
    if last and last > day:  # only stray cases had come by then
        last = one(db, f"select max(day) from daily_devices where day <= '{day}'")
    changes = [row for row in records(db, sql.text(f"{QUERIES}/releases")) if row["day"] <= (last or day)]
    began = one(db, f"select min(day) from monitors where monitor = 'volume' and day <= '{day}'")  # strays aside
    # The risk window restarts at a release change, since the old release's errors say nothing about the new one.
    earliest = last and max(
        began or last, last - (MAX_RISK_DAYS - 1) * DAY, *(row["day"] for row in changes if row["replaced"])
    )
    window = {"earliest": earliest, "last": last, "enough": ENOUGH_ERRORS / settings.policy.max_risk}
    since = last and db.execute(sql.text("queries/risk_window_start"), window).fetchall()[0][0]
    days = {"day": day, "morning": today if day == latest else day + DAY, "last": last or day, "since": since or day}
    numbers = {"max_risk": settings.policy.max_risk, "z": NormalDist().inv_cdf(settings.policy.assurance), "rows": ROWS}
    variables = {name: f"date {literal(value)}" for name, value in days.items()} | numbers
    db.execute(";".join(f"set variable {name} = {value}" for name, value in variables.items()))
    db.execute(f"set variable is_latest = {day == latest}")
    rows = {name: records(db, sql.text(f"{QUERIES}/{name}")) for name in sql.names(QUERIES) if name != "releases"}
    return Figures(day, day == latest, day < today, last, since, rows | {"releases": changes}, desk_summary(db, day))
