"""The steady state of the review queue, when hourly arrivals and capacity repeat periodically.

A single pass would start empty on a Monday, and so miss the weekend's backlog.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.queue import plan_queue

NO_CASE = 1e-6  # a smaller number of cases is rounding error
PERIODS = 3  # one to warm up, one to measure, and one to serve the measured period's last cases


@dataclass(frozen=True, eq=False)
class Queue:
    """One period of the steady state. If arrivals exceed capacity there is none, and this is the first period."""

    backlog: Floats
    overflow: Floats
    longest_wait: int | None  # from the hour of arrival to the hour of service; None if waits grow without limit

    def copes(self, max_wait: float) -> bool:
        return self.longest_wait is not None and self.longest_wait <= max_wait and bool(self.overflow.sum() < NO_CASE)


def simulate(arrivals: Floats, urgent: Floats, capacity: Floats, max_backlog: float | None = None) -> Queue:
    """Urgent cases have priority, and each priority is served FIFO. Waits include the cases that overflow."""
    hours = len(arrivals)
    arrivals, urgent, capacity = (np.tile(values, PERIODS) for values in (arrivals, urgent, capacity))
    backlog, urgent_backlog, overflow = _plan(arrivals, urgent, capacity, None)
    measured, longest = slice(hours), None
    if arrivals.sum() <= capacity.sum() + NO_CASE:
        measured = slice(hours, 2 * hours)
        waits = np.maximum(_waits(urgent, urgent_backlog), _waits(arrivals - urgent, backlog - urgent_backlog))
        longest = int(waits[measured].max())
    if max_backlog is not None:
        backlog, _, overflow = _plan(arrivals, urgent, capacity, max_backlog)
    return Queue(backlog[measured], overflow[measured], longest)


def coping_test(
    arrivals: Floats, urgent: Floats, max_wait: float, max_backlog: float | None = None
) -> Callable[[Floats], bool]:
    """`simulate(...).copes` as a function of capacity, for a search. `arrivals` may span several periods of it.

    With no overflow the backlog has a closed form (Lindley's), which is a hundred times as quick as the simulation.
    """
    window = min(int(max_wait), len(arrivals))
    arrivals, urgent = np.tile(arrivals, 2), np.tile(urgent, 2)
    came = np.cumsum(np.pad([arrivals, urgent], ((0, 0), (1, 0))), axis=1)
    tolerance = NO_CASE / 2 + 1e-13 * came[0, -1]
    urgent_limit, others_limit = (_recent(own, window) + tolerance for own in (urgent, arrivals - urgent))
    limit, offered = np.inf if max_backlog is None else max_backlog + tolerance, np.zeros(len(arrivals) + 1)

    def copes(capacity: Floats) -> bool:
        offered[1:].reshape(-1, len(capacity))[:] = capacity
        excess = came - offered.cumsum()
        if excess[0, -1] > tolerance:
            return False
        backlog, urgent_backlog = (excess - np.minimum.accumulate(excess, axis=1))[:, 1:]
        late = (urgent_backlog > urgent_limit) | (backlog - urgent_backlog > others_limit)
        return not late.any() and backlog.max() <= limit

    return copes


def missing_capacity(
    arrivals: Floats, urgent: Floats, capacity: Floats, max_wait: float, max_backlog: float | None = None
) -> Floats:
    """The cases an hour to add to `capacity` so that the desk copes. `arrivals` may span several periods of it.

    It opens unstaffed hours where no staffing of the others would do, spreads any shortfall in total capacity over
    the staffed hours, and then covers the cases that are still late. The result is sufficient, not always minimal.
    """
    shape = capacity if capacity.any() else np.ones(len(capacity))
    shortfall = partial(
        _shortfall, np.tile(arrivals, 2), np.tile(urgent, 2), shape, min(int(max_wait), len(arrivals)), max_backlog
    )
    missing = shortfall(np.where(shape > 0, np.inf, 0))
    missing += shape / shape.mean() * max(arrivals.mean() - (capacity + missing).mean(), 0)
    return missing + shortfall(capacity + missing)


def _shortfall(
    arrivals: Floats, urgent: Floats, staffed: Floats, window: int, max_backlog: float | None, capacity: Floats
) -> Floats:
    """What to add to `capacity`, given two periods of arrivals, so that none overflows or waits over `window` hours.

    An overflow is added in its own hour. Late cases are spread over the staffed hours of their wait, or over all of its
    hours if none is staffed.
    """
    added, tolerance = np.zeros(len(capacity)), NO_CASE / 2 + 1e-13 * arrivals.sum()
    urgent_in_time, others_in_time = _recent(urgent, window), _recent(arrivals - urgent, window)

    def plan(allowed: float | list[float] | None) -> tuple[Floats, Floats, Floats]:
        return _plan(arrivals, urgent, np.resize(capacity + added, len(arrivals)), allowed)

    def excess(allowed: float | list[float] | None) -> Floats:
        """The cases beyond the allowed backlog, in the period of `capacity` that has the most."""
        repeats = plan(allowed)[2][len(arrivals) // 2 :].reshape(-1, len(capacity))
        return repeats[repeats.sum(axis=1).argmax()]

    def overdue() -> Floats:
        backlog, urgent_backlog, _ = plan(None)
        others = backlog - urgent_backlog
        # To reach an ordinary case that is due, the desk must first serve every urgent one.
        due = others > others_in_time + tolerance
        return excess(np.where(due, others_in_time, others + np.minimum(urgent_backlog, urgent_in_time)).tolist())

    while (late := overdue()).sum() >= tolerance:
        added += _spread(late, staffed, window)
    while (overflow := excess(max_backlog)).sum() >= tolerance:
        added += overflow
    return added


def _recent(arrivals: Floats, window: int) -> Floats:
    """Each hour's sum over the last `window` hours: the most that can wait in a FIFO queue with no case late."""
    return np.convolve(arrivals, np.arange(window + 1) < window)[: len(arrivals)]


def _spread(late: Floats, staffed: Floats, window: int) -> Floats:
    """Move each hour's cases into the `window` hours before it and itself, in proportion to their staffing."""
    spread = np.zeros(len(late))
    for hour in np.flatnonzero(late):
        waited = np.arange(hour - window, hour + 1) % len(late)
        weights = staffed[waited] if staffed[waited].any() else np.ones(len(waited))
        np.add.at(spread, waited, late[hour] * weights / weights.sum())
    return spread


def _plan(
    arrivals: Floats, urgent: Floats, capacity: Floats, max_backlog: float | list[float] | None
) -> tuple[Floats, Floats, Floats]:
    """Each hour's backlog, urgent backlog and overflow."""
    plan = np.array(plan_queue(arrivals.tolist(), urgent.tolist(), capacity.tolist(), max_backlog))
    return plan[:, 1], plan[:, 2], plan[:, 3]


def _waits(arrivals: Floats, backlog: Floats) -> Floats:
    """How long the last of each hour's arrivals waits, in a FIFO queue."""
    came = np.cumsum(arrivals)
    served_in = np.searchsorted(np.maximum.accumulate(came - backlog), came - NO_CASE - 1e-12 * came[-1])
    return np.where(arrivals > NO_CASE, served_in - np.arange(len(arrivals)), 0)
