"""The zone abbreviations that a file's times may carry."""

from datetime import datetime
from zoneinfo import ZoneInfo


def zone_offsets(zone: str, year: int) -> dict[str, str]:
    """The offset of each lower-case name. PST or BST is ambiguous, so it is known only in the input's own zone."""
    seasons = [datetime(year, month, 15, tzinfo=ZoneInfo(zone)) for month in (1, 7)]
    return {f"{time:%Z}".lower(): f"{time:%z}" for time in seasons} | {"": "", "z": "+00", "utc": "+00", "gmt": "+00"}
