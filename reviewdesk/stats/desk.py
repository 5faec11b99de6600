"""Whether a desk copes: the planned queue over hours of arrivals and capacity that repeat for ever.

Repeating them matters. A desk that starts empty on a Monday has not met the backlog of a weekend.
"""

from dataclasses import dataclass

import numpy as np

from reviewdesk.stats.bounds import Floats
from reviewdesk.stats.queue import plan_queue

NO_CASE = 1e-6
ROUNDS = 3  # one to fill the queue, one to measure, and one in which to serve its last cases


@dataclass(frozen=True, eq=False)
class Queue:
    """One round of the settled queue. If more arrives than can be served it never settles, and this is the first."""

    backlog: Floats
    overflow: Floats
    longest_wait: int | None  # from the hour of arrival to the hour of service; None if waits grow without limit

    def copes(self, max_wait: float) -> bool:
        return self.longest_wait is not None and self.longest_wait <= max_wait and bool(self.overflow.sum() < NO_CASE)


def simulate(arrivals: Floats, urgent: Floats, capacity: Floats, max_backlog: float | None = None) -> Queue:
    """Serve urgent cases first, and otherwise oldest first. A case that overflows still waits its turn."""
    hours = len(arrivals)
    arrivals, urgent, capacity = (np.tile(values, ROUNDS) for values in (arrivals, urgent, capacity))
    backlog, urgent_backlog, overflow = _plan(arrivals, urgent, capacity, None)
    measured, longest = slice(hours), None
    if arrivals.sum() <= capacity.sum() + NO_CASE:
        measured = slice(hours, 2 * hours)
        waits = np.maximum(_waits(urgent, urgent_backlog), _waits(arrivals - urgent, backlog - urgent_backlog))
        longest = int(waits[measured].max())
    if max_backlog is not None:
        backlog, _, overflow = _plan(arrivals, urgent, capacity, max_backlog)
    return Queue(backlog[measured], overflow[measured], longest)


def missing_capacity(
    arrivals: Floats, urgent: Floats, capacity: Floats, max_wait: float, max_backlog: float | None = None
) -> Floats:
    """The cases an hour to add to `capacity` so that the desk copes. It may repeat within the hours of `arrivals`.

    What is short in total is spread over the hours that are staffed already. Cases that would still wait too long are
    spread over the staffed hours of their wait, or over all of its hours if none is staffed. What would then overflow
    is added in that very hour. The result is enough, and not always the least that would do.
    """
    hours, period, window = len(arrivals), len(capacity), min(int(max_wait), len(arrivals))
    shape = capacity if capacity.any() else np.ones(period)
    missing = shape * max(arrivals.mean() - capacity.mean(), 0) / shape.mean()
    arrivals, urgent = np.tile(arrivals, 2), np.tile(urgent, 2)
    urgent_in_time, others_in_time = (_recent(values, window) for values in (urgent, arrivals - urgent))
    tolerance = NO_CASE / 2 + 1e-13 * arrivals.sum()

    def excess(allowed: float | list[float]) -> Floats:
        """The cases beyond the allowed backlog, as (repeats, period)."""
        enlarged = np.resize(capacity + missing, 2 * hours)
        return _plan(arrivals, urgent, enlarged, allowed)[2][hours:].reshape(-1, period)

    while True:
        backlog, urgent_backlog, _ = _plan(arrivals, urgent, np.resize(capacity + missing, 2 * hours), None)
        others = backlog - urgent_backlog
        # To reach an ordinary case that is due, the desk must first serve every urgent one.
        due = others > others_in_time + tolerance
        late = excess(np.where(due, others_in_time, others + np.minimum(urgent_backlog, urgent_in_time)).tolist())
        if late.sum() < tolerance:
            break
        missing = missing + _spread(late[late.sum(axis=1).argmax()], shape, window)
    while max_backlog is not None and (overflow := excess(max_backlog)).sum() >= tolerance:
        missing = missing + overflow[overflow.sum(axis=1).argmax()]
    return missing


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
    """How long the last of each hour's arrivals waits, in a queue that is served in order."""
    came = np.cumsum(arrivals)
    served_in = np.searchsorted(np.maximum.accumulate(came - backlog), came - NO_CASE - 1e-12 * came[-1])
    return np.where(arrivals > NO_CASE, served_in - np.arange(len(arrivals)), 0)


def _recent(arrivals: Floats, hours: int) -> Floats:
    """The arrivals of the last so many hours, at each hour's end."""
    came = np.concatenate([[0], np.cumsum(arrivals)])
    return came[1:] - came[np.maximum(np.arange(1, len(came)) - hours, 0)]
