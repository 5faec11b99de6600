"""Control charts for daily counts of hits among trials. One `Chart` follows a whole array of series, a day at a time.

A day's spread is binomial, plus day-to-day noise on the logit, plus the baseline's own error, all scaled by what the
series has shown so far. A step is found by a limit on the single day, and a slide by a CUSUM. Neither counts unless
the change is large enough to matter.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reviewdesk.stats.arrays import Floats, Mask

LEARNING_DAYS = 14
TINY = 1e-12
SLACK, HEIGHT = 0.75, 3.75  # the CUSUM's k and h, in standard deviations
SUDDEN = 1.5  # one day alone must show this many times the change that matters
RECOVERY = 3.0  # the log likelihood ratio at which a change has ended
PRIOR_DAYS = 3.0  # the weight of the rule's noise against the series' own
MEMORY = 1 - 1 / 90  # of the noise, from one day to the next


@dataclass(frozen=True)
class Rule:
    """What is ordinary for a kind of series, and what matters. An array gives each series its own value."""

    noise: float | Floats  # the least day-to-day standard deviation, on the logit
    points: float | Floats  # a change matters if it is this large ...
    odds: float | Floats  # ... and multiplies or divides the odds by this much
    falls: bool | Mask = True  # whether a fall counts, as well as a rise
    lasts: float | Floats = 1  # the part of its size so far that an open change is expected to keep
    weeks: float = 10  # the baseline's memory
    pooled: bool = True  # whether weekdays share a baseline, and so Saturday and Sunday, unless one plainly differs


class Baseline(NamedTuple):
    hits: Floats
    trials: Floats
    days: Floats

    @property
    def rate(self) -> Floats:
        return self.hits / (self.trials + TINY)


class Reading(NamedTuple):
    """A day beside its baseline."""

    expected: Floats
    size: Floats  # how many independent trials the comparison is worth
    limit: Floats  # for the single day, in standard deviations
    ready: Mask  # whether the series has enough history to be judged
    present: Mask  # whether it has both trials today and a baseline
    gap: Floats  # the value less the expected one
    z: Floats
    least: Floats  # the smallest gap of that sign that matters
    signal: Mask

    def idle(self) -> "Reading":
        """The reading of a day with no trials."""
        return self._replace(present=np.zeros_like(self.present), signal=np.zeros_like(self.signal))


class Chart:
    """Each day, call `arbitrate`, `baseline`, `read` and `settle`. A day joins the baseline only in the last."""

    def __init__(self, shape: tuple[int, ...], rule: Rule) -> None:
        self.rule = rule
        self.sums = np.zeros((7, 3, *shape))  # a `Baseline` for each weekday
        self.side = np.zeros(shape)  # of the open change: 1, -1, or 0 for none
        self.seen, self._squares, self._products, self._weight, self._last = np.zeros((5, *shape))
        self._rise, self._fall, self._shift, self._recovery = np.zeros((4, *shape))
        self._early = np.zeros((7, 2, *shape))  # the first value that each weekday learned, and the last
        self._scale = np.ones(shape)  # the series' variance over the least that its rule allows

    def baseline(self, weekday: int) -> Baseline:
        own = self.sums[weekday]
        if not self.rule.pooled:
            return Baseline(*own)
        kin = self.sums[:5].sum(0) if weekday < 5 else self.sums[5] + self.sums[6]
        rate = kin[0] / (kin[1] + TINY)
        variance = own[1] * rate * (1 - rate)
        differs = (own[0] - rate * own[1]) ** 2 > 9 * (variance + 0.01 * variance**2 / (own[2] + TINY)) + 1
        return Baseline(*np.where(differs, own, kin))

    def arbitrate(self, weekday: int, hits: Floats, trials: Floats) -> None:
        """Where a weekday's first two days disagree and this third one sides with one of them, drop the other.

        Nothing is judged so early, so an outage can be in the baseline, and would raise an alert every week.
        """
        own = self.sums[weekday]
        if not (third := (own[2] > 1) & (own[2] <= 2) & (trials > 0)).any():
            return
        (first, second), value = self._early[weekday], hits / (trials + TINY)
        nearer = np.where(np.abs(value - first) < np.abs(value - second), first, second)
        mean, apart = np.clip((first + second) / 2, TINY, 1 - TINY), np.abs(first - second)
        plainly = apart**2 > 40 * mean * (1 - mean) * (1 / (trials + TINY) + mean * (1 - mean) * self.rule.noise**2)
        odd = third & plainly & (np.abs(value - nearer) < apart / 4)
        own[0] = np.where(odd, nearer * own[1], own[0])

    def worth(self, trials: Floats, rate: Floats, baseline: Baseline) -> Floats:
        """How many independent trials a comparison of these with the baseline is worth."""
        noise = rate * (1 - rate) * self.rule.noise**2 * (1 + 1 / (baseline.days + TINY))
        return 1 / ((1 / (trials + TINY) + 1 / (baseline.trials + 1) + noise) * self._scale)

    def read(
        self, hits: Floats, trials: Floats, rate: Floats, baseline: Baseline, rivals: Floats | float, warm: Mask
    ) -> Reading:
        """Compare with `rate`. `rivals` is the log of the number of series that share one allowance of false alarms."""
        rule, floor = self.rule, 0.5 / (baseline.trials + 1)
        expected = np.minimum(np.maximum(rate, floor), 1 - floor)
        present = (trials > 0) & (baseline.days > 0)
        each, size, weight = 1 / (trials + TINY), self.worth(trials, expected, baseline), self._weight + PRIOR_DAYS
        gap = (hits * each - expected) * present
        z = deviate(gap, expected, each, size)

        carried = np.minimum(np.maximum(self._products / (self._squares + PRIOR_DAYS) - 1 / np.sqrt(weight), 0), 0.8)
        doubt = 1 + (1 - 1 / self._scale) * 3 / weight  # a noise that had to be estimated may be larger still
        step = np.minimum(np.maximum(z, -4), 4) * np.sqrt((1 - carried) / (1 + carried)) / doubt
        self._rise = np.maximum(self._rise + step - SLACK * present, 0)
        self._fall = np.maximum(self._fall - step - SLACK * present, 0)
        rising = gap > 0
        sliding = np.where(rising, self._rise, self._fall) > HEIGHT + rivals / (2 * SLACK)

        limit = np.sqrt(9.5 + 2 * rivals) * (doubt + 1.5 / weight)
        least = least_change(rule, expected, rising)
        ready = warm & (self.seen >= LEARNING_DAYS) & (baseline.days > 0)
        times = np.abs(gap) / least
        sudden, lasting = (np.abs(z) > limit) & (times >= SUDDEN), sliding & (times >= 1)
        signal = ready & (rising | rule.falls) & (sudden | lasting)
        return Reading(expected, size, limit, ready, present, gap, z, least, signal)

    def settle(self, weekday: int, hits: Floats, trials: Floats, day: Reading, opens: Mask, held: Mask) -> Mask:
        """Open the changes in `opens`, close those that have ended, and return which are open.

        The day joins the baseline of every series that is neither open nor `held`.
        """
        if opens.any() or self.side.any():
            self._follow(day, opens)
        is_open = self.side != 0
        aside = is_open | held
        learns = (trials > 0) & ~aside
        self._rise[aside] = self._fall[aside] = 0
        own = self.sums[weekday]
        own *= 1 - learns / self.rule.weeks
        own[0] += hits * learns
        own[1] += trials * learns
        own[2] += learns
        np.divide(hits, trials, out=self._early[weekday, 0], where=learns & (own[2] == 1))
        np.divide(hits, trials, out=self._early[weekday, 1], where=learns)
        self.seen += learns

        learns &= day.present
        z = np.minimum(np.maximum(day.z, -5), 5) * np.sqrt(self._scale)
        fading = 1 - (1 - MEMORY) * learns
        self._squares = self._squares * fading + z * z * learns
        self._products = self._products * fading + z * self._last * learns
        self._weight = self._weight * fading + learns
        self._scale = np.maximum((self._squares + PRIOR_DAYS) / (self._weight + PRIOR_DAYS), 1)
        self._last = z
        return is_open

    def _follow(self, day: Reading, opens: Mask) -> None:
        """A change ends once the days since favour the baseline over a shift of the size that it has had."""
        self.side = np.where(opens, np.sign(day.gap), self.side)
        z = day.z * self.side
        self._shift = np.where(opens, z, self._shift + 0.3 * (z - self._shift) * day.present)
        least = day.least * np.sqrt(day.size / (day.expected * (1 - day.expected)))
        shift = np.maximum(
            np.minimum(np.maximum(self.rule.lasts * self._shift, 1.5), 4.5), np.minimum(least, 2 * day.limit)
        )
        self._recovery = np.maximum(self._recovery + shift * (shift / 2 - z) * day.present, 0) * ~opens
        self.side[self._recovery > RECOVERY] = 0

    def restart(self, which: Mask) -> None:
        """Forget these series' levels. Their noise is kept, so they can be judged again after one day of each type."""
        self.sums *= ~which
        self.close(which)

    def close(self, which: Mask) -> None:
        for state in (self.side, self._rise, self._fall):
            state *= ~which


def deviate(gap: Floats, expected: Floats, each: Floats, size: Floats) -> Floats:
    """The signed root of the binomial deviance, with a continuity correction: close to normal even for a few hits."""
    sign = np.sign(gap)
    value = expected + sign * np.maximum(np.abs(gap) - 0.35 * each, 0)
    rest = np.maximum(1 - value, TINY)
    deviance = value * np.log(np.maximum(value / expected, TINY)) + rest * np.log(rest / (1 - expected))
    return sign * np.sqrt(2 * size * np.abs(deviance))


def least_change(rule: Rule, expected: Floats, rising: Mask | bool) -> Floats:
    factor = np.where(rising, rule.odds, 1 / rule.odds) - 1
    return np.maximum(np.abs(expected * (1 - expected) * factor / (1 + expected * factor)), rule.points)


def limits(rule: Rule, day: Reading, trials: Floats) -> tuple[Floats, Floats]:
    """The lowest and the highest value that one day alone could have without a signal."""
    ends, each = [], 1 / (trials + TINY)
    for sign, room in ((-1, day.expected), (1, 1 - day.expected)):
        gap = day.limit * np.sqrt(day.expected * (1 - day.expected) / day.size)
        for _ in range(4):  # the deviate is almost proportional to the gap
            gap = np.minimum(gap, room)
            gap *= day.limit / (np.abs(deviate(sign * gap, day.expected, np.zeros(1), day.size)) + TINY)
        gap = np.maximum(gap + 0.35 * each, SUDDEN * least_change(rule, day.expected, sign > 0))
        ends.append(day.expected + sign * np.minimum(gap, room))
    return ends[0] * rule.falls, ends[1]


def stacked(days: list[Reading]) -> Reading:
    return Reading(*map(np.array, zip(*days, strict=True)))
