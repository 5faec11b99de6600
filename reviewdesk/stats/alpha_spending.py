"""Alpha spending for any number of looks at a growing sample.

Each look is tested at a level that depends on how much of the budget is left. It is then charged the chance that it
errs where the look before it did not, so the charges bound the chance of any error (Hunter's inequality). A look at
almost the same sample therefore costs little, and one at new days costs its whole level.
"""

from typing import NamedTuple

import numpy as np

FIRST_SHARE = 0.15  # of the budget, for the first look
FIRST_CHECKPOINT = 7  # days. The later ones are at each doubling
NODES = 4000


class Look(NamedTuple):
    alpha: float  # the level of its test
    left: float  # the share of the budget that remains after it


def next_look(budget: float, last: Look | None, correlation: float = 0.0, unrecorded: int = 0) -> Look:
    """`correlation` is between this look's statistic and the last one's. `unrecorded` looks are first charged in full.

    Levels fall with the square of what is left, so they shrink as a power of the number of looks, and never reach 0.
    """
    if last and correlation > 1 - 1e-9 and not unrecorded:
        return last
    left = last.left if last else 1.0
    for _ in range(unrecorded):
        left -= FIRST_SHARE * left**2
    alpha = budget * FIRST_SHARE * left**2
    cost = alpha * (_chance_of_new_error(alpha, last.alpha, correlation) if last else 1)
    return Look(alpha, left - cost / budget)


def checkpoints(days: int) -> list[int]:
    """The numbers of days, up to `days`, at which the nightly advice reads the sample again."""
    return [FIRST_CHECKPOINT << doublings for doublings in range((days // FIRST_CHECKPOINT).bit_length())]


def _chance_of_new_error(alpha: float, earlier_alpha: float, correlation: float) -> float:
    """If a normal statistic passes its critical value, the chance that a correlated one did not pass its own."""
    from scipy.special import ndtr, ndtri  # slow, and most nights do without it

    tail = -ndtri(alpha * (np.arange(NODES) + 0.5) / NODES)
    spread = np.sqrt(max(1 - correlation**2, 1e-12))
    return float(ndtr((-ndtri(earlier_alpha) - correlation * tail) / spread).mean())


def information(weight: np.ndarray, errors: np.ndarray, max_risk: float) -> np.ndarray:
    """Each case's part in the variance of the weighted errors: half as observed, and half as expected at the target."""
    return weight**2 * (errors + max_risk) / 2


def overlap(earlier: float, shared: float, present: float) -> float:
    """The correlation of two looks, from their information and the present one's on the days of both."""
    return float(min(shared, earlier) / np.sqrt(earlier * present)) if earlier * present > 0 else 0.0
