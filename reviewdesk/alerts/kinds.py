"""Every kind of alert, declared once. To add one, write its message function under `@kind`.

A missing part is an error at import. The tables, the report, the notifications and `alerts accept` all read `KINDS`.
Messages are for the desk's lead, so they use no word of statistics.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from reviewdesk.alerts.daily_counts import never_overall, total
from reviewdesk.alerts.episodes import Episode
from reviewdesk.alerts.incident_day import IncidentDay
from reviewdesk.alerts.mix_and_volume import POISSON_TRIALS
from reviewdesk.alerts.observations import Daily, Measure, Observations
from reviewdesk.alerts.operations import Backlog, BadInput, backlogs, bad_inputs, failed_runs
from reviewdesk.alerts.rates import COVERAGE, ERRORS, FALLBACKS
from reviewdesk.database import literal
from reviewdesk.lake.runs import Run
from reviewdesk.lake.store import Record
from reviewdesk.wording import counted

MAX_ERROR_LENGTH = 1000  # characters of a failed run's message, so that a notification stays readable
MISTAKE_DAYS = 7  # one day has too few mistakes to say how things stand
UNREADABLE = "{} could not be read."

Severity = Literal["critical", "warning", "info"]
Finder = Callable[[Observations], Iterable[Episode[Any]]]


class Message(NamedTuple):
    headline: str  # one sentence
    detail: str
    query: str  # shows the rows behind it


class NotAcceptable(NamedTuple):
    """An incident with no baseline cannot be accepted."""

    way_out: str


Acceptable = Literal["any_time", "while_open"] | NotAcceptable


@dataclass(frozen=True)
class Kind:
    severity: Severity
    accept: Acceptable
    find: Finder
    measure: Measure | None  # whose change is traced to a slice value and to a property of the photos
    message: Callable[[Any], Message]  # from an episode's facts


KINDS: dict[str, Kind] = {}


def kind(
    *, severity: Severity, accept: Acceptable, find: Finder, measure: Measure | None = None
) -> Callable[[Callable[[Any], Message]], Kind]:
    """Declare a kind, which takes the name of its message function."""

    def declare(message: Callable[[Any], Message]) -> Kind:
        if (name := message.__name__) in KINDS or severity not in get_args(Severity):
            raise ValueError(f"The alert kind {name} needs a new name, and one of {get_args(Severity)}.")
        KINDS[name] = Kind(severity, accept, find, measure, message)
        return KINDS[name]

    return declare


def _against(value: float, usual: float, form: str = ".0%") -> str:
    """`down from 98%`"""
    if format(value, form) == format(usual, form):
        return "close to the usual"
    return f"{'up' if value > usual else 'down'} from {usual:{form}}"


def _effect_on_coverage(change: float) -> str:
    if not (points := round(100 * abs(change), 1)):
        return "That alone does not change the share of all photos accepted."
    return f"That alone {'raises' if change > 0 else 'lowers'} the share of all photos accepted by {points} points."


@kind(
    severity="warning",
    accept="any_time",
    find=Daily(lambda judged: judged.rates.drifted[..., COVERAGE, :]),
    measure="coverage",
)
def coverage_drift(first: IncidentDay) -> Message:
    now = first.now(first.judged.rates.comparisons.present[:, COVERAGE, first.column])
    (value, expected), within = now.coverage(), now.judged.coverage_effects[1][now.index]
    if now.device:
        effect = f" {_effect_on_coverage(within[now.column - 1])}"
    else:
        values, usual = now.values[COVERAGE, 1:], now.usual[COVERAGE, 1:]
        effect = now.main_devices(
            within * np.sign(within.sum()), lambda at: f"{values[at]:.0%}, {_against(values[at], usual[at])}"
        )
    model = (
        "But for a hold, the model would accept"
        if now.is_held
        else now.tense("The model accepts", "The model accepted")
    )
    return Message(
        f"{model} {value:.0%} of {now.whose} photos, {_against(value, expected)}.",
        first.since(now, lambda on: f"{on.coverage()[0]:.1%}") + effect + first.threshold_hint(),
        now.cases_query(f"decision = '{'accept' if value > expected else 'review'}'"),
    )


@kind(severity="warning", accept="any_time", find=Daily(lambda judged: never_overall(judged.mix.shifted)))
def device_mix_drift(first: IncidentDay) -> Message:
    at = first.column - 1
    now = first.now(first.judged.mix.shares.present[:, at])
    shares, usual, effect = now.shares, now.usual_shares, now.judged.coverage_effects[0][now.index].sum()
    others = now.main_devices(
        (usual - shares) * np.sign(shares[at] - usual[at]),
        lambda at: f"{shares[at]:.0%}, {_against(shares[at], usual[at])}",
        f"These send a {'smaller' if shares[at] > usual[at] else 'larger'} share",
    )
    return Message(
        f"{now.device} {now.tense('sends', 'sent')} {shares[at]:.0%} of the photos, {_against(shares[at], usual[at])}.",
        f"{first.since(now, lambda on: f'{on.shares[at]:.1%}')} {_effect_on_coverage(effect)}{others}",
        now.cases_query(),
    )


@kind(severity="info", accept="while_open", find=Daily(lambda judged: never_overall(judged.mix.new)))
def new_device(first: IncidentDay) -> Message:
    now = first.now(first.judged.history.cases[:, first.column - 1] > 0)
    cases, share = now.cases[now.column - 1], now.shares[now.column - 1]
    return Message(
        f"{now.device} is a new device.",
        f"It was noticed on {first.day}. On {now.day} it sent {counted(cases, 'photo')} ({share:.1%} of all), and the "
        f"model accepted {now.hits[COVERAGE, now.column] / cases:.0%} of them. The release may never have been tested "
        "on its photos.",
        now.cases_query(),
    )


@kind(severity="warning", accept="any_time", find=Daily(lambda judged: never_overall(judged.mix.silent)))
def silent_device(first: IncidentDay) -> Message:
    last = first.last_case_day()
    return Message(
        f"{first.device} {first.tense('has sent nothing since', 'sent nothing for a while after')} {last}.",
        f"It usually sends {first.usual_shares[first.column - 1]:.1%} of the photos.",
        first.cases_query(days=f"day = '{last}'"),
    )


@kind(severity="warning", accept="any_time", find=Daily(lambda judged: judged.volume.changed))
def volume(first: IncidentDay) -> Message:
    counts = first.judged.volume.counts
    now = first.now((counts.present & (total(first.judged.history.cases) > 0))[:, 0])
    expected = counts.expected[now.index, 0] * POISSON_TRIALS
    began = f"It began on {first.day}, with {first.cases.sum():,.0f}. " if now.index > first.index else ""
    return Message(
        f"{counted(now.cases.sum(), 'case')} came on {now.day}, against about {expected:,.0f} on a usual {now.day:%A}.",
        f"{began}If it was a holiday, add it to `holidays` under [alerts].",
        f"select * from daily_devices where day between date '{first.day}' - 7 and '{now.day}'",
    )


@kind(severity="critical", accept="any_time", find=Daily(lambda judged: judged.stale))
def stale_input(first: IncidentDay) -> Message:
    return Message(
        f"No case {first.tense('has come since', 'came for a while after')} {first.last_case_day()}.",
        "Check the export that fills the inbox, or declare a holiday.",
        "select * from batches order by stored_at desc",
    )


@kind(severity="warning", accept="any_time", find=Daily(lambda judged: judged.many_fallbacks), measure="fallbacks")
def fallbacks(first: IncidentDay) -> Message:
    column = first.column
    now = first.now(first.judged.rates.trials[:, FALLBACKS, column] > 0)
    hits, value, usual = now.hits[FALLBACKS], now.values[FALLBACKS, column], now.usual[FALLBACKS]
    excess = (hits - now.trials[FALLBACKS] * np.nan_to_num(usual))[1:]
    against = "" if np.isnan(usual[column]) else f", {_against(value, usual[column], '.1%')}"
    return Message(
        f"{value:.1%} of {now.whose} photos {now.tense('cannot', 'could not')} be scored{against}.",
        f"{first.since(now, lambda on: counted(on.hits[FALLBACKS, column], 'case'))} They go to the desk."
        + ("" if column else now.main_devices(excess, lambda at: f"{hits[at + 1]:,.0f}")),
        now.cases_query("predicted_class is null"),
    )


@kind(severity="critical", accept="any_time", find=Daily(lambda judged: judged.many_errors), measure="mistakes")
def confident_errors(first: IncidentDay) -> Message:
    rates, days, column = first.judged.rates, first.judged.history.days, first.column
    now = first.now(rates.comparisons.present[:, ERRORS:, column])
    start = max(first.index, now.index - MISTAKE_DAYS + 1)
    hits, trials, usual = (each[start : now.index + 1, ERRORS:] for each in (rates.hits, rates.trials, rates.usual))
    found, expected = (hits * ~np.isnan(usual)).sum((0, 1)), np.nansum(trials * usual, (0, 1))
    when = f"from {days[start]} to {now.day}" if start < now.index else f"on {now.day}"
    return Message(
        f"{counted(found[column], 'mistake')} came to light among {now.whose} accepted photos {when}, where about "
        f"{expected[column]:,.{0 if expected[column] >= 2 else 1}f} would be usual.",
        f"It was first seen on {first.day}. These are reviewers' answers, outcomes and complaints, not yet confirmed."
        + ("" if column else now.main_devices((found - expected)[1:], lambda at: f"{found[at + 1]:,.0f}"))
        + first.threshold_hint(),
        now.cases_query("decision = 'accept' and is_error", f"day <= '{now.day}'") + " order by day desc",
    )


@kind(
    severity="critical",
    accept=NotAcceptable("Fix the model or its threshold, or change `max_risk` under [policy]."),
    find=Daily(lambda judged: judged.risk.above),
    measure="risk",
)
def risk_above_target(first: IncidentDay) -> Message:
    judged, column, estimate = first.judged, first.column, first.judged.risk.estimate
    now = first.now(judged.max_risk < estimate.value[..., column].T)
    window = now.risk_window
    sampled, value, low = (each[window, now.index] for each in (judged.risk.sampled, estimate.value, estimate.low))
    since, at_first = now.sampled_since(window), estimate.value[first.risk_window, first.index, column]
    return Message(
        f"About {value[column]:.1%} of {now.whose} accepted photos {now.tense('are', 'were')} classed wrongly, over "
        f"the target of {100 * judged.max_risk:g}%.",
        f"It was first shown on {first.day}, at {at_first:.1%}. {counted(sampled[column], 'audit')} from {since} to "
        f"{now.day} put it at {low[column]:.2%} or more."
        + ("" if column else now.main_devices(judged.excess_errors(now.index), lambda at: f"{value[at + 1]:.1%}")),
        now.cases_query("decision = 'accept' and is_error", f"day between '{since}' and '{now.day}'"),
    )


@kind(
    severity="warning",
    accept=NotAcceptable("Add reviewers, or change `max_wait_hours` or `max_backlog` under [desk]."),
    find=lambda observations: backlogs(observations.desk),
)
def backlog(desk: Backlog) -> Message:
    day, wait = desk.day, f"{desk.max_wait_hours:g} hours"
    if desk.overflow:
        trouble = f"{counted(desk.overflow, 'case')} did not fit in its queue (`max_backlog`) on {day}"
    elif desk.overdue:
        trouble = f"by the end of {day}, {counted(desk.overdue, 'case')} had waited over {wait}"
    else:
        trouble = f"its roster {'cannot' if desk.lasts else 'could not'} answer every case within {wait}"
    roster = "" if np.isnan(desk.week_capacity) else f", and the roster could answer {desk.week_capacity:,.0f}"
    return Message(
        f"The desk {'is' if desk.lasts else 'was'} behind: {trouble}.",
        f"It began on {desk.opened_on}. In the week to {day}, {counted(desk.week_arrivals, 'case')} reached the "
        f"desk{roster}.",
        f"select * from hourly_queue where day between date '{day}' - 6 and '{day}'",
    )


@kind(
    severity="warning",
    accept="while_open",
    find=lambda observations: bad_inputs(observations.intake, observations.acceptances),
)
def quarantine(found: BadInput) -> Message:
    others = len(found.batches) + len(found.refusals) - 1
    more = f" Other files refused or with many bad rows: {others}." if others else ""
    if found.refusals:
        (file, message), *_ = found.refusals.items()
        query = "select * from batches where status = 'refused'"
        return Message(UNREADABLE.format(file), " ".join(message.split()) + more, query)
    worst = found.batches[0]
    return Message(
        f"{worst.quarantined:,} of the {worst.rows_read:,} rows of {worst.file} were quarantined.",
        f"They are left out of every figure.{more}",
        f"select * from quarantine where batch = {literal(worst.batch)}",
    )


def refusal_behind(incident: Mapping[str, Any], refused: Iterable[Record]) -> Record | None:
    """The one of a run's refusals that an incident is about. The others may have been accepted earlier."""
    return next((each for each in refused if incident["headline"] == UNREADABLE.format(each["file"])), None)


@kind(
    severity="critical",
    accept=NotAcceptable("It resolves when a run succeeds."),
    find=lambda observations: failed_runs(observations.runs),
)
def run_failed(runs: list[Run]) -> Message:
    first, last = runs[0], runs[-1]
    earlier = f" So has every run since run {first.run}, on {first.day}." if len(runs) > 1 else ""
    return Message(
        f"Run {last.run} failed.{earlier}",
        f"{(last.message or '')[:MAX_ERROR_LENGTH].rstrip('.')}.",
        f"select * from runs where run >= {first.run}",
    )
