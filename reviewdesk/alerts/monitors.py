"""The rows of the `monitors` table."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from reviewdesk.alerts.daily_counts import total, with_total
from reviewdesk.alerts.judging import Judgement
from reviewdesk.alerts.mix_and_volume import CROWD, SHARE, VOLUME
from reviewdesk.alerts.rates import COVERAGE, FALLBACKS, KINDS
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY, limits

FIGURES = ("value", "expected", "low", "high", "mix_effect", "within_effect")
STATES = ("alert", "holiday", "learning", "outside", "fine")
SCHEMA = pa.schema(
    {"day": pa.date32()}
    | dict.fromkeys(["monitor", "device", "state"], pa.string())
    | {"cases": pa.int64()}
    | dict.fromkeys(FIGURES, pa.float64())
)


def rows(
    monitor: str,
    dates: list[date],
    devices: list[str | None],
    shown: Mask,
    cases: Floats,
    alert: Mask,
    judged: Mask,
    holiday: Mask | bool = False,
    outside: Mask | None = None,
    **figures: Any,
) -> pa.Table:
    """One monitor's rows, from arrays by day and device. A figure that is not given is NaN."""
    days, columns = np.nonzero(shown)

    def picked(values: Any) -> Any:
        return np.broadcast_to(values, shown.shape)[days, columns]

    value, _, low, high, *_ = numbers = [picked(figures.get(name, np.nan)).astype(float) for name in FIGURES]
    beyond = (value < low) | (value > high) if outside is None else picked(outside)
    state = np.select([picked(alert), picked(holiday), ~picked(judged), beyond], range(4), 4)
    keys = [
        pa.array(dates, pa.date32()).take(days),
        pa.repeat(monitor, len(days)),
        pa.array(devices, pa.string()).take(columns),
    ]
    return pa.table([*keys, pa.array(STATES).take(state), np.rint(picked(cases)).astype(int), *numbers], schema=SCHEMA)


def monitors(judgement: Judgement, max_risk: float) -> Iterator[pa.Table]:
    history, mix, volume, risk = judgement.history, judgement.mix, judgement.volume, judgement.risk
    days, devices, totals = history.days, [None, *history.devices], total(history.cases)
    yield from _rates(judgement)

    holiday = np.array([[day in history.holidays] for day in days])
    judged, scale = mix.shares.ready & mix.shares.present, mix.trials / (totals + TINY)
    band = _band(judged, *(scale * each for each in (mix.shares.expected, *limits(SHARE, mix.shares, mix.trials))))
    shown, value = (history.cases > 0) | (judged | mix.silent) & (totals > 0), history.cases / (totals + TINY)
    yield rows(
        "share", days, devices[1:], shown, totals, mix.shifted | mix.silent, judged, holiday, value=value, **band
    )

    judged = volume.counts.ready & volume.counts.present
    ends = limits(VOLUME, volume.counts, np.full(totals.shape, CROWD))
    band = _band(judged, *(CROWD * each for each in (volume.counts.expected, *ends)))
    alert = volume.changed | volume.stale
    yield rows("volume", days, [None], totals >= 0, totals, alert, judged, holiday, value=totals, **band)

    over = risk.low > max_risk
    figures = {"value": risk.value, "low": risk.low, "high": max_risk}
    yield rows(
        "risk", days, devices, risk.sampled > 0, risk.sampled, risk.above, risk.met | over, False, over, **figures
    )


def _rates(judgement: Judgement) -> Iterator[pa.Table]:
    history, rates = judgement.history, judgement.rates
    day, devices = rates.readings, [None, *history.devices]
    judged, values = day.ready & day.present, rates.hits / (rates.trials + TINY)
    low, high = limits(rates.rule, day, rates.trials)

    for row, monitor in enumerate(KINDS):
        value, cases, alert = values[:, row], rates.trials[:, row], rates.drifted[:, row]
        # The chart of all devices leaves out those under an incident. What is shown has them in, at their baselines.
        usual = np.where(np.isnan(rates.usual[:, row]), value, rates.usual[:, row])
        expected = day.expected[:, row].copy()
        expected[:, :1] = total((usual * cases)[:, 1:]) / (cases[:, :1] + TINY)
        ends = (np.clip(end[:, row] + expected - day.expected[:, row], 0, 1) for end in (low, high))
        figures = {"value": value, **_band(judged[:, row], expected, *ends)}
        shown = (cases > 0) & ((value > 0) | alert | (np.arange(len(devices)) == 0))
        if row == COVERAGE:
            scored, cases = cases, with_total(history.cases)
            figures = {name: figure * (scored / (cases + TINY)) for name, figure in figures.items()}
            for name, effect in zip(FIGURES[-2:], judgement.effects, strict=True):
                figures[name] = np.where(judged[:, row, :1], with_total(effect), np.nan)
            shown = cases > 0
        elif row == FALLBACKS:
            alert = judgement.open["fallbacks"]
        yield rows(monitor, history.days, devices, shown, cases, alert, judged[:, row], **figures)


def _band(judged: Mask, *figures: Floats) -> dict[str, Any]:
    return {name: np.where(judged, figure, np.nan) for name, figure in zip(FIGURES[1:4], figures, strict=True)}
