"""Every kind of alert, declared once. To add one, write its message function under `@kind`.

A missing part is an error at import. The tables, the report, the notifications and `alerts accept` all read `KINDS`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from reviewdesk.alerts.daily_counts import never_overall
from reviewdesk.alerts.episodes import Episode
from reviewdesk.alerts.mix_and_volume import POISSON_TRIALS
from reviewdesk.alerts.observations import Daily, Observations, Opening
from reviewdesk.alerts.operations import Backlog, BadInput, backlogs, bad_inputs, failed_runs
from reviewdesk.alerts.rates import COMPLAINTS, COVERAGE, ERRORS, FALLBACKS
from reviewdesk.database import literal
from reviewdesk.lake.runs import Run
from reviewdesk.wording import points

MAX_ERROR_LENGTH = 1000  # characters of a failed run's message, so that a notification stays readable

Message = tuple[str, str]  # the cause, and a query that shows the rows behind it
Severity = Literal["critical", "warning", "info"]


class NotAcceptable(NamedTuple):
    """An incident with no baseline cannot be accepted."""

    way_out: str


Acceptable = Literal["any_time", "while_open"] | NotAcceptable


@dataclass(frozen=True)
class Kind:
    severity: Severity
    headline: str  # for the morning report. `{device}` is the device; `{of}` is " of <device>", or empty for all
    accept: Acceptable
    find: Callable[[Observations], Iterable[Episode[Any]]]
    message: Callable[[Any], Message]  # from an episode's facts

    def headline_for(self, device: str | None) -> str:
        return self.headline.format(device=device, of=f" of {device}" if device else "")


KINDS: dict[str, Kind] = {}


def kind(
    *, severity: Severity, headline: str, accept: Acceptable, find: Callable[[Observations], Iterable[Episode[Any]]]
) -> Callable[[Callable[[Any], Message]], Kind]:
    """Declare a kind, which takes the name of its message function."""

    def declare(message: Callable[[Any], Message]) -> Kind:
        name, declared = message.__name__, Kind(severity, headline, accept, find, message)
        if name in KINDS or severity not in get_args(Severity) or not declared.headline_for("a device"):
            raise ValueError(f"The alert kind {name} needs a new name, a headline, and one of {get_args(Severity)}.")
        KINDS[name] = declared
        return declared

    return declare


@kind(
    severity="warning",
    headline="Coverage{of} has moved.",
    accept="any_time",
    find=Daily(lambda judged: judged.rates.drifted[..., COVERAGE, :]),
)
def coverage_drift(on: Opening) -> Message:
    values, usual, within = on.values[COVERAGE], on.usual[COVERAGE], on.judged.coverage_effects[1][on.index]
    if on.device:
        value, expected, named = values[on.column], usual[on.column], ""
    else:
        value = on.hits[COVERAGE, 0] / on.cases.sum()
        expected = value - within.sum()
        named = on.main_devices(
            within * np.sign(within.sum()),
            lambda at: f"{values[at + 1]:.1%} against {usual[at + 1]:.1%}, {points(within[at])} overall",
        )
    cause = (
        f"Coverage{on.of} {'rose' if value > expected else 'fell'} to {value:.1%} on {on.day}, against "
        f"{expected:.1%} expected. {on.coverage_split()}{named}{on.threshold_hint()}"
    )
    return cause, on.cases_query(f"decision = '{'accept' if value > expected else 'review'}'")


@kind(
    severity="warning",
    headline="The share{of} has shifted.",
    accept="any_time",
    find=Daily(lambda judged: never_overall(judged.mix.shifted)),
)
def device_mix_drift(on: Opening) -> Message:
    at, shares, usual = on.column - 1, on.shares, on.usual_shares
    opposite = (usual - shares) * np.sign(shares[at] - usual[at])
    others = on.main_devices(opposite, lambda at: f"{shares[at]:.1%} against {usual[at]:.1%}", "Most of the other side")
    cause = (
        f"{on.device} sent {shares[at]:.1%} of the cases on {on.day}, against {usual[at]:.1%} expected. "
        f"{on.coverage_split()}{others}"
    )
    return cause, on.cases_query()


@kind(
    severity="info",
    headline="{device} is a new device.",
    accept="while_open",
    find=Daily(lambda judged: never_overall(judged.mix.new)),
)
def new_device(on: Opening) -> Message:
    cases, share = on.cases[on.column - 1], on.shares[on.column - 1]
    cause = (
        f"{on.device} is a new device. It sent {cases:,.0f} of the cases on {on.day} ({share:.1%}), with coverage "
        f"{on.hits[COVERAGE, on.column] / cases:.1%}. The release may have no evidence on its risk."
    )
    return cause, on.cases_query()


@kind(
    severity="warning",
    headline="{device} has gone silent.",
    accept="any_time",
    find=Daily(lambda judged: never_overall(judged.mix.silent)),
)
def silent_device(on: Opening) -> Message:
    last, share = on.last_case_day(), on.usual_shares[on.column - 1]
    cause = f"{on.device} has sent no case since {last}. It usually sends {share:.1%} of them."
    return cause, on.cases_query(days=f"day = '{last}'")


@kind(
    severity="warning",
    headline="The number of cases is unusual.",
    accept="any_time",
    find=Daily(lambda judged: judged.volume.changed),
)
def volume(on: Opening) -> Message:
    expected = on.judged.volume.counts.expected[on.index, 0] * POISSON_TRIALS
    cause = (
        f"{on.cases.sum():,.0f} cases came on {on.day}, against about {expected:,.0f} on a {on.day:%A}. "
        "If it was a holiday, add it to `holidays` under [alerts]."
    )
    return cause, f"select * from daily_devices where day between date '{on.day}' - 7 and '{on.day}'"


@kind(
    severity="critical",
    headline="No cases are coming in.",
    accept="any_time",
    find=Daily(lambda judged: judged.volume.stale),
)
def stale_input(on: Opening) -> Message:
    cause = (
        f"No case has come since {on.last_case_day()}. Check the export that fills the inbox, or declare a holiday. "
        "To judge an old log as it stood, run with --as-of."
    )
    return cause, "select * from batches order by stored_at desc"


@kind(
    severity="warning",
    headline="Cases{of} cannot be scored.",
    accept="any_time",
    find=Daily(lambda judged: judged.many_fallbacks),
)
def fallbacks(on: Opening) -> Message:
    usual = on.usual[FALLBACKS, on.column]
    against = "" if np.isnan(usual) else f", against {usual:.1%} expected"
    cause = (
        f"{on.hits[FALLBACKS, on.column]:,.0f} cases{on.of} could not be scored on {on.day}, and were referred: "
        f"{on.values[FALLBACKS, on.column]:.1%}{against}.{on.devices_in_excess(FALLBACKS)}"
    )
    return cause, on.cases_query("predicted_class is null")


@kind(
    severity="critical",
    headline="More accepted cases{of} are wrong.",
    accept="any_time",
    find=Daily(lambda judged: judged.many_errors),
)
def confident_errors(on: Opening) -> Message:
    row = ERRORS if on.judged.rates.drifted[on.index, ERRORS, on.column] else COMPLAINTS
    hits, trials, usual = (each[row, on.column] for each in (on.hits, on.trials, on.usual))
    source = f"{trials:,.0f} new labels" if row == ERRORS else "Complaints"
    cause = (
        f"{source} on {on.day} reported {hits:,.0f} mistakes among the accepted cases{on.of}, against "
        f"{usual * trials:,.1f} expected.{on.devices_in_excess(row)}{on.threshold_hint()}"
    )
    return cause, on.cases_query("decision = 'accept' and is_error", f"day <= '{on.day}'") + " order by day desc"


@kind(
    severity="critical",
    headline="Risk{of} is over its target.",
    accept=NotAcceptable("Mend the model or its threshold, or change `max_risk` under [policy]."),
    find=Daily(lambda judged: judged.risk.above),
)
def risk_above_target(on: Opening) -> Message:
    judged, column, estimate = on.judged, on.column, on.judged.risk.estimate
    window = estimate.proof[:, on.index, column].argmax()  # the one that shows it best
    sampled, value, low = (each[window, on.index] for each in (judged.risk.sampled, estimate.value, estimate.low))
    since = starts[window] if (starts := judged.history.sampled_since.get(on.day)) else on.day
    named = "" if on.device else on.main_devices(judged.excess_errors(on.index), lambda at: f"{value[at + 1]:.1%}")
    if on.index and judged.many_errors[on.index - 1, column]:
        named += " This takes over from the confident_errors alert."
    cause = (
        f"Risk{on.of} is over its target of {100 * judged.max_risk:g}%: {value[column]:.1%}, and at least "
        f"{low[column]:.2%}, on {sampled[column]:,.0f} sampled cases from {since} to {on.day}.{named}"
    )
    return cause, on.cases_query("decision = 'accept' and is_error", f"day between '{since}' and '{on.day}'")


@kind(
    severity="warning",
    headline="The desk is behind.",
    accept=NotAcceptable("Add reviewers, or change `max_wait_hours` or `max_backlog` under [desk]."),
    find=lambda observations: backlogs(observations.desk),
)
def backlog(desk: Backlog) -> Message:
    day, wait = desk.day, f"{desk.max_wait_hours:g} hours"
    if desk.overflow:
        cause = f"{desk.overflow:,} cases overflowed `max_backlog` on {day}."
    elif desk.planned is not None:
        cause = f"The planned backlog reached {desk.planned:,.0f} cases on {day}: some wait over {wait}."
    else:
        cause = f"At least {desk.overdue:,.0f} cases had waited over {wait} by the end of {day}."
    roster = "" if np.isnan(desk.week_capacity) else f", and the roster could serve {desk.week_capacity:,.0f}"
    cause += f" In the week to then, {desk.week_arrivals:,.0f} reached the desk{roster}."
    return cause, f"select * from hourly_queue where day between date '{day}' - 6 and '{day}'"


@kind(
    severity="warning",
    headline="Input is being turned away.",
    accept="while_open",
    find=lambda observations: bad_inputs(observations.intake, observations.acceptances),
)
def quarantine(found: BadInput) -> Message:
    others = len(found.batches) + len(found.refusals) - 1
    more = f" Other files refused or with many bad rows: {others}." if others else ""
    if found.refusals:
        return " ".join(found.refusals[0].split()) + more, "select * from batches where status = 'refused'"
    worst = found.batches[0]
    cause = f"{worst.quarantined:,} of the {worst.rows_read:,} rows of {worst.file} were quarantined.{more}"
    return cause, f"select * from quarantine where batch = {literal(worst.batch)}"


@kind(
    severity="critical",
    headline="A run failed.",
    accept=NotAcceptable("It resolves when a run succeeds."),
    find=lambda observations: failed_runs(observations.runs),
)
def run_failed(run: Run) -> Message:
    cause = f"Run {run.run} failed: {(run.message or '')[:MAX_ERROR_LENGTH].rstrip('.')}."
    return cause, f"select * from runs where run >= {run.run}"
