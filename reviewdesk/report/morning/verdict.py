"""The morning report's verdict: act, fine, or not enough evidence. `docs/report.md` states the rule."""

import math
from collections.abc import Iterator
from typing import Literal, TypedDict

from reviewdesk.report.morning.figures import MAX_RISK_DAYS, Figures
from reviewdesk.settings import Settings
from reviewdesk.wording import listed, percent

MIN_SAMPLED = 50
MIN_REPRESENTED = 2 / 3  # allows for a long weekend's unanswered audits
LARGE_DEVICE = 0.05  # a device with this share of the accepted cases must be in the sample
MAX_IDLE_DAYS = 7
MAX_REASONS = 6  # lines on the page
REQUIRED_MONITORS = ("coverage", "volume")


class Verdict(TypedDict):
    verdict: Literal["act", "not_enough_evidence", "fine"]
    reasons: list[str]  # sentences


def judge(figures: Figures | None, settings: Settings, failed: bool = False) -> Verdict:
    """If the last run `failed`, any figures come from an earlier run."""
    if failed or figures is None:
        return Verdict(verdict="act", reasons=["The last run failed."])
    if reasons := list(dict.fromkeys(_reasons_to_act(figures, settings.policy.max_risk))):
        if len(reasons) > MAX_REASONS:
            reasons[MAX_REASONS - 1 :] = [f"And {len(reasons) - MAX_REASONS + 1:,} more."]
        return Verdict(verdict="act", reasons=reasons)
    if gaps := list(_evidence_gaps(figures, settings)):
        return Verdict(verdict="not_enough_evidence", reasons=gaps)
    bound = percent(figures.rows["evidence"][0]["at_most"], 2)
    reason = f"Risk is at most {bound} {_looking_back(figures)}, within its target, and nothing calls for action."
    return Verdict(verdict="fine", reasons=[reason])


def _reasons_to_act(figures: Figures, max_risk: float) -> Iterator[str]:
    """Risk and refused files are also checked directly: their incidents lag if labels are late or the day is open."""
    for incident in figures.open_incidents:
        if incident["severity"] != "info":
            yield incident["headline"]
    if (figures.risk["risk_low"] or 0) > max_risk:
        yield "Risk is over its target."
    if figures.rows["quality"][0]["refused"]:
        yield "Input is being turned away."


def _evidence_gaps(figures: Figures, settings: Settings) -> Iterator[str]:
    if figures.last is None:
        yield "There is no case yet. Put files in the inbox, and run again."
        return
    if (figures.day - figures.last).days > MAX_IDLE_DAYS:
        yield f"No case has come since {figures.last}."
    yield from _risk_evidence_gaps(figures, settings)
    states = {row["monitor"]: row["state"] for row in figures.rows["monitors"]}
    if learning := [name for name in REQUIRED_MONITORS if states.get(name, "learning") == "learning"]:
        yield f"The alerts are still learning the usual {listed(learning)}."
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
            f"Risk could be as high as {percent(evidence['at_most'], 2)}, on {risk['sampled']:,} sampled cases "
            f"{_looking_back(figures)}. {_what_would_do(figures, settings)}"
        )
    elif risk["sampled"] < MIN_SAMPLED:
        yield f"Only {risk['sampled']:,} cases are sampled."
    if (represented := evidence["recent_represented"]) < MIN_REPRESENTED:
        yield f"Only {percent(represented, 0)} of the last two weeks' accepted cases came on days with answered audits."
    elif risk["audits_open"] > risk["sampled"]:
        yield f"Most audits have not been answered: {risk['audits_open']:,} are open."
    large = [row for row in figures.risks_by("device") if row["share"] >= LARGE_DEVICE]
    if unseen := [row["device"] for row in large if not row["sampled"]]:
        yield f"The sample has no case of {listed(unseen, most=3)}."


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
