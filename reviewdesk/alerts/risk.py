"""Whether the audit sample shows that risk is over its target, for all devices together (column 0) or for one."""

from functools import cache
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from reviewdesk import sql
from reviewdesk.alerts.daily_counts import latched, total, with_total
from reviewdesk.database import Database
from reviewdesk.stats.arrays import Floats, Mask

WINDOW_DAYS = 14
TAIL = 0.025  # the probability beyond each end of a 95% interval
DEVICE_TAIL = TAIL / 4  # shared between the devices (Bonferroni), and smaller since they are tested every night
# The fields of the SQL macro `evidence`.
SUMS = (
    "sampled", "weight", "weight_squared", "error_weight", "error_weight_squared",
    "settled_error_weight", "settled_error_weight_squared",
)  # fmt: skip


class Risk(NamedTuple):
    sampled: Floats
    value: Floats
    low: Floats
    met: Mask  # whether `risk_high` is within the target
    above: Mask  # whether an incident is open


def judge_risk(sums: Floats, target: float) -> Risk:
    """`sums` has `SUMS` for each day's window and device. An incident lasts until the estimate meets the target."""
    columns = with_total(sums)
    sampled = columns[0]
    value, low, high = estimate(columns)
    _, device_low, _ = estimate(sums * (low[..., 1:] > target), DEVICE_TAIL / np.maximum(total(sums[0] > 0), 1))
    own = latched(device_low > target, value[..., 1:] <= target)

    # One cause is one incident: all devices get one only if the excess is not just that of the devices in `own`.
    others = total(sums * ~own)
    shared = (others[0] == 0) | (estimate(others)[0] > np.maximum(target, value[..., :1] / 2))
    for_all = latched((low[..., :1] > target) & shared, value[..., :1] <= target)
    own = latched(own & (~for_all | (low[..., 1:] > 2 * value[..., :1])), ~own)
    return Risk(sampled, value, low, (sampled > 0) & (high <= target), np.concatenate([for_all, own], -1))


def estimate(sums: Floats, tail: Floats | float = TAIL) -> Floats:
    """Risk and the ends of its interval, by the SQL macro that the tables use. All three are 0 without a sample."""
    has_sample = sums[0] > 0
    z = np.broadcast_to(-ndtri(tail), has_sample.shape)[has_sample]
    with _macros().cursor() as db:
        db.register("samples", pa.table([*sums[:, has_sample], z], [*SUMS, "z"]))
        found = db.execute("select share.* from (select error_share(samples, z := z) as share from samples)")
        estimates = np.zeros((3, *has_sample.shape))
        estimates[:, has_sample] = list(found.fetchnumpy().values())
    return estimates


@cache
def _macros() -> Database:
    return duckdb.connect().execute(sql.text("macros/risk"))
