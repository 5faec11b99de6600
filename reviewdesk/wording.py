"""Figures as people read them, in messages and on pages. One that is undefined is a dash, never 0."""

from collections.abc import Iterable

UNDEFINED = "\N{EN DASH}"


def percent(share: float | None, digits: int = 1) -> str:
    return UNDEFINED if share is None else f"{share:.{digits}%}"


def number(value: float | None, digits: int = 0) -> str:
    return UNDEFINED if value is None else f"{value:,.{digits}f}"


def listed(words: Iterable[str]) -> str:
    """`a, b and c`."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last
