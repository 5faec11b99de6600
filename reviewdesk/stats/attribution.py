"""What accounts for a rise in a rate of events, such as referrals or mistakes: a group of cases, or a measurement.

`benchmarks/causes.py` measures how often these name a planted cause, and how often a false one.
"""

from functools import reduce
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY

ALPHA = 0.01  # one-sided, and shared by all groups (a Bonferroni correction)
MAX_LEFT = 0.4  # the part of the rise that may remain among the cases outside the group
PRIOR_EVENTS = 30  # spread evenly over a baseline, so that one with few events says that the groups were alike

QUANTILES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # of the baseline, at which two distributions are compared
SHIFT_Z = 4
DAY_NOISE = 0.15  # the least day-to-day standard deviation of the share beyond a quantile, on the logit
MIN_BASELINE = 30  # measurements of a stratum


class DistributionShift(NamedTuple):
    share: float  # the part of the distribution that moved: the Kolmogorov-Smirnov distance, at `QUANTILES`
    before: float  # the mean, at the later mix of strata
    after: float


def interaction_z(tables: Floats) -> Floats:
    """The signed root of the likelihood ratio statistic for the highest interaction of 2 x 2 or 2 x 2 x 2 tables.

    The last axis lists the tables. It is positive if the first cell is larger than the margins imply.
    """
    signs = reduce(np.multiply.outer, [np.array([1.0, -1.0])] * (tables.ndim - 1)).reshape(-1, 1)
    cells = tables.reshape(len(signs), -1) + 1e-6
    # Tables with the same margins differ by a multiple of `signs`. Bisect for the one with no interaction.
    low, high = -cells[signs[:, 0] < 0].min(0), cells[signs[:, 0] > 0].min(0)
    for _ in range(50):
        excess = (low + high) / 2
        fitted = np.maximum(cells - excess * signs, TINY)
        too_small = (signs * np.log(fitted)).sum(0) > 0
        low, high = np.where(too_small, excess, low), np.where(too_small, high, excess)
    return np.sign(excess) * np.sqrt(2 * np.abs((cells * np.log(cells / fitted)).sum(0)))


def responsible_group(before: Floats, after: Floats, usual_rate: float | None = None) -> int | None:
    """The group that accounts for a rise, if one does. Both arrays are by (group, rest), (events, others) and group.

    Without the group, little of the rise may remain. And the group must either have changed more than the rest, or
    have grown while its rate is higher than theirs, as a new one has. Of several, such as correlated ones, the one with
    the strongest evidence is chosen. With no baseline, `before` is 0 and the rise is from `usual_rate`.
    """
    trials_before, trials_after = before.sum(1), after.sum(1)
    is_higher = interaction_z(after)
    if usual_rate is None:
        usual_rate = _rate(before.sum(0))[0]
        prior = (
            PRIOR_EVENTS / max(min(usual_rate, 1 - usual_rate), 1e-4) * trials_before / (trials_before.sum(0) + TINY)
        )
        smoothed = before + prior[:, None] * np.array([[usual_rate], [1 - usual_rate]])
        has_grown = interaction_z(np.array([trials_after, trials_before]))
        z = np.maximum(interaction_z(np.array([after, smoothed])), is_higher * (has_grown > SHIFT_Z))
        usual_of_rest = np.where(trials_before[1] >= MIN_BASELINE, _rate(smoothed[1]), usual_rate)
    else:
        z, usual_of_rest = is_higher, np.array(usual_rate)
    rise, left = _rate(after.sum(0)) - usual_rate, _rate(after[1]) - usual_of_rest
    accounts = (rise > 0) & (left <= MAX_LEFT * rise) & (z > -NormalDist().inv_cdf(ALPHA / len(z)))
    return int(np.argmax(z * accounts)) if accounts.any() else None


def _rate(counts: Floats) -> Floats:
    return counts[0] / (counts.sum(0) + TINY)


def onset(events: Floats, trials: Floats, latest: int) -> tuple[int, float]:
    """The most likely first day of a rise, up to the index `latest`, and the z of that change point."""
    counts = np.array([events, np.maximum(trials - events, 0)])
    before = (counts.cumsum(1) - counts)[:, : latest + 1]
    z = interaction_z(np.array([counts.sum(1, keepdims=True) - before, before]))
    return int(z.argmax()), float(z.max())


def distribution_shift(
    values: Floats, is_after: Mask, days: np.ndarray, strata: np.ndarray
) -> DistributionShift | None:
    """How a measurement moved within strata, if by more than sampling and day-to-day noise explain. NaN is missing.

    The tails are compared as well as the middle, so a change in a small part of the cases is found too.
    """
    beyond, usual = np.zeros((2, len(values), 2 * len(QUANTILES)))
    means, known = np.full(len(values), np.nan), np.isfinite(values)
    for stratum in np.unique(strata):
        rows = np.flatnonzero((strata == stratum) & known)
        if (in_baseline := ~is_after[rows]).sum() >= MIN_BASELINE:
            own = values[rows, None]
            cuts = np.quantile(own[in_baseline], QUANTILES)
            beyond[rows] = np.hstack([own < cuts, own > cuts])
            usual[rows], means[rows] = beyond[rows[in_baseline]].mean(0), own[in_baseline].mean()
    after, before = is_after & ~np.isnan(means), ~is_after & ~np.isnan(means)
    if not after.any():
        return None

    residuals = beyond - usual
    moved, share = residuals[after].mean(0), np.clip(usual[after].mean(0), QUANTILES[0], QUANTILES[-1])
    halfway = np.clip(share + moved / 2, QUANTILES[0], QUANTILES[-1])
    sampling = halfway * (1 - halfway) * (1 / after.sum() + 1 / before.sum())
    by_day = [residuals[before & (days == day)] for day in np.unique(days[before])]
    spread = np.mean([rows.mean(0) ** 2 - share * (1 - share) / len(rows) for rows in by_day], 0)
    noise = np.maximum(spread, (DAY_NOISE * share * (1 - share)) ** 2) * (1 + 1 / len(by_day))
    shift = DistributionShift(0, float(means[after].mean()), float(values[after].mean()))
    same_way = np.repeat([shift.after < shift.before, shift.after > shift.before], len(QUANTILES))
    found = same_way & (moved > SHIFT_Z * np.sqrt(sampling + noise))
    return shift._replace(share=float(moved[found].max())) if found.any() else None
