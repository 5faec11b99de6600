"""The production check: test a candidate's risk on the latest days of the production sample."""

import shlex
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.alerts.risk import WINDOWS
from reviewdesk.capacity.decider import Decider
from reviewdesk.capacity.recent_traffic import POOL
from reviewdesk.capacity.redeciding import SAMPLE
from reviewdesk.project import Project
from reviewdesk.release.case_scores import predicted
from reviewdesk.release.production_days import read_days
from reviewdesk.release.results import ProductionCheck
from reviewdesk.release.sample_errors import weigh_decisions
from reviewdesk.release.sample_scores import scored_sample
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.sampled_cases import DeskRates


def check_recent_days(project: Project, candidate: Decider, since: date = date.min) -> ProductionCheck | None:
    """None if production has no labelled case that this model has scored, or can score."""
    history = read_days(project)
    days = [day for day in history.sampled if day >= max(since, history.recovered_since)][-max(WINDOWS) :]
    if not days:
        return None
    scored = scored_sample(project, days, {"candidate": candidate}, SAMPLE)
    cases = predicted(scored.scores["candidate"], candidate.manifest.policy, as_logged=True)
    return check_sample(cases, candidate.manifest, scored.rates)


def check_sample(cases: pa.Table, manifest: Manifest, rates: DeskRates) -> ProductionCheck | None:
    """The window and device that are most clearly over the target, or else all devices in the longest window.

    The windows are the risk alert's. They share alpha, and in each the fleet has one half and the devices the other.
    """
    max_risk, assurance = manifest.limits["max_risk"], manifest.limits["assurance"]
    days = sorted(cases["day"].filter(pc.not_equal(cases["status"], "unlabelled")).unique().to_pylist())
    starts = sorted({days[-length:][0] for length in WINDOWS}) if days else []
    found: list[ProductionCheck] = []
    for start in starts:
        fleet = weigh_decisions(cases.filter(pc.field("day") >= start), manifest.policy, rates)
        devices = fleet.by_device if len(fleet.devices) > 1 else {}
        for device, own in [(None, fleet), *devices.items()]:
            alpha = (1 - assurance) / len(starts) / (2 if devices else 1) / (len(devices) if device else 1)
            at_least = float(own.tally([1]).lower(1 - alpha)[0])
            if at_least > max_risk or not found:
                figures = estimate_risk(own, 1, assurance)
                check: ProductionCheck = {
                    "first_day": str(start),
                    "last_day": str(days[-1]),
                    "device": device,
                    "sampled": figures["accepted"],
                    "coverage": figures["coverage"],
                    "risk": figures["risk"],
                    "risk_low": figures["risk_low"],
                    "risk_high": figures["risk_high"],
                    "at_least": at_least,
                    "over_target": at_least > max_risk,
                }
                found.append(check)
    return max(found, key=lambda check: check["at_least"], default=None)


def over_target_message(check: ProductionCheck, max_risk: float, from_production: bool) -> str:
    device = check["device"]
    cause = (
        f"The production sample from {check['first_day']} to {check['last_day']} puts this policy's risk "
        f"{f'on {device} ' if device else ''}at {check['risk']:.2%} ({check['risk_low']:.2%} to "
        f"{check['risk_high']:.2%}, from {check['sampled']:,} labelled cases), over the {100 * max_risk:g}% target."
    )
    if from_production:
        remedy = (
            "Those days are unlike the earlier ones. Build on them alone, with "
            f"`reviewdesk release build --from-production --since {check['first_day']}`."
        )
    else:
        remedy = (
            "The cases that it was made for are unlike that traffic, and adding production's labels with `split` would "
            "count referrals too heavily. Run `reviewdesk release build --from-production`, which certifies on the "
            "sample itself. If the cause has been mended, add --since DATE. If those scores are an earlier model's, "
            "name this one with --revision."
        )
    if device and device != POOL:
        remedy += f" To refer that device's cases meanwhile, run `reviewdesk hold add --device {shlex.quote(device)}`."
    return f"{cause} {remedy}"
