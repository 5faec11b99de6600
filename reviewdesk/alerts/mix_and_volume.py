"""Which devices send cases, and how many come: new and silent devices, the mix, the volume, and stale input."""

from typing import NamedTuple

import numpy as np

from reviewdesk.alerts.checkpoint import Checkpoint, DayLoop
from reviewdesk.alerts.daily_counts import DailyCounts, latched, total
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY, WARM_UP_DAYS, Comparison, ControlChart, Rule

SHARE = Rule(noise=0.06, min_difference=0.02, min_odds_ratio=1.3, memory_weeks=6)
VOLUME = Rule(noise=0.1, min_difference=0, min_odds_ratio=1.35, memory_weeks=4, groups_weekdays=False)
POISSON_TRIALS = 1e10  # a count is charted as hits among this many trials, where the binomial is the Poisson

# Minus the log of the probability of no case, at which that is an incident. A device is one of many, so needs more.
SILENT_SURPRISE, STALE_SURPRISE = 9.0, 6.0
STALE_DAYS = 3  # empty days that are an incident during warm-up: longer than a weekend
FIRST_WEEK = 7  # days with cases. A device that comes within them was there from the start
RARE_CASES = 10  # a device with fewer in all could have been missed by chance
REGULAR_DAYS = 3  # with cases, before a device is expected to send more
NEVER_POOLED = 30  # expected cases at which a device almost never has under 10, and so is pooled, on a crowded day
LARGE_NEWCOMERS = 0.05  # new devices with this share displace the others enough to restart their baselines
MAX_SHARE = 0.99  # of a silent or shifted device, so that the others' remaining share can be divided by
TIE_BREAK = 1e-3  # the odds of two devices move equally: blame the one that grew


class DeviceShares(NamedTuple):
    shares: Comparison
    trials: Floats  # the day's cases, plus those that silent devices would have sent
    usual: Floats  # each device's baseline share, or the day's share if there is no baseline
    shifted: Mask  # the devices whose own traffic changed, not those that they displaced
    new: Mask
    silent: Mask


class Volume(NamedTuple):
    counts: Comparison  # as shares of POISSON_TRIALS
    changed: Mask
    stale: Mask


def new_devices(history: DailyCounts) -> tuple[Mask, Mask]:
    """The warm-up days of each device that came after the first week, and those of them on which it is reported.

    If the fleet has rare devices, an unseen one may be just another of them, so it must first send a few cases.
    """
    sent = history.cases.cumsum(0)
    age = (sent > 0).cumsum(0)
    came_late = ((age == 1) & (history.days_with_cases - history.days_pooled > FIRST_WEEK)).any(0) & ~history.is_pool
    young = came_late & (age > 0) & (age + history.days_pooled <= WARM_UP_DAYS)
    has_rare = total((age > 1) & (sent < RARE_CASES)) > 0
    return young, latched(young & ((age == 1) & ~has_rare | (sent >= RARE_CASES)), ~young)


def judge_mix(history: DailyCounts, checkpoint: Checkpoint) -> DeviceShares:
    """Chart each device's share. One device's change moves every share, so only one incident opens at a time."""
    shape, totals = history.cases.shape[1:], total(history.cases)
    chart, state = ControlChart(shape, SHARE), {"surprise": np.zeros(shape), "silent": np.zeros(shape, bool)}
    (young, new), seen = new_devices(history), history.cases.cumsum(0) > 0
    established, young_share = seen & ~young & ~history.is_pool, total(history.cases * young) / (totals + TINY)
    regular = established & ((history.cases > 0).cumsum(0) >= REGULAR_DAYS)
    large = young_share >= LARGE_NEWCOMERS
    becomes_large = large & ~np.roll(large, 1, 0)
    loop = DayLoop(checkpoint, "mix", chart, state)
    surprise, silent = state["surprise"], state["silent"]  # changed in place
    for index in loop:
        day, cases = history.days[index], history.cases[index]
        if history.is_accepted(index, "device_mix_drift"):
            chart.restart(~silent)
        for kind, device in history.accepted_changes.get(index, ()):
            if kind == "silent_device" and device in history.devices:
                silent[..., history.devices.index(device)] = surprise[..., history.devices.index(device)] = 0
                chart.restart(~silent)
        if history.pool_changed[index].any():
            chart.restart(history.pool_changed[index])
        trials = totals[index] * (day not in history.holidays) * seen[index]
        if index and not trials.any():
            loop.record_no_data(trials, cases / (totals[index] + TINY), chart.side != 0, silent.copy())
            continue
        chart.drop_early_outlier(day.weekday(), cases, trials)
        baseline = chart.baseline(day.weekday())
        rate = baseline.rate

        # A silent device is left out, and the others' shares are judged as if it had sent its usual cases.
        absent = cases == 0
        surprise *= absent
        if absent.any():
            share = np.minimum(rate, MAX_SHARE)
            missed = absent & regular[index] & (rate * trials >= NEVER_POOLED * (day in history.crowded_days))
            surprise -= missed * np.log1p(-share) * chart.effective_size(trials, share, baseline)
        silent[:] = (surprise > SILENT_SURPRISE + 2 * history.log_devices[index]) & (chart.days_learned >= WARM_UP_DAYS)
        if silent.any():
            trials = trials / np.maximum(1 - total(rate * silent), 1 - MAX_SHARE) * ~silent

        # A change that new devices can explain, being under twice their share, restarts the baselines instead.
        today = chart.compare(cases, trials, rate, baseline, history.log_devices[index], history.is_warm[index])
        opens, was_open = today.signal & established[index], total(chart.side != 0) > 0
        displaced = becomes_large[index]
        if opens.any():
            displaced = displaced | (total(opens & (np.abs(today.gap) < 2 * young_share[index])) > 0)
            opens &= _moved_most(today, opens) & ~was_open & ~displaced | (chart.side != 0)
        if displaced.any():
            chart.restart(displaced & ~was_open & ~silent)
        frozen = np.broadcast_to(was_open | (total(opens) > 0), shape)
        shifted = chart.update(day.weekday(), cases, trials, today, opens, frozen)
        usual = rate if baseline.days.any() else cases / (totals[index] + TINY)
        loop.record(today, trials, usual, shifted, silent.copy())
    comparisons, (trials, usual, shifted, silent) = loop.results()
    return DeviceShares(comparisons, trials, usual, shifted, new, silent)


def _moved_most(today: Comparison, among: Mask) -> Mask:
    """The device with the largest log odds ratio. Where one device's traffic changes, the others' odds move less."""
    value = np.clip(today.expected + today.gap, 1e-6, 1 - 1e-6)  # so that the odds are finite
    moved = np.abs(np.log(value / (1 - value) * (1 - today.expected) / today.expected))
    moved = (moved + TIE_BREAK * today.gap) * among
    return among & (moved == moved.max(-1, keepdims=True))


def judge_volume(history: DailyCounts, mix: DeviceShares, checkpoint: Checkpoint) -> Volume:
    """Chart the day's cases against its weekday's. A change that a new, silent or shifted device explains is none."""
    totals = total(history.cases)
    shape, chart = totals.shape[1:], ControlChart(totals.shape[1:], VOLUME)
    flagged, ones = mix.shifted | mix.silent, np.ones(shape, bool)
    unflagged_share = np.maximum(1 - total(mix.shares.expected * flagged), 1 - MAX_SHARE)
    implied = total(history.cases * ~(flagged | mix.new)) / unflagged_share  # by the devices with no incident
    has_new, has_flagged = total(mix.new) > 0, total(flagged) > 0
    state = {"surprise": np.zeros(shape), "empty_days": np.zeros(shape), "stale": np.zeros(shape, bool)}
    loop = DayLoop(checkpoint, "volume", chart, state)
    surprise, empty_days, stale = state["surprise"], state["empty_days"], state["stale"]  # changed in place
    for index in loop:
        day, count = history.days[index], totals[index]
        if history.is_accepted(index, "volume", "stale_input", "silent_device", "device_mix_drift"):
            chart.restart(ones if history.is_accepted(index, "volume", "stale_input") else has_flagged[index - 1])
        empty = count == 0
        if index and (day in history.holidays or (stale & empty).all()):
            stale &= empty
            loop.record_no_data(chart.side != 0, stale.copy())
            continue
        # A log often starts in the middle of a day, so a first day under half of the second is not learned.
        trials = POISSON_TRIALS * (ones if index else count >= totals[:2].max(0) / 2)
        chart.drop_early_outlier(day.weekday(), count, trials * ~empty)
        baseline = chart.baseline(day.weekday())
        rate = baseline.rate
        today = chart.compare(count, trials, rate, baseline, 0.0, history.is_warm[index])
        surprise[:] = (surprise + rate * today.size * today.ready) * empty
        empty_days[:] = (empty_days + 1) * empty
        weekly = totals[index - 7] == 0 if index >= 7 else ~ones  # a gap that comes every week must be learned
        stale[:] = empty & (stale | (surprise > STALE_SURPRISE) | ~today.ready & ~weekly & (empty_days >= STALE_DAYS))

        opens, frozen = today.signal & ~empty, stale
        chart.close(stale)  # cases that dwindled and then stopped are one incident
        if has_new[index].any() or has_flagged[index].any():
            explained = np.abs(implied[index] / POISSON_TRIALS - rate) < np.abs(today.gap) / 2
            chart.restart(opens & explained & has_new[index] & ~has_flagged[index])
            opens, frozen = opens & ~explained, frozen | explained & has_flagged[index]
        loop.record(today, chart.update(day.weekday(), count, trials, today, opens, frozen), stale.copy())
    comparisons, (changed, stale) = loop.results()
    return Volume(comparisons, changed, stale)
