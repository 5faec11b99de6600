"""Judge a history on every count."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reviewdesk.alerts.daily_counts import DailyCounts, latched, total
from reviewdesk.alerts.mix_and_volume import DeviceShares, Volume, judge_mix, judge_volume
from reviewdesk.alerts.rates import COMPLAINTS, COVERAGE, ERRORS, FALLBACKS, Rates, judge_rates, split_coverage
from reviewdesk.alerts.risk import WINDOW_DAYS, Risk, judge_risk
from reviewdesk.stats.arrays import Floats, Mask

UNSCORED, LEAST_UNSCORED = 0.2, 10  # a share and a count of fallbacks that are an incident whatever the baseline


@dataclass(frozen=True)
class Judgement:
    history: DailyCounts
    mix: DeviceShares
    volume: Volume
    rates: Rates
    risk: Risk

    @cached_property
    def effects(self) -> tuple[Floats, Floats]:
        """Each device's part in the change of coverage: through the mix, and within it."""
        return split_coverage(self.history, self.rates, self.mix.usual)

    @cached_property
    def open(self) -> dict[str, Mask]:
        """For each kind, the days on which it is open: for all devices in column 0, and then for each device."""
        drifted, mix = self.rates.drifted, self.mix
        by_device = {"device_mix_drift": mix.shifted, "new_device": mix.new, "silent_device": mix.silent}
        return {
            "coverage_drift": drifted[..., COVERAGE, :],
            **{kind: np.insert(found, 0, False, -1) for kind, found in by_device.items()},
            "volume": self.volume.changed,
            "stale_input": self.volume.stale,
            "fallbacks": self._fallbacks(),
            "confident_errors": self._confident_errors(),
            "risk_above_target": self.risk.above,
        }

    def _confident_errors(self) -> Mask:
        """The warning gives way to the proof. A rise that comes over 14 days into the proof has another cause."""
        warned, proven = self.rates.drifted[..., ERRORS, :] | self.rates.drifted[..., COMPLAINTS, :], self.risk.above
        lasted = proven.cumsum(0)
        lasted -= np.maximum.accumulate(lasted * ~proven)
        return warned & ~latched(warned & proven & (lasted <= WINDOW_DAYS), ~warned | ~proven)

    def _fallbacks(self) -> Mask:
        history, found = self.history, self.rates.drifted[..., FALLBACKS, :].copy()
        many = total(history.fallbacks) >= np.maximum(UNSCORED * total(history.cases), LEAST_UNSCORED)
        accepted = [index for index in history.accepted_changes if history.is_accepted(index, "fallbacks")]
        many[min(accepted, default=len(history)) :] = False
        found[..., :1] |= many & (total(found) == 0)
        return found


def judge(history: DailyCounts, risk_sums: Floats, max_risk: float) -> Judgement:
    mix, rates = judge_mix(history), judge_rates(history, max_risk)
    return Judgement(history, mix, judge_volume(history, mix), rates, judge_risk(risk_sums, max_risk))
