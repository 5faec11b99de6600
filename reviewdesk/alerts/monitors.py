"""The rows of the `monitors` table: each day's value beside its baseline and control limits."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from reviewdesk.alerts.daily_counts import total, with_total
from reviewdesk.alerts.judging import Judgement
from reviewdesk.alerts.mix_and_volume import POISSON_TRIALS, SHARE, VOLUME
from reviewdesk.alerts.operations import DeskLoad
from reviewdesk.alerts.rates import COVERAGE, FALLBACKS, RATES
from reviewdesk.alerts.risk import USUAL
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY, control_limits

FIGURES = ("value", "expected", "low", "high", "mix_effect", "within_effect")
STATES = ("alert", "holiday", "learning", "outside", "fine")  # the first that applies is shown
SCHEMA = pa.schema(
    {"day": pa.date32()}
    | dict.fromkeys(["monitor", "device", "state"], pa.string())
    | {"cases": pa.int64()}
    | dict.fromkeys(FIGURES, pa.float64())
)


def monitors(judgement: Judgement) -> Iterator[pa.Table]:
    history, mix, volume, risk = judgement.history, judgement.mix, judgement.volume, judgement.risk
    days, devices, totals = pa.array(history.days, pa.date32()), [None, *history.devices], total(history.cases)
    yield from _rate_monitors(judgement, days)

    holiday = np.array([[day in history.holidays] for day in history.days])
    judged, scale = mix.shares.ready & mix.shares.present, mix.trials / (totals + TINY)
    limits = control_limits(SHARE, mix.shares, mix.trials)
    figures = {"value": history.cases / (totals + TINY), **_band(judged, scale, mix.shares.expected, *limits)}
    shown = (history.cases > 0) | (judged | mix.silent) & (totals > 0)
    yield _rows("share", days, devices[1:], shown, totals, mix.shifted | mix.silent, judged, figures, holiday)

    judged = volume.counts.ready & volume.counts.present
    limits = control_limits(VOLUME, volume.counts, np.full(totals.shape, POISSON_TRIALS))
    figures = {"value": totals, **_band(judged, POISSON_TRIALS, volume.counts.expected, *limits)}
    yield _rows("volume", days, [None], totals >= 0, totals, volume.changed | judgement.stale, judged, figures, holiday)

    sampled, value, low, high, _ = (each[USUAL] for each in (risk.sampled, *risk.estimate))
    over, met = low > judgement.max_risk, high <= judgement.max_risk
    figures = {"value": value, "low": low, "high": np.array(judgement.max_risk)}
    yield _rows("risk", days, devices, sampled > 0, sampled, risk.above, met | over, figures, outside=over)


def desk_monitors(desk: DeskLoad) -> Iterator[pa.Table]:
    days = pa.array(desk.days, pa.date32())
    for monitor, value, high, alert in (
        ("backlog", desk.backlog, desk.backlog_limit + 1, desk.behind_in_plan),
        ("overdue", desk.overdue, desk.overdue_limit, desk.behind_in_fact),
    ):
        known, figures = ~np.isnan(value)[:, None], {"value": value[:, None], "high": high[:, None]}
        yield _rows(monitor, days, [None], known, desk.arrivals[:, None], alert[:, None], known, figures)


def _rate_monitors(judgement: Judgement, days: pa.Array) -> Iterator[pa.Table]:
    history, rates = judgement.history, judgement.rates
    day, devices = rates.comparisons, [None, *history.devices]
    judged, values = day.ready & day.present, rates.hits / (rates.trials + TINY)
    low, high = control_limits(rates.rule, day, rates.trials)

    for row, monitor in enumerate(RATES):
        value, cases, alert = values[:, row], rates.trials[:, row], rates.drifted[:, row]
        # The overall chart leaves out the devices under an incident. The table includes them, at their baselines.
        usual = np.where(np.isnan(rates.usual[:, row]), value, rates.usual[:, row])
        expected = day.expected[:, row].copy()
        expected[:, :1] = total((usual * cases)[:, 1:]) / (cases[:, :1] + TINY)
        limits = tuple(np.clip(end[:, row] + expected - day.expected[:, row], 0, 1) for end in (low, high))
        figures = {"value": value, **_band(judged[:, row], 1, expected, *limits)}
        shown = (cases > 0) & ((value > 0) | alert | (np.arange(len(devices)) == 0))
        if row == COVERAGE:  # it is charted among the scored cases before holds, and published among all after them
            scored, cases = cases, with_total(history.cases)
            withheld = with_total(np.broadcast_to(history.withheld, history.cases.shape))
            figures = {name: np.maximum(each * scored - withheld, 0) / (cases + TINY) for name, each in figures.items()}
            for name, effect in zip(("mix_effect", "within_effect"), judgement.coverage_effects, strict=True):
                figures[name] = np.where(judged[:, row, :1], with_total(effect), np.nan)
            shown = cases > 0
        elif row == FALLBACKS:
            alert = judgement.many_fallbacks
        yield _rows(monitor, days, devices, shown, cases, alert, judged[:, row], figures)


def _band(judged: Mask, scale: Floats | float, *figures: Floats) -> dict[str, Floats]:
    """The expected value and the two limits, times `scale`, and NaN where the day was not judged."""
    names = ("expected", "low", "high")
    return {name: np.where(judged, scale * figure, np.nan) for name, figure in zip(names, figures, strict=True)}


def _rows(
    monitor: str,
    days: pa.Array,
    devices: list[str | None],
    shown: Mask,
    cases: Floats,
    alert: Mask,
    judged: Mask,
    figures: dict[str, Floats],
    holiday: Mask | bool = False,
    outside: Mask | None = None,
) -> pa.Table:
    """One monitor's rows, from arrays by day and device. A figure that is not given is NaN."""
    at_day, at_device = np.nonzero(shown)

    def picked(values: Floats | Mask | float) -> np.ndarray:
        return np.broadcast_to(values, shown.shape)[at_day, at_device]

    value, _, low, high, *_ = numbers = [picked(figures.get(name, np.nan)).astype(float) for name in FIGURES]
    beyond = (value < low) | (value > high) if outside is None else picked(outside)
    state = np.select([picked(alert), picked(holiday), ~picked(judged), beyond], range(4), STATES.index("fine"))
    keys = [
        days.take(at_day),
        pa.repeat(monitor, len(at_day)),
        pa.array(devices, pa.string()).take(at_device),
    ]
    return pa.table([*keys, pa.array(STATES).take(state), np.rint(picked(cases)).astype(int), *numbers], schema=SCHEMA)
