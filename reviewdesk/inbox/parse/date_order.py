"""Settle whether a file writes its dates day first or month first, once for the whole file."""

import calendar

from reviewdesk.database import Database
from reviewdesk.errors import Refused

_UNAMBIGUOUS = ["%d-%b-", "%d-%B-", "%b-%d-", "%B-%d-"]
_ORDERS = {"dmy": ["%d-%m-"], "mdy": ["%m-%d-"], None: []}


def date_formats(db: Database, columns: list[str], date_order: str | None, section: str | None) -> list[str]:
    """The formats to read the file's dates with, each with hyphens for separators. `columns` is SQL on `source`."""
    order = date_order or (_order(db, columns, section) if columns else None)
    return [start + year for start in _ORDERS[order] + _UNAMBIGUOUS for year in ("%y", "%Y")] + ["%Y-%m-%d"]


def _order(db: Database, columns: list[str], section: str | None) -> str | None:
    texts = " union all ".join(f"select line, {column} as text from source" for column in columns)
    examples = dict(
        db.execute(rf"""
            with dates as (
                select line, text, regexp_extract(text, '(\d+)\D(\d+)', ['first', 'second']) as part
                from ({texts})
                where regexp_matches(text, '^\d\d?[-/.]\d\d?[-/.]\d\d')
            ),
            numbers as (select line, text, part.first::int as first, part.second::int as second from dates)
            select
                case when first > 12 then 'dmy' when second > 12 then 'mdy' else 'either' end,
                min({{'line': line, 'text': text, 'first': first, 'second': second}})
            from numbers
            where first != second and least(first, second) between 1 and 12 and greatest(first, second) <= 31
            group by all
        """).fetchall()
    )
    shown = {"dmy", "mdy"} & set(examples)
    if len(shown) == 1:
        return shown.pop()
    if not examples:
        return "dmy"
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
    raise Refused(f'{cause} Set date_order = "dmy" or "mdy" under [inputs.{section}], and run again.')
