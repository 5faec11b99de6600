"""Run every statistical monitor over a project's daily counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reviewdesk.alerts.checkpoint import Checkpoint
from reviewdesk.alerts.daily_counts import DailyCounts, latched, total
from reviewdesk.alerts.mix_and_volume import DeviceShares, Volume, judge_mix, judge_volume
from reviewdesk.alerts.rates import COMPLAINTS, ERRORS, FALLBACKS, Rates, judge_rates, split_coverage
from reviewdesk.alerts.risk import USUAL, WINDOW_DAYS, Risk, Samples, judge_risk
from reviewdesk.stats.arrays import Floats, Mask

# So many fallbacks are an incident even during warm-up, or a broken start would be learned as normal.
MAX_FALLBACK_SHARE, MIN_FALLBACKS = 0.2, 10
FRESH_DAYS = 7  # a case is fresh to a run up to this many days after its own


@dataclass(frozen=True)
class Judgement:
    history: DailyCounts
    max_risk: float
    mix: DeviceShares
    volume: Volume
    rates: Rates
    risk: Risk

    @cached_property
    def coverage_effects(self) -> tuple[Floats, Floats]:
        """Each device's part in the change of coverage: through the mix, and within the device."""
        return split_coverage(self.history, self.rates, self.mix.usual)

    @cached_property
    def many_errors(self) -> Mask:
        """Where labels or complaints report more errors than usual.

        An open `risk_above_target` suppresses this, unless the rise starts over a risk window later: that is new.
        """
        rose, above = self.rates.drifted[..., ERRORS, :] | self.rates.drifted[..., COMPLAINTS, :], self.risk.above
        days_above = above.cumsum(0)
        days_above -= np.maximum.accumulate(days_above * ~above)
        return rose & ~latched(rose & above & (days_above <= WINDOW_DAYS), ~rose | ~above)

    @cached_property
    def many_fallbacks(self) -> Mask:
        """Where fallbacks are over their baseline, or over the fixed limit until an incident has been accepted."""
        history, found = self.history, self.rates.drifted[..., FALLBACKS, :].copy()
        over_limit = total(history.fallbacks) >= np.maximum(MAX_FALLBACK_SHARE * total(history.cases), MIN_FALLBACKS)
        accepted = [index for index in history.accepted_changes if history.is_accepted(index, "fallbacks")]
        over_limit[min(accepted, default=len(history)) :] = False
        found[..., :1] |= over_limit & (total(found) == 0)
        return found

    @cached_property
    def stale(self) -> Mask:
        """Where cases have stopped coming. The end of a log that was already old at the first run is no outage."""
        history, found = self.history, self.volume.stale.copy()
        with_cases = np.flatnonzero(history.cases.reshape(len(history), -1).any(1))
        if len(with_cases) and (history.first_run - history.days[with_cases[-1]]).days > FRESH_DAYS:
            found[with_cases[-1] :] = False
        return found

    def excess_errors(self, index: int) -> Floats:
        """Each device's estimated errors beyond the target, in the risk window that ends on this day."""
        excess = self.risk.estimate.value[USUAL, index, 1:] - self.max_risk
        return excess * self.history.accepted[: index + 1][-WINDOW_DAYS:].sum(0)


def judge(history: DailyCounts, samples: Samples, max_risk: float, checkpoint: Checkpoint | None = None) -> Judgement:
    checkpoint = checkpoint or Checkpoint(history)
    mix, rates = judge_mix(history, checkpoint), judge_rates(history, max_risk, checkpoint)
    volume = judge_volume(history, mix, checkpoint)
    return Judgement(history, max_risk, mix, volume, rates, judge_risk(samples, max_risk))
