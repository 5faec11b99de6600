"""What a morning report shows: the rows of the queries in `sql/queries/morning`."""

from dataclasses import dataclass
from datetime import date, timedelta

from reviewdesk import sql
from reviewdesk.database import Database, literal, one, records
from reviewdesk.errors import UsageError
from reviewdesk.lake.store import Record
from reviewdesk.settings import Settings
from reviewdesk.settings.schema import TOTAL

QUERIES = "queries/morning"
RISK_DAYS = 14
ROWS = 12  # of a table on the page
DAY = timedelta(days=1)


@dataclass(frozen=True)
class Figures:
    day: date  # that the page is about
    is_latest: bool
    ended: bool  # false while a project has only cases of a day that is still going on
    last: date | None  # the last day with a case, up to `day`
    since: date | None  # the first of the days whose risk is judged
    rows: dict[str, list[Record]]  # by query

    @property
    def risk(self) -> Record:
        return next(row for row in self.rows["risks"] if row["device"] == row["predicted_class"])

    @property
    def open_incidents(self) -> list[Record]:
        return [row for row in self.rows["incidents"] if row["is_open"]]

    def risks_by(self, column: str) -> list[Record]:
        return [row for row in self.rows["risks"] if row[column] != TOTAL and row["accepted"]]


def read_figures(db: Database, settings: Settings, day: date | None = None) -> Figures:
    """Of `day`, or else of the last day that had ended for the last run, or else of the first with a case."""
    today = one(db, "select arg_max(as_of, run)::date from runs")
    first = one(db, "select min(day) from daily_coverage") or today - DAY
    latest = max(today - DAY, first)
    day = day or latest
    if not first <= day <= latest:
        raise UsageError(f"There is no report for {day}. Give --day a day from {first} to {latest}.")

    changes = records(db, sql.text(f"{QUERIES}/releases"))
    last = one(db, f"select max(day) from daily_devices where day <= '{day}'")
    # What an earlier release did is no evidence for the one that has replaced it.
    since = last and max(
        [
            first,
            last - (RISK_DAYS - 1) * DAY,
            *(row["day"] for row in changes if row["replaced"] and row["day"] <= last),
        ]
    )
    days = {"day": day, "morning": today if day == latest else day + DAY, "last": last or day, "since": since or day}
    numbers = {"max_risk": settings.policy.max_risk, "rate": settings.desk.cases_per_reviewer_hour, "rows": ROWS}
    variables = {name: f"date {literal(value)}" for name, value in days.items()} | numbers
    db.execute(";".join(f"set variable {name} = {value}" for name, value in variables.items()))
    db.execute(f"set variable is_latest = {day == latest}")
    rows = {name: records(db, sql.text(f"{QUERIES}/{name}")) for name in sql.names(QUERIES) if name != "releases"}
    rows["releases"] = [row for row in changes if day == latest or row["day"] <= day]
    return Figures(day, day == latest, day < today, last, since, rows)
