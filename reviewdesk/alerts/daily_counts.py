"""The input of the monitors: a project's daily counts, as arrays.

The first axis is the day and the last the device. Any axes between them are independent projects, as in a simulation.
Where a result covers all devices together as well, that overall series is column 0.
"""

from dataclasses import dataclass, field, fields
from datetime import date
from functools import cached_property
from itertools import zip_longest

import numpy as np

from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import WARM_UP_DAYS

POOL = "(other)"  # stands for the devices that are too small to judge: see `sql/steps/judged_devices.sql`
POOL_CHANGE = 0.05  # a smaller part cannot move the pool's coverage by the 5 points that count


@dataclass(frozen=True)
class DailyCounts:
    days: list[date]  # consecutive, except far into an outage
    devices: list[str]
    cases: Floats
    accepted: Floats
    fallbacks: Floats
    # Labels of accepted cases, counted on the day when they became known.
    checks: Floats  # labels from anything but a complaint
    errors: Floats  # checks that show a mistake
    complaints: Floats  # mistakes that only a complaint has shown
    releases: list[str]  # for each day, the release that decided its cases
    withheld: Floats | float = 0  # cases that the release would have accepted, and a hold referred
    holidays: frozenset[date] = frozenset()
    # By the index of the first day of the new baseline: the kind and device of each accepted incident.
    accepted_changes: dict[int, list[tuple[str, str | None]]] = field(default_factory=dict)
    days_pooled: Floats | float = 0  # how long each device was in the pool before it was judged on its own
    crowded_days: frozenset[date] = frozenset()  # on which `daily_devices` does not name the small devices
    sampled_since: dict[date, list[date]] = field(default_factory=dict)  # the first day of each of a day's risk windows
    first_run: date = date.min  # the earliest day as of which the project has been run

    def __len__(self) -> int:
        return len(self.cases)

    @cached_property
    def is_pool(self) -> Mask:
        return np.array([device == POOL for device in self.devices])

    @cached_property
    def days_with_cases(self) -> Floats:
        """For each day, how many days up to it had cases."""
        return (total(self.cases) > 0).cumsum(0, dtype=float)

    @cached_property
    def is_warm(self) -> Mask:
        """For each day, whether enough earlier days had cases to judge it."""
        return self.days_with_cases - (total(self.cases) > 0) >= WARM_UP_DAYS

    @cached_property
    def log_devices(self) -> Floats:
        """For each day, the log of the number of devices seen by then, for a Bonferroni correction."""
        return np.log(np.maximum(total(self.cases.cumsum(0) > 0), 1))

    @cached_property
    def pool_changed(self) -> Mask:
        """True for the pool on a day when so much of it leaves that its baselines no longer describe it."""
        leaves = (self.cases > 0) & (self.cases.cumsum(0) == self.cases) & (np.asarray(self.days_pooled) > 0)
        return self.is_pool & (total(self.cases * leaves) > POOL_CHANGE * total(self.cases * self.is_pool))

    def before(self, days: int) -> list[object]:
        """All that the control charts read about the first so many days."""
        first_later = self.days[days]
        given = (getattr(self, each.name) for each in fields(self))
        counts = [value[:days] for value in given if isinstance(value, np.ndarray) and value.ndim > 1]
        dates = [sorted(day for day in each if day < first_later) for each in (self.holidays, self.crowded_days)]
        accepted = sorted(change for change in self.accepted_changes.items() if change[0] < days)
        ordinals = np.array([day.toordinal() for day in self.days[:days]])
        return [ordinals, self.devices, self.days_pooled, self.releases[:days], accepted, *counts, *dates]

    def is_accepted(self, index: int, *kinds: str) -> bool:
        """Whether a change of one of these kinds is the new normal from this day on."""
        return any(kind in kinds for kind, _ in self.accepted_changes.get(index, ()))


def total(counts: Floats | Mask) -> Floats:
    """The sum over the devices, as one column."""
    return np.add.reduce(counts, -1, keepdims=True, dtype=float)


def with_total(counts: Floats) -> Floats:
    """Add the overall column: the sum over the devices."""
    return np.concatenate([total(counts), counts], -1)


def never_overall(by_device: Mask) -> Mask:
    """Add the overall column, as False."""
    return np.insert(by_device, 0, False, -1)


def rolling_sum(values: Floats | Mask, days: int) -> Floats:
    """The sum over each day and those before it, `days` in all."""
    sums = values.cumsum(0, dtype=float)
    sums[days:] -= sums[:-days].copy()
    return sums


def latched(opens: Mask, closes: Mask) -> Mask:
    """Hysteresis: True from each day that opens until the next that closes and does not open."""
    days = np.arange(1, len(opens) + 1).reshape(-1, *[1] * (opens.ndim - 1))
    opened, closed = (np.maximum.accumulate(days * events) for events in (opens, closes & ~opens))
    return opened > closed


def true_runs(found: Mask) -> list[tuple[int, int | None]]:
    """Each run of True days: its first index, and the one after its last, or None if it has not ended."""
    edges = np.flatnonzero(np.diff(found, prepend=False)).tolist()
    return list(zip_longest(edges[::2], edges[1::2]))
