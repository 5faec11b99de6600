"""Control charts for daily counts of hits among trials. One `ControlChart` follows a whole array of series.

The baseline is an EWMA of earlier days. A day's variance is binomial, plus day-to-day noise on the logit, plus the
baseline's own error, times the series' overdispersion. A Shewhart control limit on the single day finds a step, and a
two-sided CUSUM finds a gradual or smaller change. Neither signals unless the change is large enough to matter.

The constants were tuned by simulation (`benchmarks/alerts.py`), for few false alerts at the detection rates in
`docs/methods.md`. Those that are distances are in standard deviations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reviewdesk.stats.arrays import Floats, Mask

TINY = 1e-12  # keeps a denominator from being 0
WARM_UP_DAYS = 14  # every weekday twice
CONTINUITY = 0.35  # hits. Yates's 0.5 is too conservative for rare events

CUSUM_K, CUSUM_H = 0.75, 3.75  # the reference value and decision interval, which suit a shift of 1.5
CUSUM_MAX_STEP = 4  # keeps one outlier from signalling through the CUSUM
LIMIT_SQUARED = 9.5  # a control limit of 3.08: one day in a thousand on each side
STEP_FACTOR = 1.5  # a single day must show this many times the smallest change that matters

PRIOR_DAYS = 3.0  # the weight of the rule's noise against the noise that a series has shown
NOISE_DECAY = 1 - 1 / 90  # overdispersion and autocorrelation are EWMAs over about 90 days
NOISE_MAX_Z = 5  # keeps one outlier from inflating them
MAX_AUTOCORRELATION = 0.8  # more would damp the CUSUM until it found nothing
SHORT_HISTORY_MARGIN = 1.5  # the limit widens by this over the days seen, much as Student's t does
OVERDISPERSION_MARGIN = 3  # and by up to this over the days seen, if the noise had to be estimated

WEEKDAY_Z, WEEKDAY_NOISE = 3, 0.1  # a weekday this far from its group, with this logit noise, has its own baseline
OUTLIER_Z_SQUARED = 40  # two days that differ by 4.5 standard deviations of their difference cannot both be normal
OUTLIER_AGREEMENT = 0.25  # a third day confirms one of them if it lies within this part of their distance

RECOVERY_LLR = 3.0  # the log likelihood ratio, 20 to 1, at which a change has ended
SHIFT_SMOOTHING = 0.3  # the EWMA weight of a day in an open change's size
MIN_SHIFT, MAX_SHIFT = 1.5, 4.5  # so a weak change can end at all, and a strong one does not end by shrinking


@dataclass(frozen=True)
class Rule:
    """What is ordinary for a kind of series, and what matters. An array gives each series its own value."""

    noise: float | Floats  # the least day-to-day standard deviation, on the logit
    min_difference: float | Floats  # a change matters if it is this large ...
    min_odds_ratio: float | Floats  # ... and multiplies or divides the odds by this much
    two_sided: bool | Mask = True  # whether a fall counts, as well as a rise
    persistence: float | Floats = 1  # the part of its size so far that an open change is expected to keep
    memory_weeks: float = 10  # of the baseline's EWMA
    groups_weekdays: bool = True  # whether Monday to Friday share a baseline, and Saturday and Sunday another


class Baseline(NamedTuple):
    hits: Floats
    trials: Floats
    days: Floats

    @property
    def rate(self) -> Floats:
        return self.hits / (self.trials + TINY)


class Comparison(NamedTuple):
    """A day against its baseline."""

    expected: Floats
    size: Floats  # the effective sample size
    limit: Floats  # the control limit for the single day, in standard deviations
    ready: Mask  # whether the series has finished its warm-up
    present: Mask  # whether it has both trials today and a baseline
    gap: Floats  # the value minus the expected one
    z: Floats
    min_gap: Floats  # the smallest gap of that sign that matters
    signal: Mask

    def without_data(self) -> "Comparison":
        """The comparison for a day with no trials."""
        return self._replace(present=np.zeros_like(self.present), signal=np.zeros_like(self.signal))


class ControlChart:
    """Each day, call `drop_early_outlier`, `baseline`, `compare` and `update`, which adds the day to the baseline."""

    def __init__(self, shape: tuple[int, ...], rule: Rule) -> None:
        self.rule = rule
        self.sums = np.zeros((7, 3, *shape))  # a `Baseline` for each weekday
        self.side = np.zeros(shape)  # of the open change: 1, -1, or 0 for none
        self.days_learned, self._squares, self._lag_products, self._weight, self._last_z = np.zeros((5, *shape))
        self._upper_cusum, self._lower_cusum, self._shift, self._recovery = np.zeros((4, *shape))
        self._first_and_last = np.zeros((7, 2, *shape))  # of the values that each weekday has learned
        self._overdispersion = np.ones(shape)

    def baseline(self, weekday: int) -> Baseline:
        own = self.sums[weekday]
        if not self.rule.groups_weekdays:
            return Baseline(*own)
        group = self.sums[:5].sum(0) if weekday < 5 else self.sums[5] + self.sums[6]
        rate = group[0] / (group[1] + TINY)
        binomial = own[1] * rate * (1 - rate)
        variance = binomial + (WEEKDAY_NOISE * binomial) ** 2 / (own[2] + TINY)
        differs = (own[0] - rate * own[1]) ** 2 > WEEKDAY_Z**2 * variance + 1  # and by more than one hit
        return Baseline(*np.where(differs, own, group))

    def shrunk_to_one_day(self) -> Floats:
        """`sums` with the same baselines, at the weight of one Monday and one Saturday: new days soon outweigh it."""
        sums = np.zeros_like(self.sums)
        for weekday in (0, 5):
            baseline = self.baseline(weekday)
            sums[weekday] = np.array(baseline) / np.maximum(baseline.days, 1)
        return sums

    def drop_early_outlier(self, weekday: int, hits: Floats, trials: Floats) -> None:
        """Where a weekday's first two days disagree and this third day confirms one of them, drop the other.

        Nothing is judged during warm-up, so an outage can enter the baseline, and would then raise an alert every week.
        """
        own = self.sums[weekday]
        if not (is_third := (own[2] > 1) & (own[2] <= 2) & (trials > 0)).any():
            return
        (first, second), value = self._first_and_last[weekday], hits / (trials + TINY)
        nearer = np.where(np.abs(value - first) < np.abs(value - second), first, second)
        mean, distance = np.clip((first + second) / 2, TINY, 1 - TINY), np.abs(first - second)
        variance = mean * (1 - mean) * (1 / (trials + TINY) + mean * (1 - mean) * self.rule.noise**2)
        disagree = distance**2 > OUTLIER_Z_SQUARED * variance
        confirms = np.abs(value - nearer) < OUTLIER_AGREEMENT * distance
        own[0] = np.where(is_third & disagree & confirms, nearer * own[1], own[0])

    def effective_size(self, trials: Floats, rate: Floats, baseline: Baseline) -> Floats:
        """The number of independent trials that has the variance of the gap between a day and the baseline."""
        noise = rate * (1 - rate) * self.rule.noise**2 * (1 + 1 / (baseline.days + TINY))
        return 1 / ((1 / (trials + TINY) + 1 / (baseline.trials + 1) + noise) * self._overdispersion)

    def compare(
        self, hits: Floats, trials: Floats, rate: Floats, baseline: Baseline, log_tests: Floats | float, warm: Mask
    ) -> Comparison:
        """Compare a day with `rate`, and advance the CUSUM. Nothing signals where `warm` is false.

        `log_tests` is the log of the number of series that share one false alarm rate (a Bonferroni correction).
        """
        floor = 0.5 / (baseline.trials + 1)  # half a hit, as Jeffreys's prior adds
        expected = np.clip(rate, floor, 1 - floor)
        present = (trials > 0) & (baseline.days > 0)
        one_hit, size = 1 / (trials + TINY), self.effective_size(trials, expected, baseline)
        gap = (hits * one_hit - expected) * present
        z = deviance_residual(gap, expected, one_hit, size)

        # Damp the CUSUM by the lag-1 autocorrelation, less its standard error, as for the mean of an AR(1) series.
        weight = self._weight + PRIOR_DAYS
        lag_1 = np.clip(self._lag_products / (self._squares + PRIOR_DAYS) - 1 / np.sqrt(weight), 0, MAX_AUTOCORRELATION)
        margin = 1 + (1 - 1 / self._overdispersion) * OVERDISPERSION_MARGIN / weight
        step = np.clip(z, -CUSUM_MAX_STEP, CUSUM_MAX_STEP) * np.sqrt((1 - lag_1) / (1 + lag_1)) / margin
        self._upper_cusum = np.maximum(self._upper_cusum + step - CUSUM_K * present, 0)
        self._lower_cusum = np.maximum(self._lower_cusum - step - CUSUM_K * present, 0)
        rising = gap > 0
        cusum_signal = np.where(rising, self._upper_cusum, self._lower_cusum) > CUSUM_H + log_tests / (2 * CUSUM_K)

        limit = np.sqrt(LIMIT_SQUARED + 2 * log_tests) * (margin + SHORT_HISTORY_MARGIN / weight)
        min_gap = smallest_change(self.rule, expected, rising)
        ready = warm & (self.days_learned >= WARM_UP_DAYS) & (baseline.days > 0)
        ratio = np.abs(gap) / min_gap
        sudden, gradual = (np.abs(z) > limit) & (ratio >= STEP_FACTOR), cusum_signal & (ratio >= 1)
        signal = ready & (rising | self.rule.two_sided) & (sudden | gradual)
        return Comparison(expected, size, limit, ready, present, gap, z, min_gap, signal)

    def update(self, weekday: int, hits: Floats, trials: Floats, day: Comparison, opens: Mask, frozen: Mask) -> Mask:
        """Open the changes in `opens`, close those that have ended, and return which are open.

        The day joins the baseline of every series that is neither open nor `frozen`.
        """
        if opens.any() or self.side.any():
            self._test_recovery(day, opens)
        is_open = self.side != 0
        excluded = is_open | frozen
        learns = (trials > 0) & ~excluded
        self._upper_cusum[excluded] = self._lower_cusum[excluded] = 0
        own = self.sums[weekday]
        own *= 1 - learns / self.rule.memory_weeks
        own[0] += hits * learns
        own[1] += trials * learns
        own[2] += learns
        np.divide(hits, trials, out=self._first_and_last[weekday, 0], where=learns & (own[2] == 1))
        np.divide(hits, trials, out=self._first_and_last[weekday, 1], where=learns)
        self.days_learned += learns

        learns &= day.present
        z = np.clip(day.z, -NOISE_MAX_Z, NOISE_MAX_Z) * np.sqrt(self._overdispersion)
        decay = 1 - (1 - NOISE_DECAY) * learns
        self._squares = self._squares * decay + z * z * learns
        self._lag_products = self._lag_products * decay + z * self._last_z * learns
        self._weight = self._weight * decay + learns
        self._overdispersion = np.maximum((self._squares + PRIOR_DAYS) / (self._weight + PRIOR_DAYS), 1)
        self._last_z = z
        return is_open

    def _test_recovery(self, day: Comparison, opens: Mask) -> None:
        """Close a change once a CUSUM of the days since favours the baseline over a shift of its size so far."""
        self.side = np.where(opens, np.sign(day.gap), self.side)
        z = day.z * self.side
        self._shift = np.where(opens, z, self._shift + SHIFT_SMOOTHING * (z - self._shift) * day.present)
        min_z = day.min_gap * np.sqrt(day.size / (day.expected * (1 - day.expected)))
        shift = np.clip(self.rule.persistence * self._shift, MIN_SHIFT, MAX_SHIFT)
        shift = np.maximum(shift, np.minimum(min_z, 2 * day.limit))  # the test divides at half the shift
        self._recovery = np.maximum(self._recovery + shift * (shift / 2 - z) * day.present, 0) * ~opens
        self.side[self._recovery > RECOVERY_LLR] = 0

    def restart(self, which: Mask) -> None:
        """Forget these series' baselines. Their noise is kept, so one day of each type is warm-up enough."""
        self.sums *= ~which
        self.close(which)

    def close(self, which: Mask) -> None:
        for state in (self.side, self._upper_cusum, self._lower_cusum):
            state *= ~which


def deviance_residual(gap: Floats, expected: Floats, one_hit: Floats, size: Floats) -> Floats:
    """The signed root of the binomial deviance, with a continuity correction: close to normal even for a few hits."""
    sign = np.sign(gap)
    value = expected + sign * np.maximum(np.abs(gap) - CONTINUITY * one_hit, 0)
    rest = np.maximum(1 - value, TINY)
    deviance = value * np.log(np.maximum(value / expected, TINY)) + rest * np.log(rest / (1 - expected))
    return sign * np.sqrt(2 * size * np.abs(deviance))


def smallest_change(rule: Rule, expected: Floats, rising: Mask | bool) -> Floats:
    factor = np.where(rising, rule.min_odds_ratio, 1 / rule.min_odds_ratio) - 1
    return np.maximum(np.abs(expected * (1 - expected) * factor / (1 + expected * factor)), rule.min_difference)


def control_limits(rule: Rule, day: Comparison, trials: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest value that one day alone could have without a signal."""
    ends, one_hit = [], 1 / (trials + TINY)
    for sign, room in ((-1, day.expected), (1, 1 - day.expected)):
        gap = day.limit * np.sqrt(day.expected * (1 - day.expected) / day.size)
        for _ in range(4):  # a fixed-point iteration, quick because the residual is almost proportional to the gap
            gap = np.minimum(gap, room)
            gap *= day.limit / (np.abs(deviance_residual(sign * gap, day.expected, np.zeros(1), day.size)) + TINY)
        gap = np.maximum(gap + CONTINUITY * one_hit, STEP_FACTOR * smallest_change(rule, day.expected, sign > 0))
        ends.append(day.expected + sign * np.minimum(gap, room))
    return ends[0] * rule.two_sided, ends[1]
