"""The morning report's verdict: act, fine, or not enough evidence. `docs/report.md` states the rule."""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import Literal, NamedTuple, TypedDict

from reviewdesk.lake.store import Record
from reviewdesk.report.filters import exact_percent
from reviewdesk.report.morning.figures import MAX_RISK_DAYS, Figures
from reviewdesk.settings import Settings
from reviewdesk.wording import counted, listed, percent

MIN_SAMPLED = 50
MIN_REPRESENTED = 2 / 3  # allows for a long weekend's unanswered audits
LARGE_DEVICE = 0.05  # a device with this share of the accepted cases must be in the sample
MAX_IDLE_DAYS = 7
MAX_REASONS = 6
REQUIRED_MONITORS = {"coverage": "share of cases accepted", "volume": "number of cases"}


class Verdict(TypedDict):
    verdict: Literal["act", "not_enough_evidence", "fine"]
    reasons: list[str]  # sentences


class Trouble(NamedTuple):
    """Something that calls for action. The incidents that follow from it are its consequences."""

    headline: str
    why: str = ""
    consequences: tuple[str, ...] = ()


def judge(figures: Figures | None, settings: Settings, failed: bool = False) -> Verdict:
    """If the last run `failed`, any figures come from an earlier run."""
    if failed or figures is None:
        return Verdict(verdict="act", reasons=["The last run failed."])
    if found := troubles(figures, settings):
        reasons = [reason for trouble in found for reason in (trouble.headline, *trouble.consequences)]
        if len(reasons) > MAX_REASONS:
            reasons[MAX_REASONS - 1 :] = [f"And {len(reasons) - MAX_REASONS + 1:,} more."]
        return Verdict(verdict="act", reasons=reasons)
    if gaps := list(_evidence_gaps(figures, settings)):
        return Verdict(verdict="not_enough_evidence", reasons=gaps)
    bound, target = percent(figures.rows["evidence"][0]["at_most"], 2), exact_percent(settings.policy.max_risk)
    reason = f"Nothing calls for action. Risk is at most {bound} {_looking_back(figures)}: proven under {target}."
    return Verdict(verdict="fine", reasons=[reason])


def troubles(figures: Figures, settings: Settings) -> list[Trouble]:
    """Risk and refused files are also checked directly: their incidents lag if labels are late or the day is open."""
    found = [_trouble(figures, chain) for chain in incident_chains(figures)]
    kinds = {(incident["kind"], incident["device"]) for incident in figures.open_incidents}
    if (low := figures.risk["risk_low"] or 0) > settings.policy.max_risk and ("risk_above_target", None) not in kinds:
        target = exact_percent(settings.policy.max_risk)
        found.append(Trouble(f"At least {percent(low, 2)} of accepted cases are wrong: over the target of {target}."))
    if (refused := figures.rows["quality"][0]["refused"]) and ("quarantine", None) not in kinds:
        found.append(Trouble(f"{counted(refused, 'file')} could not be read."))
    return found


def incident_chains(figures: Figures) -> list[list[Record]]:
    """The open incidents that call for action: each first cause, and then those that follow from it.

    The chain that holds the most severe incident comes first.
    """
    grave = {incident["alert_id"]: incident for incident in figures.open_incidents if incident["severity"] != "info"}
    chains: dict[str, list[Record]] = {}
    for incident in grave.values():
        first = incident
        while first["follows"] in grave:
            first = grave[first["follows"]]
        chain = chains.setdefault(first["alert_id"], [first])
        if incident is not first:
            chain.append(incident)
    return [[first, *sorted(rest, key=itemgetter("opened_on"))] for first, *rest in chains.values()]


def _trouble(figures: Figures, chain: list[Record]) -> Trouble:
    """If a change in the photos is the whole cause, it leads."""
    first, headlines = chain[0], tuple(_headline(figures, incident) for incident in chain)
    if first["photo_property"] and not first["slice"] and not first["follows"]:
        return Trouble(first["why"], consequences=headlines)
    return Trouble(headlines[0], first["why"] or "", headlines[1:])


def _headline(figures: Figures, incident: Record) -> str:
    """An incident's figures are its latest, so a past morning must say that they are."""
    if figures.is_latest:
        return incident["headline"]
    state = f"By its end on {incident['resolved_on']}" if incident["resolved_on"] else "As it stands now"
    return f"Open since {incident['opened_on']}. {state}: {incident['headline']}"


def _evidence_gaps(figures: Figures, settings: Settings) -> Iterator[str]:
    if figures.last is None:
        yield "There is no case yet. Put files in the inbox, and run again."
        return
    if (figures.day - figures.last).days > MAX_IDLE_DAYS:
        yield f"No case has come since {figures.last}."
    yield from _risk_evidence_gaps(figures, settings)
    states = {row["monitor"]: row["state"] for row in figures.rows["monitors"]}
    if learning := [what for name, what in REQUIRED_MONITORS.items() if states.get(name, "learning") == "learning"]:
        yield f"The alerts are still learning the usual {listed(learning)}, which takes about two weeks."
    if states.get("risk") == "outside":
        yield "The audits of the last two weeks suggest that risk is over its target."


def _risk_evidence_gaps(figures: Figures, settings: Settings) -> Iterator[str]:
    risk, (evidence,) = figures.risk, figures.rows["evidence"]
    if risk["basis"] is None:
        yield "No case was accepted, so there is no risk to measure."
        return
    if risk["basis"] == "bounds":
        waiting = f"{risk['audits_open']:,} wait at the desk" if risk["audits_open"] else "see `rate` under [audit]"
        yield f"No random audit has been answered, so risk is not known: {waiting}."
        return
    if evidence["at_most"] > settings.policy.max_risk:
        yield (
            f"Risk may be as high as {percent(evidence['at_most'], 2)}: not yet proven under "
            f"{exact_percent(settings.policy.max_risk)}. That rests on {counted(risk['sampled'], 'checked case')} "
            f"{_looking_back(figures)}. {_what_would_do(figures, settings)}"
        )
    elif risk["sampled"] < MIN_SAMPLED:
        yield f"Only {counted(risk['sampled'], 'accepted case')} had a check, which is too few to judge by."
    if (represented := evidence["recent_represented"]) < MIN_REPRESENTED:
        yield (
            "On too many recent days, no audit has been answered. "
            f"Only {percent(represented, 0)} of the last two weeks' accepted cases came on the other days."
        )
    elif risk["audits_open"] > risk["sampled"]:
        yield f"Most audits have not been answered: {risk['audits_open']:,} are open."
    large = [row for row in figures.risks_by("device") if row["share"] >= LARGE_DEVICE]
    if unseen := [row["device"] for row in large if not row["sampled"]]:
        yield f"No audit of {listed(unseen, most=3)} has been answered."


def _days(figures: Figures) -> int:
    return (figures.last - figures.since).days + 1 if figures.last and figures.since else 1


def _looking_back(figures: Figures) -> str:
    return f"over the {_days(figures)} days from {figures.since}" if _days(figures) > 1 else f"on {figures.since}"


def _what_would_do(figures: Figures, settings: Settings) -> str:
    """How to bring the upper bound within the target, if further audits find the same share of errors."""
    risk, times = figures.risk, figures.rows["evidence"][0]["times_needed"]
    unsettled = risk["disputed"] + risk["unadjudicated"] + risk["cannot_judge"]
    settle = f" Settle the open disputes, which count as errors here: {unsettled:,}." if unsettled else ""
    needed = math.ceil(risk["sampled"] * times) if times else math.inf
    rate = needed / (risk["accepted"] / _days(figures) * MAX_RISK_DAYS)
    if rate > 1:
        return f"More audits alone would not show that it is within its target.{settle}"
    more = f"About {needed - risk['sampled']:,} more audits would show that it is within its target"
    if rate <= settings.audit.rate:
        return f"{more}, and audit.rate = {settings.audit.rate:g} will draw them in time.{settle}"
    return f"{more}. To draw so many in {MAX_RISK_DAYS} days, set audit.rate = {math.ceil(rate * 200) / 200:g}.{settle}"
