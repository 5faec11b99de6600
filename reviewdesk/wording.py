"""Figures and names as people read them, in messages and on pages. A figure that is undefined is a dash, never 0."""

import re
import shlex
from collections.abc import Iterable

UNDEFINED = "\N{EN DASH}"
PHOTO_CHANGES = {  # what a fall and a rise in each property of the photos are called
    "brightness": ("darker", "brighter"),
    "sharpness": ("more blurred", "sharper"),
    "megapixels": ("smaller", "larger"),
}


def percent(share: float | None, digits: int = 1) -> str:
    return UNDEFINED if share is None else f"{share:.{digits}%}"


def number(value: float | None, digits: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:,.{digits}f}"


def counted(count: float, noun: str) -> str:
    """`1 case`, or `1,200 cases`."""
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def slice_value(name: str, value: str) -> str:
    """`app_version 5.2`, or `no app_version`."""
    return f"no {name}" if value == "(none)" else f"{name} {value}"


def photo_change(name: str | None, before: float | None, after: float | None) -> str:
    """`darker`, for a fall in brightness. It is empty if no property moved."""
    return "" if name is None or before is None or after is None else PHOTO_CHANGES[name][after > before]


def points(change: float) -> str:
    """A change in a share."""
    return f"{round(100 * change, 1) + 0.0:+.1f} points"


def listed(words: Iterable[str], most: int | None = None) -> str:
    """`a, b and c`; with `most=1`, `a and 2 more`."""
    *first, last = words
    if most is not None and len(first) > most:
        first, last = first[:most], f"{len(first) + 1 - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def shell_command(*words: str) -> str:
    """`reviewdesk` and these words, quoted for a POSIX shell. SQL's single quotes read better inside double ones."""

    def quoted(word: str) -> str:
        if "'" not in word or "!" in word:  # an interactive shell expands ! in double quotes
            return shlex.quote(word)
        return '"' + re.sub(r'["$`\\]', r"\\\g<0>", word) + '"'

    return " ".join(["reviewdesk", *map(quoted, words)])


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
