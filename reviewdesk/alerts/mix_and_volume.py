"""Which devices send cases, and how many come: new and silent devices, the mix, the volume, and stale input."""

from typing import NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import DailyCounts, latched, rivals, total
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import LEARNING_DAYS, TINY, Chart, Reading, Rule, stacked

SHARE = Rule(noise=0.06, points=0.02, odds=1.3, weeks=6)
VOLUME = Rule(noise=0.1, points=0, odds=1.35, weeks=4, pooled=False)
CROWD = 1e10  # a count is charted as hits among so many trials that its odds are the count itself
SILENCE, STALENESS = 9.0, 6.0  # minus the log of the chance of no case, at which that is an incident
REGULAR_DAYS = 3  # with cases, before a device is expected to send more
SURELY_NAMED = 30  # expected cases at which a device all but never has under 10, and is pooled, on a crowded day
RARE = 10  # cases in all
STALE_DAYS = 3  # the same while there is no baseline: longer than a weekend


class DeviceShares(NamedTuple):
    shares: Reading
    trials: Floats  # the day's cases, with those that silent devices would have sent
    usual: Floats  # each device's baseline share, or its share on a day with none
    shifted: Mask  # the devices whose own traffic changed, as opposed to those that merely made room
    new: Mask
    silent: Mask


class Volume(NamedTuple):
    counts: Reading  # in parts of CROWD
    changed: Mask
    stale: Mask


def new_devices(history: DailyCounts) -> tuple[Mask, Mask]:
    """The first 14 days of each device that came after the project's first week, and those on which that is news.

    Where some devices are so rare that others may simply not have been seen yet, a new one must send a few cases.
    """
    sent = history.cases.cumsum(0)
    age = (sent > 0).cumsum(0)
    came_late = ((age == 1) & (history.days_with_cases - history.days_pooled > 7)).any(0) & ~history.is_pool
    young = came_late & (age > 0) & (age + history.days_pooled <= LEARNING_DAYS)
    has_rare = total((age > 1) & (sent < RARE)) > 0
    return young, latched(young & ((age == 1) & ~has_rare | (sent >= RARE)), ~young)


def judge_mix(history: DailyCounts) -> DeviceShares:
    shape, totals, crowding = history.cases.shape[1:], total(history.cases), rivals(history)
    chart, silence, silent = Chart(shape, SHARE), np.zeros(shape), np.zeros(shape, bool)
    (young, new), seen = new_devices(history), history.cases.cumsum(0) > 0
    known, newcomers = seen & ~young & ~history.is_pool, total(history.cases * young) / (totals + TINY)
    regular = known & ((history.cases > 0).cumsum(0) >= REGULAR_DAYS)
    large = newcomers >= 0.05
    makes_room = large & ~np.roll(large, 1, 0)
    days: list[Reading] = []
    kept = []
    for index, cases in enumerate(history.cases):
        day = history.days[index]
        if history.is_accepted(index, "device_mix_drift"):
            chart.restart(~silent)
        for kind, device in history.accepted_changes.get(index, ()):
            if kind == "silent_device" and device in history.devices:
                silent[..., history.devices.index(device)] = silence[..., history.devices.index(device)] = 0
                chart.restart(~silent)
        if history.pool_changed[index].any():
            chart.restart(history.pool_changed[index])
        trials = totals[index] * (day not in history.holidays) * seen[index]
        if days and not trials.any():
            days.append(days[-1].idle())
            kept.append((trials, cases / (totals[index] + TINY), chart.side != 0, silent.copy()))
            continue
        chart.arbitrate(day.weekday(), cases, trials)
        baseline = chart.baseline(day.weekday())
        rate = baseline.rate

        absent = cases == 0
        silence *= absent
        if absent.any():
            chance = np.minimum(rate, 0.99)
            missed = absent & regular[index] & (rate * trials >= SURELY_NAMED * (day in history.crowded_days))
            silence -= missed * np.log1p(-chance) * chart.worth(trials, chance, baseline)
        silent = (silence > SILENCE + 2 * crowding[index]) & (chart.seen >= LEARNING_DAYS)
        if silent.any():
            trials = trials / np.maximum(1 - total(rate * silent), 0.01) * ~silent

        reading = chart.read(cases, trials, rate, baseline, crowding[index], history.is_warm[index])
        opens, was_open = reading.signal & known[index], total(chart.side != 0) > 0
        displaced = makes_room[index]
        if opens.any():
            displaced = displaced | (total(opens & (np.abs(reading.gap) < 2 * newcomers[index])) > 0)
            opens &= _leader(reading, opens) & ~was_open & ~displaced | (chart.side != 0)
        if displaced.any():
            chart.restart(displaced & ~was_open & ~silent)
        held = np.broadcast_to(was_open | (total(opens) > 0), shape)
        shifted = chart.settle(day.weekday(), cases, trials, reading, opens, held)
        usual = rate if baseline.days.any() else cases / (totals[index] + TINY)
        kept.append((trials, usual, shifted, silent.copy()))
        days.append(reading)
    trials, usual, shifted, silent = map(np.array, zip(*kept, strict=True))
    return DeviceShares(stacked(days), trials, usual, shifted, new, silent)


def _leader(reading: Reading, among: Mask) -> Mask:
    """The device whose odds moved most. Where one device's traffic changes, the others' odds move less than its."""
    value = np.minimum(np.maximum(reading.expected + reading.gap, 1e-6), 1 - 1e-6)
    moved = np.abs(np.log(value / (1 - value) * (1 - reading.expected) / reading.expected))
    moved = (moved + 1e-3 * reading.gap) * among  # of two devices, the one that grew
    return among & (moved == moved.max(-1, keepdims=True))


def judge_volume(history: DailyCounts, mix: DeviceShares) -> Volume:
    totals = total(history.cases)
    shape, chart = totals.shape[1:], Chart(totals.shape[1:], VOLUME)
    # The volume that the devices with no incident imply.
    flagged, ones = mix.shifted | mix.silent, np.ones(shape, bool)
    implied = total(history.cases * ~(flagged | mix.new)) / np.maximum(1 - total(mix.shares.expected * flagged), 0.01)
    with_new, with_flagged = total(mix.new) > 0, total(flagged) > 0
    silence, empty_days = np.zeros((2, *shape))
    days: list[Reading] = []
    stale, kept = ~ones, []
    for index, count in enumerate(totals):
        day = history.days[index]
        if history.is_accepted(index, "volume", "stale_input", "silent_device", "device_mix_drift"):
            chart.restart(ones if history.is_accepted(index, "volume", "stale_input") else with_flagged[index - 1])
        empty = count == 0
        if days and (day in history.holidays or (stale & empty).all()):
            stale = stale & empty
            days.append(days[-1].idle())
            kept.append((chart.side != 0, stale))
            continue
        trials = CROWD * (ones if index else count >= totals[:2].max(0) / 2)  # the first day is often a part of one
        chart.arbitrate(day.weekday(), count, trials * ~empty)
        baseline = chart.baseline(day.weekday())
        rate = baseline.rate
        reading = chart.read(count, trials, rate, baseline, 0.0, history.is_warm[index])
        silence = (silence + rate * reading.size * reading.ready) * empty
        empty_days = (empty_days + 1) * empty
        weekly = totals[index - 7] == 0 if index >= 7 else ~ones  # a gap that comes every week must be learned
        stale = empty & (stale | (silence > STALENESS) | ~reading.ready & ~weekly & (empty_days >= STALE_DAYS))

        opens, held = reading.signal & ~empty, stale
        chart.close(stale)  # cases that dwindled and then stopped are one incident
        if with_new[index].any() or with_flagged[index].any():
            explained = np.abs(implied[index] / CROWD - rate) < np.abs(reading.gap) / 2
            chart.restart(opens & explained & with_new[index] & ~with_flagged[index])
            opens, held = opens & ~explained, held | explained & with_flagged[index]
        kept.append((chart.settle(day.weekday(), count, trials, reading, opens, held), stale))
        days.append(reading)
    changed, stale = map(np.array, zip(*kept, strict=True))
    return Volume(stacked(days), changed, stale)
