"""Generated daily counts of many independent projects at once, with changes whose truth is known."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pyarrow.parquet as pq
from scipy.special import expit, logit

from reviewdesk.alerts.daily_counts import DailyCounts
from reviewdesk.alerts.judging import judge
from reviewdesk.alerts.kinds import KINDS
from reviewdesk.alerts.observations import Daily
from reviewdesk.alerts.risk import RATES, SUMS, WINDOWS, Samples

MONDAY = date(2026, 1, 5)
COUNTS = ("cases", "accepted", "fallbacks", "checks", "errors", "complaints")


@dataclass(frozen=True)
class Fleet:
    """Changes strike the last device, of 5%, or the one before it, of 10%."""

    cases: float = 20_000
    shares: tuple = (0.40, 0.30, 0.15, 0.10, 0.05)
    weekend: tuple = (1.2, 1.1, 0.5, 0.8, 1.0)  # multiplies the shares
    coverage: tuple = (0.90, 0.86, 0.93, 0.80, 0.75)
    noise: float = 0.05  # on the logit of coverage and the log of each share
    tails: float | None = None  # Student's degrees of freedom
    carry: float = 0  # the correlation of one day's noise with the next's
    common: bool = False  # whether all devices have the same noise in coverage
    risk: float = 0.01

    def of(self, devices, seed):
        """A fleet drawn at random, with this many devices."""
        rng = np.random.default_rng(seed)
        shares = (*0.85 * rng.dirichlet(np.full(devices - 2, 0.7)), 0.10, 0.05)
        weekend = (*rng.lognormal(0, 0.4, devices - 2), 1, 1)
        return replace(self, shares=shares, weekend=weekend, coverage=tuple(rng.uniform(0.65, 0.96, devices)))


def generate(fleet, days, projects, seed, change=None, start=28, first_weekday=0):
    """Daily counts and audit sums. 2% are audited, on the next weekday; 30% of errors draw a complaint."""
    rng = np.random.default_rng(seed)
    shape = (days, projects, len(fleet.shares))
    weekday = (np.arange(days) + first_weekday) % 7
    weekend = (weekday >= 5)[:, None, None]
    since = np.maximum(np.arange(days) - start + 1, 0)[:, None]

    def noise(shape):
        draws = (
            rng.standard_t(fleet.tails, shape) * (1 - 2 / fleet.tails) ** 0.5 if fleet.tails else rng.normal(size=shape)
        )
        for day in range(1, days):
            draws[day] = fleet.carry * draws[day - 1] + (1 - fleet.carry**2) ** 0.5 * draws[day]
        return fleet.noise * draws

    shares = np.array(fleet.shares) * np.where(weekend, fleet.weekend, 1) * np.exp(noise(shape))
    shares /= shares.sum(-1, keepdims=True)
    coverage = expit(logit(fleet.coverage) + noise((days, projects, 1) if fleet.common else shape))
    risk = np.full(shape, fleet.risk)
    match change:
        case "fall":
            coverage[start:] -= 0.05
        case "slide":
            coverage -= 0.003 * since[..., None]
        case "device":
            coverage[start:, :, -1] -= 0.15
        case "share":
            shares[start:, :, -2] *= (0.16 / 0.84) / (0.10 / 0.90)
        case "silence":
            shares[start:, :, -1] = 0
        case "wrong":
            risk[start:, :, -1] = 0.10
        case "new":
            shares, coverage, risk = (np.concatenate([each, each[..., -1:]], -1) for each in (shares, coverage, risk))
            shares[..., -1] = (since > 0) * 0.02 / 0.98
    volume = rng.poisson(fleet.cases * np.where(weekend[..., 0], 0.65, 1.14) * np.exp(noise(shape[:2])))
    cases = rng.multinomial(volume, shares / shares.sum(-1, keepdims=True))
    fallbacks = rng.binomial(cases, 0.002)
    accepted = rng.binomial(cases - fallbacks, coverage)

    chance = np.clip(10 / np.maximum(accepted, 1), 0.02, 0.04)
    audits = rng.binomial(accepted, chance)
    found = rng.binomial(audits, risk)
    waiting = rng.binomial(accepted - audits, 0.3 * risk)
    checks, errors, complaints = np.zeros((3, *cases.shape))
    parts = np.array([audits, audits / chance, audits / chance**2, *[found / chance, found / chance**2] * 2])
    parts = np.array([*parts, 0 * audits, 0 * audits, accepted, 0 * audits])  # labels are true
    sums, due = np.zeros((len(SUMS), len(WINDOWS), *cases.shape)), 0
    for day in range(days):
        due = due + waiting[day]
        complaints[day] = sent = rng.binomial(due, 1 / 3)  # after two days, on average
        due = due - sent
        if (known := day + {4: 3, 5: 2}.get(weekday[day], 1)) < days:
            checks[known] += audits[day]
            errors[known] += found[day]
        answered = max(day - {5: 1, 6: 2}.get(weekday[day], 0), 0)
        for window, size in enumerate(WINDOWS):
            sums[:, window, day] = parts[:, max(answered - size, 0) : answered].sum(1)
    counts = (cases.astype(float), accepted.astype(float), fallbacks.astype(float), checks, errors, complaints)
    devices = [f"device-{number}" for number in range(cases.shape[-1])]
    return DailyCounts(calendar(MONDAY + timedelta(first_weekday), days), devices, *counts, ["r"] * days), sums


def calendar(first_day, days):
    return [first_day + timedelta(index) for index in range(days)]


def one_project(history, sums):
    """The first of the generated projects, alone."""
    return replace(history, **{name: getattr(history, name)[:, 0].copy() for name in COUNTS}), sums[:, :, :, 0]


def real_arrivals(path):
    """One device that sends a case at each of a file's times, all of which are accepted."""
    days = pq.read_table(path)["arrived_at"].to_numpy().astype("datetime64[D]")
    cases = np.bincount((days - days.min()).astype(int)).astype(float)[:, None]
    history = DailyCounts(
        calendar(days.min().item(), len(cases)),
        ["till"],
        cases,
        cases,
        *np.zeros((4, *cases.shape)),
        ["r"] * len(cases),
    )
    return history, np.zeros((len(SUMS), len(WINDOWS), *cases.shape))


def judge_true_labels(history, sums):
    return judge(history, Samples(sums, np.zeros(len(RATES))), 0.02)


def open_incidents(history, sums):
    """For each kind that is judged from daily counts, the days on which it is open."""
    judged = judge_true_labels(history, sums)
    return {name: kind.find.is_open(judged) for name, kind in KINDS.items() if isinstance(kind.find, Daily)}


def false_nights(fleet, projects, seed):
    """Of 90 nights of unchanging traffic after 28 days, the shares with a coverage or mix incident open, and any."""
    nights = {kind: days[28:].any(-1) for kind, days in open_incidents(*generate(fleet, 118, projects, seed)).items()}
    return (nights["coverage_drift"] | nights["device_mix_drift"]).mean(), np.any(list(nights.values()), 0).mean()


# For each change: the kind that must report it, and the device that it must name (None for any).
FINDS = {
    "fall": ("coverage_drift", None),
    "device": ("coverage_drift", -1),
    "share": ("device_mix_drift", -2),
    "new": ("new_device", -1),
    "slide": ("coverage_drift", None),
    "wrong": ("confident_errors", -1),
    "silence": ("silent_device", -1),
}


def found(fleet, change, projects, seed, nights=7):
    """After 28 days of history, the share of changes found by each night, and the share that raised one incident.

    A seventh of them start on each day of the week.
    """
    (kind, column), hits, single = FINDS[change], [], []
    for weekday in range(7):
        incidents = open_incidents(*generate(fleet, 28 + nights, projects // 7, [seed, weekday], change, 28, weekday))
        # `confident_errors` and the `risk_above_target` that replaces it count as one incident.
        incidents["confident_errors"] = incidents["confident_errors"] | incidents.pop("risk_above_target")
        hit = incidents[kind][28:]
        hits.append(np.maximum.accumulate(hit.any(-1) if column is None else hit[..., column]))
        single.append(sum((each[28:] & ~each[27:-1]).sum((0, -1)) for each in incidents.values()) == 1)
    return np.concatenate(hits, 1).mean(1), np.mean(single)
