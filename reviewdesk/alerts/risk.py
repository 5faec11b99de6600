"""Whether the audit sample shows that risk is over its target, for all devices together (column 0) or for one."""

from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from reviewdesk import sql
from reviewdesk.alerts.daily_counts import latched, rolling_sum, total, with_total
from reviewdesk.database import Database
from reviewdesk.stats.arrays import Floats, Mask

# Windows, in days that have a sample. The short one finds a jump, and the long one a small excess in a small project.
WINDOWS = (7, 14, 56)
SHORT, USUAL, LONG = range(3)
WINDOW_DAYS = WINDOWS[USUAL]  # the one that `monitors` shows
TAIL = 0.025  # the probability beyond each end of a 95% interval
# The test is repeated every night, so it needs a far smaller alpha. It was set by simulation: see docs/methods.md.
ALERT_TAIL = 0.001
# The fields of the SQL macro `evidence`, and two counts for the floor that `risk_of` applies.
SUMS = (
    "sampled", "weight", "weight_squared", "error_weight", "error_weight_squared", "settled_error_weight",
    "settled_error_weight_squared", "unadjudicated_weight", "one_reviewer_weight", "accepted", "certain_errors",
)  # fmt: skip
RATES = ("dispute_upheld_rate", "error_upheld_rate", "false_error_rate", "miss_rate")


class Samples(NamedTuple):
    """What was known at the end of each day."""

    sums: Floats  # by `SUMS`, window, day and device
    rates: Floats  # by `RATES` and day, with a last axis of length 1


class Estimate(NamedTuple):
    """`risk_between`'s figures, which are 0 without a sample."""

    value: Floats
    low: Floats
    high: Floats
    proof: Floats  # the lower bound that the alert tests. It rests on the random sample alone


class Risk(NamedTuple):
    sampled: Floats  # by window
    estimate: Estimate  # by window
    above: Mask  # whether an incident is open


def judge_risk(samples: Samples, target: float) -> Risk:
    """An incident opens when a window's lower bound is over the target, and lasts until the estimate is not."""
    sums, columns = samples.sums, with_total(samples.sums)
    # The devices together get half of the fleet's alpha (Bonferroni).
    devices = np.maximum(total(sums[0] > 0), 1)
    found = estimate(columns, samples.rates, ALERT_TAIL / np.where(np.arange(columns.shape[-1]) == 0, 1, 2 * devices))
    value, over = found.value[USUAL], found.proof > target

    def incidents(may_open: Mask, part: slice) -> Mask:
        """The long window waits until it holds no day of an earlier incident, or it would open that one again."""
        opens = over[..., part] & may_open
        recent = latched(opens[SHORT] | opens[USUAL], value[..., part] <= target)
        ended = (found.value[LONG] <= target) | (found.high[USUAL] <= target)
        lasting = opens[LONG] & (value[..., part] > target) & (rolling_sum(recent, WINDOWS[LONG]) == 0)
        return recent | latched(lasting, ended[..., part])

    own = incidents(np.array(True), slice(1, None))
    # One cause is one incident: the fleet gets one only if the excess is not just that of the devices in `own`.
    others = total(sums * ~own)
    of_others = estimate(others, samples.rates, TAIL).value if own.any() else found.value[..., :1]
    excess = of_others > np.maximum(target, found.value[..., :1] / 2)
    for_all = incidents((others[0] == 0) | excess, slice(1))
    own = latched(own & (~for_all | (found.low[USUAL][..., 1:] > 2 * value[..., :1])), ~own)
    return Risk(columns[0], found, np.concatenate([for_all, own], -1))


def estimate(sums: Floats, rates: Floats, tail: Floats | float) -> Estimate:
    """Run the SQL macros that the tables use on arrays of sums. `tail` is the alpha of `proof`."""
    has_sample = sums[0] > 0
    figures = np.zeros((len(Estimate._fields), *has_sample.shape))
    if not has_sample.any():
        return Estimate(*figures)
    tails, at = np.unique(tail, return_inverse=True)
    z = -np.array([NormalDist().inv_cdf(each) for each in tails])[at].reshape(np.shape(tail))
    rest = [np.broadcast_to(values, has_sample.shape)[has_sample] for values in (*rates, z)]
    with _macros().cursor() as db:
        db.register("samples", pa.table([*sums[:, has_sample], *rest], [*SUMS, *RATES, "z"]))
        figures[:, has_sample] = list(db.execute(sql.text("queries/alerts/risk_estimates")).fetchnumpy().values())
    return Estimate(*figures)


@cache
def _macros() -> Database:
    return duckdb.connect().execute(sql.text("macros/risk"))
