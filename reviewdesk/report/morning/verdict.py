"""The morning report's verdict: act, fine, or not enough evidence. `docs/report.md` states the rule."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from reviewdesk.alerts import kinds
from reviewdesk.report.morning.figures import Figures
from reviewdesk.wording import listed, percent

MIN_SAMPLED = 50
MIN_REPRESENTED = 2 / 3  # allows for a long weekend's unanswered audits
LARGE_DEVICE = 0.05  # a device with this share of the accepted cases must be in the sample
MAX_IDLE_DAYS = 7
MAX_REASONS = 6  # lines on the page
REQUIRED_MONITORS = ("coverage", "volume", "risk")


class Verdict(TypedDict):
    verdict: Literal["act", "not_enough_evidence", "fine"]
    reasons: list[str]  # sentences


def judge(figures: Figures | None, max_risk: float, failed: bool = False) -> Verdict:
    """If the last run `failed`, any figures come from an earlier run."""
    if failed or figures is None:
        return Verdict(verdict="act", reasons=["The last run failed."])
    if reasons := list(dict.fromkeys(_reasons_to_act(figures, max_risk))):
        if len(reasons) > MAX_REASONS:
            reasons[MAX_REASONS - 1 :] = [f"And {len(reasons) - MAX_REASONS + 1:,} more."]
        return Verdict(verdict="act", reasons=reasons)
    if gaps := list(_evidence_gaps(figures, max_risk)):
        return Verdict(verdict="not_enough_evidence", reasons=gaps)
    bound = percent(figures.risk["risk_high"], 2)
    reason = f"Risk is at most {bound}, within its target, and nothing calls for action."
    return Verdict(verdict="fine", reasons=[reason])


def _reasons_to_act(figures: Figures, max_risk: float) -> Iterator[str]:
    """Risk and refused files are also checked directly: their incidents lag if labels are late or the day is open."""
    for incident in figures.open_incidents:
        if incident["severity"] != "info":
            yield kinds.KINDS[incident["kind"]].headline_for(incident["device"])
    if (figures.risk["risk_low"] or 0) > max_risk:
        yield kinds.risk_above_target.headline_for(None)
    if figures.rows["quality"][0]["refused"]:
        yield kinds.quarantine.headline_for(None)


def _evidence_gaps(figures: Figures, max_risk: float) -> Iterator[str]:
    if figures.last is None:
        yield "There is no case yet. Put files in the inbox, and run again."
        return
    if (figures.day - figures.last).days > MAX_IDLE_DAYS:
        yield f"No case has come since {figures.last}."
    gaps = list(_risk_evidence_gaps(figures, max_risk))
    yield from gaps
    states = {row["monitor"]: row["state"] for row in figures.rows["monitors"]}
    learning = [name for name in REQUIRED_MONITORS if states.get(name, "learning") == "learning"]
    if baselines := [name for name in learning if name != "risk"]:
        yield f"The alerts are still learning the usual {listed(baselines)}."
    if "risk" in learning and not gaps:
        yield "The labels that were known by the day's end did not show that risk is within its target."


def _risk_evidence_gaps(figures: Figures, max_risk: float) -> Iterator[str]:
    risk = figures.risk
    if risk["basis"] is None:
        yield "No case was accepted, so there is no risk to measure."
        return
    if risk["basis"] == "bounds":
        waiting = f"{risk['audits_open']:,} wait at the desk" if risk["audits_open"] else "see `rate` under [audit]"
        yield f"No random audit has been answered, so risk is not known: {waiting}."
        return
    if risk["risk_high"] > max_risk:
        yield f"Risk could be as high as {percent(risk['risk_high'], 2)}, on {risk['sampled']:,} sampled cases."
    elif risk["sampled"] < MIN_SAMPLED:
        yield f"Only {risk['sampled']:,} cases are sampled."
    if risk["represented"] < MIN_REPRESENTED:
        yield f"The sample represents only {percent(risk['represented'], 0)} of the accepted cases."
    large = [row for row in figures.risks_by("device") if row["share"] >= LARGE_DEVICE]
    if unseen := [row["device"] for row in large if not row["sampled"]]:
        yield f"The sample has no case of {listed(unseen, most=3)}."
