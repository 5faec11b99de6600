"""Control charts of coverage, fallbacks and reported errors: overall, in column 0, and for each device.

The overall rate is compared with the devices' baselines weighted by the day's mix (indirect standardisation), so a
change in the mix is no change here. A device with an incident of its own is left out of it.
"""

from typing import NamedTuple

import numpy as np

from reviewdesk.alerts.checkpoint import Checkpoint, DayLoop
from reviewdesk.alerts.daily_counts import DailyCounts, never_overall, rolling_sum, total, with_total
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY, Comparison, ControlChart, Rule

# The rates, in the order of the second axis from the end, and the kind of alert that each raises.
RATES = {
    "coverage": "coverage_drift",
    "fallbacks": "fallbacks",
    "errors": "confident_errors",
    "complaints": "confident_errors",
}
COVERAGE, FALLBACKS, ERRORS, COMPLAINTS = range(len(RATES))

EXTRA_LOG_TESTS = np.array([[0], [1], [1], [0]])  # by rate: fallbacks and errors are rare, so have wider limits
EXPOSURE_DAYS = 7  # complaints lag, so they are counted against a week's mean of accepted cases
LABEL_LAG_DAYS = 14  # after a change of release, until the new labels are mostly of its cases
OWN_CHANGE_MARGIN = 1.1  # on squared z. A device that is nearly all of the traffic ties with the overall change
FAR_WORSE = 3  # times the overall gap, for a device to get its own incident beside an overall one


class Rates(NamedTuple):
    rule: Rule
    hits: Floats
    trials: Floats
    comparisons: Comparison
    usual: Floats  # each series' baseline rate, or NaN
    drifted: Mask


def _rule(devices: int) -> Rule:
    def by_rate(*rows: tuple[float, float]) -> Floats:
        """From a pair for each of `RATES`: the overall value, and each device's."""
        return np.array([[overall] + [each] * devices for overall, each in rows])

    return Rule(
        noise=by_rate((0.03, 0.05), (0.3, 0.3), (0.1, 0.1), (0.15, 0.15)),
        min_difference=by_rate((0.015, 0.05), (0.01, 0.03), (0.005, 0.01), (0, 0)),
        min_odds_ratio=by_rate((1, 1), (2, 2), (1.75, 2), (1.75, 2)),
        two_sided=np.array([[True], [False], [False], [False]]),
        # Mistakes are few, so the day on which a rise is first seen overstates it.
        persistence=np.array([[1], [1], [0.5], [0.5]]),
    )


def _hits_and_trials(history: DailyCounts) -> tuple[Floats, Floats]:
    """Coverage is the release's own among the cases that could be scored, so neither fallbacks nor holds move it."""
    recent = rolling_sum(history.accepted, EXPOSURE_DAYS)
    days = np.minimum(np.arange(1, len(history) + 1), EXPOSURE_DAYS).reshape(-1, *[1] * (recent.ndim - 1))
    exposure = np.maximum(recent / days, history.accepted)
    # A held device still gets late complaints, and has no accepted cases to set them against.
    not_held = history.accepted >= history.withheld
    pairs = [
        (history.accepted + history.withheld, history.cases - history.fallbacks),
        (history.fallbacks, history.cases),
        (history.errors, np.maximum(history.checks, history.errors)),
        (history.complaints * not_held, np.maximum(exposure, history.complaints) * not_held),
    ]
    hits, trials = (with_total(np.stack(counts, -2)) for counts in zip(*pairs, strict=True))
    return hits, trials


def judge_rates(history: DailyCounts, max_risk: float, checkpoint: Checkpoint) -> Rates:
    all_hits, all_trials = _hits_and_trials(history)
    shape, rule = all_hits.shape[1:], _rule(len(history.devices))
    chart, overall, row = ControlChart(shape, rule), np.arange(shape[-1]) == 0, np.arange(len(RATES))[:, None]
    log_tests = history.log_devices[..., None] * ~overall + EXTRA_LOG_TESTS
    mistakes = (row == ERRORS) | (row == COMPLAINTS)
    state = {"lag_ends": np.array(0)}  # and the baselines of the releases that are not active, for a rollback
    for index in (loop := DayLoop(checkpoint, "rates", chart, state)):
        day = history.days[index]
        hits, trials, warm = all_hits[index].copy(), all_trials[index].copy(), history.is_warm[index][..., None]
        if index and (release := history.releases[index]) != history.releases[index - 1]:
            state[f"release {history.releases[index - 1]}"] = chart.sums.copy()
            # An open incident of mistakes keeps its baselines: a promotion ends it only by fixing its cause.
            replaced = (row == COVERAGE) | mistakes & (total(chart.side != 0) == 0)
            # Mistakes start from the last release's rate, or a bad release's first day would be its own baseline.
            first = chart.shrunk_to_one_day() * mistakes
            np.copyto(chart.sums, state.get(f"release {release}", first), where=replaced)
            chart.close(replaced)
            state["lag_ends"] = np.array(index + LABEL_LAG_DAYS)
        for kind, device in history.accepted_changes.get(index, ()):
            columns = np.array([device == name for name in (None, *history.devices)])
            rows = np.array([[kind == raised] for raised in RATES.values()])
            chart.restart(rows & (columns | (device is None) & (chart.side == 0)))
        if history.pool_changed[index].any():
            chart.restart(never_overall(history.pool_changed[index])[..., None, :])
        if index and not trials.any():
            loop.record_no_data(np.full(shape, np.nan), chart.side != 0)
            continue

        if not warm.all():  # the days before the first complaint may just be from before complaints were collected
            no_hits_yet = chart.sums[:, 0].sum(0)[..., :1] == 0
            chart.restart((row == COMPLAINTS) & no_hits_yet & ~warm & (hits[..., :1] > 0))
        chart.drop_early_outlier(day.weekday(), hits, trials)
        baseline = chart.baseline(day.weekday())
        rate, was_open = baseline.rate, chart.side != 0
        if index < state["lag_ends"]:  # the new baseline still shows the last release, so allow up to the target
            rate = np.maximum(rate, max_risk * mistakes)

        # The overall series is made of the devices that have a baseline and no incident.
        has_mistakes = mistakes & was_open[..., ERRORS:, :].any(-2, keepdims=True)  # by labels or by complaints
        included = (baseline.days > 0) & ~was_open & ~has_mistakes & ~overall
        included_trials = trials * included
        overall_trials = total(included_trials)
        np.copyto(hits[..., :1], total(hits * included), where=overall_trials > 0)
        np.copyto(trials[..., :1], overall_trials, where=overall_trials > 0)
        rate[..., :1] = total(included_trials * rate) / (overall_trials + TINY)
        today = chart.compare(hits, trials * ((overall_trials > 0) | ~overall), rate, baseline, log_tests[index], warm)

        opens, frozen = today.signal, was_open
        if opens.any() or was_open.any():
            opens, frozen = _attribute(today, included_trials, was_open, overall)
            # A device's new incident by labels defers the overall one by complaints, and the other way round.
            on_a_device = (opens & ~was_open & ~overall)[..., ERRORS:, :].any((-2, -1), keepdims=True)
            opens = opens & ~(on_a_device & mistakes & overall & ~was_open)
        is_open = chart.update(day.weekday(), hits, trials, today, opens, frozen)
        loop.record(today, np.where(baseline.days > 0, rate, np.nan), is_open)
    comparisons, (usual, drifted) = loop.results()
    return Rates(rule, all_hits, all_trials, comparisons, usual, drifted)


def _attribute(day: Comparison, included_trials: Floats, was_open: Mask, overall: Mask) -> tuple[Mask, Mask]:
    """Which series open, and which keep the day out of their baselines, so that one cause is one incident.

    A change is a device's own if its squared z beats that of one common shift on the logit (a score test), or if the
    overall change is too small to matter. The overall series then waits a day, and is judged without that device.
    """
    gap, signals = np.abs(day.gap), day.signal & ~overall & ~was_open
    weights = np.sqrt(day.size * day.expected * (1 - day.expected)) * (included_trials > 0)
    common = total(weights * day.z) ** 2 / (total(weights**2) + TINY)
    own = signals & ((day.z**2 > OWN_CHANGE_MARGIN * common) | (gap < day.min_gap)[..., :1])
    own = np.where(was_open[..., :1], signals & (gap > FAR_WORSE * gap[..., :1] + day.min_gap), own)
    waits = total(own) > 0
    for_all = ~waits & (day.signal[..., :1] | ~was_open[..., :1] & (total(signals) > 0))
    return own | overall & for_all | day.signal & was_open, for_all | was_open[..., :1] | waits & (overall | signals)


def split_coverage(history: DailyCounts, rates: Rates, usual_shares: Floats) -> tuple[Floats, Floats]:
    """Each device's part in a day's change of coverage: through its share, and through its own coverage.

    With shares s and coverages c, and their baselines S and C, these are (s - S)(C - sum(S C)) and s (c - C).
    A device with no baseline, such as a new one, has C = c. The two add up to sum(s c) - sum(S C).
    """
    hits, trials, usual = (each[..., COVERAGE, 1:] for each in (rates.hits, rates.trials, rates.usual))
    coverage = hits / (trials + TINY)
    usual_shares = usual_shares * ((trials > 0) | ~np.isnan(usual))
    usual = np.where(np.isnan(usual), coverage, usual)
    shares, usual_shares = (each / (total(each) + TINY) for each in (trials, usual_shares))
    scored = total(trials) / (total(history.cases) + TINY)
    mix = (shares - usual_shares) * (usual - total(usual_shares * usual))
    return scored * mix, scored * shares * (coverage - usual)
