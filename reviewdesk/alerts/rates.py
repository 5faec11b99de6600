"""Coverage, fallbacks and reported errors: each for all devices together, in column 0, and for each device.

What is expected of all devices together is what their own baselines give for the day's mix, so a change in the mix
is no change here. A device with an incident of its own is left out of it.
"""

from typing import NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import DailyCounts, rivals, total, with_total
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import LEARNING_DAYS, TINY, Chart, Reading, Rule, stacked

# The second axis from the end, and the kind of alert that each raises.
KINDS = {
    "coverage": "coverage_drift",
    "fallbacks": "fallbacks",
    "errors": "confident_errors",
    "complaints": "confident_errors",
}
COVERAGE, FALLBACKS, ERRORS, COMPLAINTS = range(4)


class Rates(NamedTuple):
    rule: Rule
    hits: Floats
    trials: Floats
    readings: Reading
    usual: Floats  # each device's baseline rate, or NaN
    drifted: Mask


def _rule(devices: int) -> Rule:
    def table(*rows: tuple[float, float]) -> Floats:
        return np.array([[overall] + [each] * devices for overall, each in rows])

    return Rule(
        noise=table((0.03, 0.05), (0.3, 0.3), (0.1, 0.1), (0.15, 0.15)),
        points=table((0.015, 0.05), (0.01, 0.03), (0.005, 0.01), (0, 0)),
        odds=table((1, 1), (2, 2), (1.75, 2), (1.75, 2)),
        falls=np.array([[True], [False], [False], [False]]),
        # Mistakes are few, so a rise is first seen on a day that overstates it.
        lasts=np.array([[1], [1], [0.5], [0.5]]),
    )


def _counts(history: DailyCounts) -> tuple[Floats, Floats]:
    """Coverage is judged among the cases that could be scored, and complaints against a recent day's acceptances."""
    running = history.accepted.cumsum(0)
    running[7:] -= running[:-7].copy()
    days = np.minimum(np.arange(1, len(history) + 1), 7).reshape(-1, *[1] * (running.ndim - 1))
    exposed = np.maximum(running / days, history.accepted)
    pairs = [
        (history.accepted, history.cases - history.fallbacks),
        (history.fallbacks, history.cases),
        (history.errors, np.maximum(history.checks, history.errors)),
        (history.complaints, np.maximum(exposed, history.complaints)),
    ]
    hits, trials = (with_total(np.stack(counts, -2)) for counts in zip(*pairs, strict=True))
    return hits, trials


def judge_rates(history: DailyCounts, max_risk: float) -> Rates:
    all_hits, all_trials = _counts(history)
    shape, rule = all_hits.shape[1:], _rule(len(history.devices))
    chart, overall = Chart(shape, rule), np.arange(shape[-1]) == 0
    crowding = rivals(history)[..., None] * ~overall + np.array([[0], [1], [1], [0]])
    coverage = np.arange(len(KINDS))[:, None] == COVERAGE
    complaints = np.arange(len(KINDS))[:, None] == COMPLAINTS
    mistakes = np.arange(len(KINDS))[:, None] >= ERRORS
    shelved: dict[str, Floats] = {}  # the baselines of releases that are not deciding
    settled = 0  # the day from which the labels are mostly of the deciding release's cases
    days: list[Reading] = []
    usual, drifted = [], []
    for index in range(len(history)):
        hits, trials, weekday = all_hits[index].copy(), all_trials[index].copy(), history.days[index].weekday()
        if index and (release := history.releases[index]) != history.releases[index - 1]:
            shelved[history.releases[index - 1]] = chart.sums.copy()
            # An open incident of mistakes keeps its baselines: a promotion ends it only by mending its cause.
            renewed = coverage | mistakes & (total(chart.side != 0) == 0)
            np.copyto(chart.sums, shelved.get(release, 0), where=renewed)
            chart.close(renewed)
            settled = index + LEARNING_DAYS
        for kind, device in history.accepted_changes.get(index, ()):
            named = np.array([device == name for name in (None, *history.devices)])
            rows = np.array([[kind == raised] for raised in KINDS.values()])
            chart.restart(rows & (named | (device is None) & (chart.side == 0)))
        if history.pool_changed[index].any():
            chart.restart(np.insert(history.pool_changed[index], 0, False, -1)[..., None, :])
        if days and not trials.any():
            days.append(days[-1].idle())
            usual.append(np.full(shape, np.nan))
            drifted.append(chart.side != 0)
            continue

        warm = history.is_warm[index][..., None]
        if not warm.all():  # the days before the first complaint may only be days before they were collected
            unheard = chart.sums[:, 0].sum(0)[..., :1] == 0
            chart.restart(complaints & unheard & ~warm & (hits[..., :1] > 0))
        chart.arbitrate(weekday, hits, trials)
        baseline = chart.baseline(weekday)
        rate, was_open = baseline.rate, chart.side != 0
        if index < settled:  # labels lag, so a new baseline starts at the last release's level
            rate = np.maximum(rate, max_risk * mistakes)
        erring = mistakes & was_open[..., ERRORS:, :].any(-2, keepdims=True)  # by labels or by complaints
        rest = (baseline.days > 0) & ~was_open & ~erring & ~overall
        counted = trials * rest
        pooled = total(counted)
        np.copyto(hits[..., :1], total(hits * rest), where=pooled > 0)
        np.copyto(trials[..., :1], pooled, where=pooled > 0)
        rate[..., :1] = total(counted * rate) / (pooled + TINY)
        reading = chart.read(hits, trials * ((pooled > 0) | ~overall), rate, baseline, crowding[index], warm)

        opens, held = reading.signal, was_open
        if opens.any() or was_open.any():
            opens, held = _attribute(reading, counted, was_open, overall)
            found = (opens & ~was_open & ~overall)[..., ERRORS:, :].any((-2, -1), keepdims=True)
            opens = opens & ~(found & mistakes & overall & ~was_open)  # tomorrow the rest is judged without that device
        drifted.append(chart.settle(weekday, hits, trials, reading, opens, held))
        usual.append(np.where(baseline.days > 0, rate, np.nan))
        days.append(reading)
    return Rates(rule, all_hits, all_trials, stacked(days), np.array(usual), np.array(drifted))


def _attribute(day: Reading, counted: Floats, was_open: Mask, overall: Mask) -> tuple[Mask, Mask]:
    """Which series open, and which are held out of their baselines, so that one cause is one incident.

    A change is a device's own if that explains the day better than one shift of all devices does. Beside an incident
    for all, only a device that is far worse than the rest gets its own.
    """
    gap, signals = np.abs(day.gap), day.signal & ~overall & ~was_open
    weights = np.sqrt(day.size * day.expected * (1 - day.expected)) * (counted > 0)
    shared = total(weights * day.z) ** 2 / (total(weights**2) + TINY)
    own = signals & ((day.z**2 > 1.1 * shared) | (gap < day.least)[..., :1])
    own = np.where(was_open[..., :1], signals & (gap > 3 * gap[..., :1] + day.least), own)
    waits = total(own) > 0  # the rest is judged tomorrow, without them
    for_all = ~waits & (day.signal[..., :1] | ~was_open[..., :1] & (total(signals) > 0))
    return own | overall & for_all | day.signal & was_open, for_all | was_open[..., :1] | waits & (overall | signals)


def split_coverage(history: DailyCounts, rates: Rates, usual_shares: Floats) -> tuple[Floats, Floats]:
    """Each device's part in a day's change of coverage: through its share, and through its own coverage.

    With shares s and coverages c, and their baselines S and C, these are (s - S)(C - sum(S C)) and s (c - C).
    A device with no baseline, as a new one, is taken to be at it. The two add up to sum(s c) - sum(S C).
    """
    hits, trials, usual = (each[..., COVERAGE, 1:] for each in (rates.hits, rates.trials, rates.usual))
    coverage = hits / (trials + TINY)
    usual_shares = usual_shares * ((trials > 0) | ~np.isnan(usual))
    usual = np.where(np.isnan(usual), coverage, usual)
    shares, usual_shares = (each / (total(each) + TINY) for each in (trials, usual_shares))
    scored = total(trials) / (total(history.cases) + TINY)
    mix = (shares - usual_shares) * (usual - total(usual_shares * usual))
    return scored * mix, scored * shares * (coverage - usual)
