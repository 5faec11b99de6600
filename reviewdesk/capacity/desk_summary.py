"""The cases waiting and the desk hours, as every page, command and alert gives them."""

from datetime import date
from typing import TypedDict, cast

from reviewdesk import sql
from reviewdesk.database import Database


class DeskSummary(TypedDict):
    """The first three are as the last run left the desk. The rest are totals of `daily_desk` over the days given."""

    cases_waiting: int
    overdue: int
    longest_wait_hours: float | None
    first_day: date | None
    last_day: date | None
    days: int
    arrivals: int
    second_reviews: int
    completed: int
    hours_needed: float
    overflow: float
    hours_rostered: float | None  # None if any hour has no roster
    share_in_time: float | None  # of the days whose share is known


def desk_summary(db: Database, day: date) -> DeskSummary:
    """The desk now, and its last seven days up to `day`."""
    (row,) = db.execute(sql.text("queries/desk_summary"), {"day": day}).fetchall()
    return cast(DeskSummary, {column[0]: value for column, value in zip(db.description, row, strict=True)})
