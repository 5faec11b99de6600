"""A stretch of days on which something was wrong. Its kind turns it into an incident."""

from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

Facts = TypeVar("Facts")


@dataclass
class Episode(Generic[Facts]):
    opened_on: date
    resolved_on: date | None
    facts: Facts  # what its message is written from
    device: str | None = None
    run: int | None = None  # tells apart the failed runs of one day
