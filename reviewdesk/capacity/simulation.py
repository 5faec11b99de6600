"""The steady state of the review queue, when hourly arrivals and capacity repeat periodically.

A single pass would start empty on a Monday, and so miss the weekend's backlog.
"""

from collections.abc import Callable
from dataclasses import dataclass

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


def _recent(arrivals: Floats, window: int) -> Floats:
    """Each hour's sum over the last `window` hours: the most that can wait in a FIFO queue with no case late."""
    return np.convolve(arrivals, np.arange(window + 1) < window)[: len(arrivals)]


def _plan(
    arrivals: Floats, urgent: Floats, capacity: Floats, max_backlog: float | None
) -> tuple[Floats, Floats, Floats]:
    """Each hour's backlog, urgent backlog and overflow."""
    plan = np.array(plan_queue(arrivals.tolist(), urgent.tolist(), capacity.tolist(), max_backlog))
    return plan[:, 1], plan[:, 2], plan[:, 3]


def _waits(arrivals: Floats, backlog: Floats) -> Floats:
    """How long the last of each hour's arrivals waits, in a FIFO queue."""
    came = np.cumsum(arrivals)
    served_in = np.searchsorted(np.maximum.accumulate(came - backlog), came - NO_CASE - 1e-12 * came[-1])
    return np.where(arrivals > NO_CASE, served_in - np.arange(len(arrivals)), 0)
