"""Whether a file writes its dates day first or month first. One order holds for the whole file."""

import calendar

from reviewdesk.database import Database, Relation, query_file
from reviewdesk.errors import Refused

NUMERIC_FORMATS = {"dmy": "%d-%m-", "mdy": "%m-%d-"}
MONTH_NAME_FORMATS = ["%d-%b-", "%d-%B-", "%b-%d-", "%B-%d-"]


def date_formats(order: str) -> list[str]:
    """The strptime formats to try, each with hyphens for separators."""
    starts = [NUMERIC_FORMATS[order], *MONTH_NAME_FORMATS]
    return [start + year for start in starts for year in ("%y", "%Y")] + ["%Y-%m-%d"]


def infer_date_order(db: Database, times: Relation, kind: str | None) -> str:
    """The order that `times` (`line`, `text`) show. The file is refused if they are ambiguous or show both."""
    examples = dict(db.execute(query_file("inbox/date_examples", times=times)).fetchall())
    shown = examples.keys() - {"either"}
    if len(shown) == 1 or not examples:
        return next(iter(shown), "dmy")
    if shown:
        day, month = examples["dmy"], examples["mdy"]
        cause = (
            f'"{day["text"]}" on line {day["line"]} has the day first, '
            f'and "{month["text"]}" on line {month["line"]} the month.'
        )
    else:
        line, text, first, second = examples["either"].values()
        months = calendar.month_name
        cause = f'"{text}" on line {line} could be {first} {months[second]} or {months[first]} {second}.'
    raise Refused(f'{cause} Set date_order = "dmy" or "mdy" under [inputs.{kind}], and run again.')
