"""How pages write figures and times, beside those of `reviewdesk.wording`. Each is a template filter."""

import re
from contextlib import suppress
from datetime import date, datetime

from markupsafe import Markup, escape

from reviewdesk.wording import UNDEFINED, percent

FILTERS = ("day", "moment", "exact_percent", "percent_range", "confidence", "short_dates", "with_code")


def day(value: date) -> str:
    return f"{value.day}\N{NO-BREAK SPACE}{value:%b}"


def moment(value: datetime) -> str:
    return f"{day(value)} {value:%Y, %H:%M %Z}"


def short_dates(sentence: str) -> str:
    """`since 2026-12-24` becomes `since 24 Dec`. A date in a name is left alone."""

    def shorten(found: re.Match[str]) -> str:
        with suppress(ValueError):  # a name that only looks like a date
            return found[1] + day(date.fromisoformat(found[2]))
        return found[0]

    dates = r"\b((?:[Oo]n|since|[Ff]rom|to|of|after) )(\d{4}-\d\d-\d\d)(?=[.,:;]?(?:\s|$))"
    return re.sub(dates, shorten, sentence)


def with_code(sentence: str) -> Markup:
    """Messages put commands and settings in backticks, for a terminal."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def exact_percent(share: float) -> str:
    """A setting, with the digits that it was given."""
    return f"{100 * share:g}%"


def percent_range(low: float | None, high: float | None, digits: int = 1) -> str:
    return UNDEFINED if low is None else f"{percent(low, digits)} to {percent(high, digits)}"


def confidence(value: float) -> str:
    return "over 0.9999" if 0.9999 < value <= 1 else f"{value:.4g}"
