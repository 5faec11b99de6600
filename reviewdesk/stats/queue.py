"""The planned review queue: a deterministic fluid model, hour by hour."""

from collections.abc import Sequence
from typing import NamedTuple

ROUNDING = 1e-9  # a smaller backlog is floating-point error from summing fractional capacities


class Hour(NamedTuple):
    served: float
    backlog: float
    urgent_backlog: float
    overflow: float


def plan_queue(
    arrivals: Sequence[float],
    urgent: Sequence[float],
    capacity: Sequence[float | None],
    max_backlog: float | None = None,
) -> list[Hour | None]:
    """Serve each hour's arrivals and the backlog, as far as its capacity goes. Unused capacity is not saved up.

    `urgent` counts the urgent ones among `arrivals`: they are served first and overflow last. An hour of unknown
    capacity has no plan, and the queue starts empty after it.
    """
    limit = float("inf") if max_backlog is None else max_backlog
    plan: list[Hour | None] = []
    backlog = urgent_backlog = 0.0
    for arrived, arrived_urgent, can_serve in zip(arrivals, urgent, capacity, strict=True):
        if can_serve is None:
            backlog = urgent_backlog = 0.0
            plan.append(None)
            continue
        served = min(backlog + arrived, can_serve)
        left = backlog + arrived - served
        left = left if left > ROUNDING else 0.0
        backlog = min(left, limit)
        urgent_backlog = min(max(urgent_backlog + arrived_urgent - can_serve, 0.0), backlog)
        plan.append(Hour(served, backlog, urgent_backlog, left - backlog))
    return plan
