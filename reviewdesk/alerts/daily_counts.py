"""What is judged: a project's daily counts, as arrays.

The first axis is the day and the last the device. Any axes between them are independent projects, as in a simulation.
"""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import zip_longest

import numpy as np

from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import LEARNING_DAYS

POOL = "(other)"
POOL_CHANGE = 0.05  # a smaller part cannot move the pool's coverage by the 5 points that count


@dataclass(frozen=True)
class DailyCounts:
    days: list[date]  # consecutive, except far into an outage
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
    days_pooled: Floats | float = 0  # how long each device was in the pool before it was judged on its own
    crowded_days: frozenset[date] = frozenset()  # on which `daily_devices` does not name the small devices

    def __len__(self) -> int:
        return len(self.cases)

    @cached_property
    def is_pool(self) -> Mask:
        """Which device is the pool of those that are too small to judge."""
        return np.array([device == POOL for device in self.devices])

    @cached_property
    def days_with_cases(self) -> Floats:
        """For each day, how many days up to it had cases."""
        return (total(self.cases) > 0).cumsum(0, dtype=float)

    @cached_property
    def is_warm(self) -> Mask:
        """For each day, whether enough earlier days had cases to judge it."""
        return self.days_with_cases - (total(self.cases) > 0) >= LEARNING_DAYS

    @cached_property
    def pool_changed(self) -> Mask:
        """True for the pool on a day when so much of it leaves that its baselines no longer describe it."""
        leaves = (self.cases > 0) & (self.cases.cumsum(0) == self.cases) & (np.asarray(self.days_pooled) > 0)
        return self.is_pool & (total(self.cases * leaves) > POOL_CHANGE * total(self.cases * self.is_pool))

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
