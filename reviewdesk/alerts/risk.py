"""Whether the sample shows that risk is over its target, for all devices together (column 0) or for one."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from reviewdesk.alerts.daily_counts import latched, total, with_total
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY

WINDOW_DAYS = 14
TAIL = 0.025  # beyond each end of a 95% interval
# The number sampled, and sums of weights and of their squares: of all, of settled errors, and of those with disputes.
SUMS = ("sampled", "weight", "squares", "error_weight", "error_squares", "doubt_weight", "doubt_squares")


class Risk(NamedTuple):
    sampled: Floats
    value: Floats  # with disputed audits as right
    low: Floats
    met: Mask  # whether `risk_high` is within the target
    above: Mask


def judge_risk(sums: Floats, target: float) -> Risk:
    """`sums` has `SUMS` for each day's window and device. An incident lasts until the estimate meets the target."""
    columns = with_total(sums)
    sampled, (value, size) = columns[0], _share(*columns[1:5])
    errors = value * size
    low, chance, some = np.zeros_like(value), np.ones_like(value), errors > 1e-6
    low[some] = betaincinv(errors[some], (size - errors)[some] + 1, TAIL)
    over = low > target
    chance[over] = betainc(errors[over], (size - errors)[over] + 1, target)
    doubt, doubt_size = _share(*columns[[1, 2, 5, 6]])
    met = betainc(doubt * doubt_size + 1, np.maximum((1 - doubt) * doubt_size, TINY), target) > 1 - TAIL

    # Many devices are looked at every night, so each gets only a part of the interval's tail.
    devices = np.maximum(total(sampled[..., 1:] > 0), 1)
    own = latched(chance < TAIL / (4 * devices), value <= target)[..., 1:]
    others, others_size = _share(*total(sums[1:5] * ~own))
    shared = (others_size == 0) | (others > np.maximum(target, value[..., :1] / 2))
    for_all = latched(over[..., :1] & shared, value[..., :1] <= target)
    own = latched(own & (~for_all | (low[..., 1:] > 2 * value[..., :1])), ~own)
    return Risk(sampled, value, low, met, np.concatenate([for_all, own], -1))


def _share(weight: Floats, squares: Floats, hit_weight: Floats, hit_squares: Floats) -> tuple[Floats, Floats]:
    """The weighted share of hits and the sample's effective size, as the macro `weighted_lower_end` has them."""
    share = np.clip(hit_weight / (weight + TINY), 0, 1)
    odds = np.maximum(share, TINY) / np.maximum(1 - share, TINY)
    implied = hit_squares / odds + np.maximum(squares - hit_squares, 0) * odds
    return share, weight**2 / (np.maximum(squares, implied * ((share > 1e-9) & (share < 1 - 1e-9))) + TINY)
