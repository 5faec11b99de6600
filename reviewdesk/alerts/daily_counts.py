"""What is judged: a project's daily counts, as arrays.

The first axis is the day and the last the device. Any axes between them are independent projects, as in a simulation.
"""

from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import zip_longest

import numpy as np

from reviewdesk.stats.arrays import Floats, Mask


@dataclass(frozen=True)
class DailyCounts:
    first_day: date
    devices: list[str]
    cases: Floats
    accepted: Floats
    fallbacks: Floats
    # Labels of accepted cases, on the day when they became known.
    checks: Floats  # from anything but a complaint
    errors: Floats  # those of them that show a mistake
    complaints: Floats  # mistakes that only a complaint has shown
    releases: list[str]  # for each day, what decided its cases
    holidays: frozenset[date] = frozenset()
    accepted_changes: dict[int, list[tuple[str, str | None]]] = field(default_factory=dict)  # from a day: kind, device

    def __len__(self) -> int:
        return len(self.cases)

    def day(self, index: int) -> date:
        return self.first_day + timedelta(days=index)

    def is_accepted(self, index: int, *kinds: str) -> bool:
        """Whether a change of one of these kinds is the new normal from this day on."""
        return any(kind in kinds for kind, _ in self.accepted_changes.get(index, ()))


def with_total(counts: Floats) -> Floats:
    """Put the sum over the devices before them, in column 0."""
    return np.concatenate([counts.sum(-1, keepdims=True), counts], -1)


def total(counts: Floats | Mask) -> Floats:
    return np.add.reduce(counts, -1, keepdims=True, dtype=float)


def rivals(history: DailyCounts) -> Floats:
    """For each day, the log of the number of devices seen by then."""
    return np.log(np.maximum(total(history.cases.cumsum(0) > 0), 1))


def latched(opens: Mask, closes: Mask) -> Mask:
    """True from each day that opens until the next that closes and does not open."""
    days = np.arange(1, len(opens) + 1).reshape(-1, *[1] * (opens.ndim - 1))
    opened, closed = (np.maximum.accumulate(days * events) for events in (opens, closes & ~opens))
    return opened > closed


def spells(found: Mask) -> list[tuple[int, int | None]]:
    """Each stretch of True days: its first, and the day after its last, or None if it has not ended."""
    edges = np.flatnonzero(np.diff(found, prepend=False)).tolist()
    return list(zip_longest(edges[::2], edges[1::2]))
