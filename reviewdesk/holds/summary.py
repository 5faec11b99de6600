"""Holds as `hold list`, `status` and the morning report show them: their cases, and whether they can be lifted."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import Any, Literal, TypedDict, cast
from zoneinfo import ZoneInfo

from reviewdesk import sql
from reviewdesk.holds.waiting_settings import WaitingSetting, waiting_settings
from reviewdesk.lake.holds import DEVICE, Hold, holds_in_force
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.warehouse.access import connect
from reviewdesk.warehouse.versions import LINK
from reviewdesk.wording import counted, percent

EVIDENCE_DAYS = 7
NO_FINDINGS = dict.fromkeys(["withheld", "recalled", "recalled_open", "recalled_errors", "reviewed"], 0)
NO_RISK = dict.fromkeys(["risk", "risk_low", "risk_high"])


class HoldSummary(TypedDict):
    hold_id: int
    device: str | None
    slice: str
    value: str
    note: str | None
    placed_at: str
    recall_since: str | None
    lifted_at: str | None
    lift_note: str | None
    withheld: int  # referred cases that the release would have accepted
    recalled: int  # accepted cases that were put on the worklist
    recalled_open: int
    recalled_errors: int
    reviewed: int  # the withheld cases behind `risk`
    risk: float | None  # that accepting them would have had
    risk_low: float | None
    risk_high: float | None
    verdict: Literal["lift", "keep", "unknown"]  # where the interval lies: within `max_risk`, over it, or across it
    headline: str
    details: list[str]


class HoldStatus(TypedDict):
    holds: list[HoldSummary]  # those in force
    waiting_settings: list[WaitingSetting]


def hold_status(project: Project) -> HoldStatus:
    return {"holds": summarize_holds(project, holds_in_force(project)), "waiting_settings": waiting_settings(project)}


def summarize_holds(project: Project, holds: list[Hold]) -> list[HoldSummary]:
    findings, max_risk, summaries = _findings(project, holds), project.settings.policy.max_risk, []
    for hold in holds:
        fields = asdict(hold) | findings.get(hold.hold_id, NO_FINDINGS | NO_RISK)
        fields |= {"device": hold.value if hold.slice == DEVICE else None, "verdict": "unknown"}
        if fields["reviewed"] and not fields["risk_low"] <= max_risk < fields["risk_high"]:
            fields["verdict"] = "keep" if fields["risk_low"] > max_risk else "lift"
        fields |= {"headline": _headline(project, hold), "details": list(_details(project, hold, fields))}
        summaries.append(cast(HoldSummary, {name: fields[name] for name in HoldSummary.__annotations__}))
    return summaries


def _findings(project: Project, holds: list[Hold]) -> dict[int, dict[str, Any]]:
    if not holds or not (project.root / LINK).exists():
        return {}
    with connect(project.root) as db:
        if ("holds",) not in db.execute("show tables").fetchall():  # a refresh failed, and no run has followed
            return {}
        db.execute((sql.text("macros/labels") + sql.text("macros/sums")).replace("create macro", "create temp macro"))
        asked = {"hold_ids": [hold.hold_id for hold in holds], "days": EVIDENCE_DAYS}
        rows = db.sql(sql.text("queries/holds/findings"), params=asked).to_arrow_table().to_pylist()
    return {row["hold_id"]: row for row in rows}


def _headline(project: Project, hold: Hold) -> str:
    def day(time: str) -> str:
        return str(datetime.fromisoformat(time).astimezone(ZoneInfo(project.settings.timezone)).date())

    days = f"{day(hold.placed_at)} to {day(hold.lifted_at)}" if hold.lifted_at else f"since {day(hold.placed_at)}"
    notes = "; lifted: ".join(filter(None, [hold.note, hold.lift_note]))
    return f"Hold {hold.hold_id} on {hold.subject}, {days}{f' ({notes})' if notes else ''}"


def _details(project: Project, hold: Hold, found: dict[str, Any]) -> Iterator[str]:
    if not hold.lifted_at and hold.slice not in (DEVICE, *project.settings.slices):
        yield f"It holds nothing, because {hold.slice} is no longer among the `slices` in {SETTINGS_FILE}."
    if found["withheld"]:
        yield f"It has referred {counted(found['withheld'], 'case')} that the release would have accepted."
    if found["recalled"]:
        yield (
            f"It has recalled {counted(found['recalled'], 'accepted case')}. Found wrong: "
            f"{found['recalled_errors']:,}. Not yet reviewed: {found['recalled_open']:,}."
        )
    if found["reviewed"] and not hold.lifted_at:
        target = f"the target of {percent(project.settings.policy.max_risk)}"
        advice = {
            "lift": f"That is within {target}, so it can be lifted: `reviewdesk hold lift {hold.hold_id}`.",
            "keep": f"That is over {target}, so keep the hold.",
            "unknown": f"That does not yet show whether {target} would be met.",
        }
        yield (
            f"By the {counted(found['reviewed'], 'case')} reviewed from its last {EVIDENCE_DAYS} days, "
            f"{percent(found['risk'])} of them would have been wrong (95% interval {percent(found['risk_low'])} to "
            f"{percent(found['risk_high'])}). {advice[found['verdict']]}"
        )
