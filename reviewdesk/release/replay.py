"""`release replay`: a candidate beside the active release, on recent traffic and on its production sample."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

import pyarrow as pa

from reviewdesk.capacity.decider import Decider, decider_of
from reviewdesk.capacity.recent_traffic import NO_TRAFFIC, TrafficFigures, recent_files
from reviewdesk.capacity.redeciding import SAMPLE, redecide_release
from reviewdesk.capacity.roster import rostered_capacity
from reviewdesk.capacity.workload import DeskFigures, Workload, desk_arrivals
from reviewdesk.errors import Refused, UsageError
from reviewdesk.lake.releases import active_release
from reviewdesk.project import Project
from reviewdesk.release.case_scores import accepted_by, has_logits, predicted
from reviewdesk.release.other_model import other_model
from reviewdesk.release.production_days import read_days
from reviewdesk.release.registry import new_manifest, usable_release
from reviewdesk.release.risk_comparison import RiskComparison, compare_risk
from reviewdesk.release.sample_scores import ScoredSample, require_usable, scored_sample
from reviewdesk.release.sampled_traffic import traffic_from_sample
from reviewdesk.scoring.release import Release
from reviewdesk.stats.arrays import Mask

# What another model takes over from the release that it is replayed under.
DECISION_RULE = (
    "threshold", "min_log_odds", "device_thresholds", "device_min_log_odds", "temperature", "selection_score",
    "always_review", "evidence",
)  # fmt: skip


class DecisionChanges(TypedDict):
    cases: int
    coverage: dict[str, float]  # under the `active` release and the `candidate`
    newly_accepted: int
    newly_referred: int
    class_changed: int


class Replay(DecisionChanges):
    release: str
    active_release: str | None
    traffic: TrafficFigures
    basis: dict[str, int]
    devices: dict[str, DecisionChanges]
    desk: dict[str, DeskFigures]
    other_model: str | None  # the file of --model or --scores
    risk: RiskComparison | None


def replay(
    project: Project,
    name: str | None = None,
    sample: int = SAMPLE,
    model: str | None = None,
    scores: str | None = None,
    since: date | None = None,
) -> Replay:
    """Changed decisions, coverage, desk load and risk. With no active release, the stored decisions are the baseline.

    `model` or `scores` gives another model, under the thresholds of release `name` or else of the active one.
    """
    active = active_release(project)
    candidate = usable_release(project, name) if name is not None else active if model or scores else None
    if candidate is None:
        raise UsageError("Name the release to replay. With --model or --scores, the active one's thresholds will do.")
    days, decided, risk = _sample_days(project, since), None, None
    with TemporaryDirectory(prefix="reviewdesk-replay-") as folder:
        deciders = {"active": decider_of(project, active)} if active else {}
        if model or scores:
            deciders["candidate"] = _with_other_model(project, Path(folder), candidate, model, scores)
        else:
            deciders["candidate"] = decider_of(project, candidate)
            decided = redecide_release(project, candidate, active, sample)
        if decided is None or set(days) & set(read_days(project).sampled):
            scored = scored_sample(project, days, deciders, sample)
            sides = _sides(scored, deciders)
            risk = compare_risk(scored, sides, project.settings.policy)
    if decided is None:  # only the sample has the other model's scores
        require_usable(scored, days)
        (old_cases, old), policy = sides["active"], deciders["candidate"].manifest.policy
        decided = traffic_from_sample(project, sides["candidate"][0], policy, (old, old_cases["predicted_class"]))
    traffic, capacity, settings = decided.traffic, rostered_capacity(project), project.settings

    old, new = decided.cases["was_accepted"], decided.cases["accepted"]
    flags = (old, new, new & ~old, old & ~new, decided.cases["class_changed"])
    counts = [traffic.by_device(by_slot).tolist() for by_slot in (traffic.cases, *map(decided.estimate, flags))]
    return {
        "release": candidate.id,
        "active_release": active.id if active else None,
        "traffic": traffic.describe(),
        "basis": decided.basis,
        "other_model": model or scores,
        "risk": risk,
        **_comparison(*map(sum, counts)),
        "devices": {device: _comparison(*own) for device, *own in zip(traffic.devices, *counts, strict=True)},
        "desk": {
            side: Workload(desk_arrivals(decided.accepting(accepted), settings), capacity, settings.desk).describe()
            for side, accepted in (("active", old), ("candidate", new))
        },
    }


def _sample_days(project: Project, since: date | None) -> list[date]:
    if not (recent := recent_files(project)):
        raise UsageError(NO_TRAFFIC)
    if not (days := read_days(project).since(since or min(recent))):
        raise UsageError(f"No case has been received since {since}. Give an earlier --since DATE.")
    return days


def _with_other_model(
    project: Project, folder: Path, release: Release, model: str | None, scores: str | None
) -> Decider:
    rule = {name: getattr(release.manifest, name) for name in DECISION_RULE}
    manifest = replace(new_manifest(project, threshold=1.0), **rule)
    other = other_model(project, folder, manifest, model, scores)
    gives_logits = other.scores is None or has_logits(other.scores)
    if manifest.selection_score if gives_logits else manifest.needs_logits:
        raise Refused(
            f"The threshold of release {release.id} is on another scale than the scores of {model or scores}. Make a "
            "release for that model with `reviewdesk release build --from-production`, and replay that."
        )
    return other


def _sides(scored: ScoredSample, deciders: dict[str, Decider]) -> dict[str, tuple[pa.Table, Mask]]:
    """Each side's predictions on the sample, and which it accepts. The stored ones stand in for no active release."""
    cases = scored.cases
    sides = {
        "active": (cases.append_column("predicted_class", cases["decided_class"]), cases["was_accepted"].to_numpy())
    }
    for name, decider in deciders.items():
        own = predicted(scored.scores[name], decider.manifest.policy, as_logged=True)
        sides[name] = own, accepted_by(decider.manifest.policy, own)
    return sides


def _comparison(
    cases: float, old: float, new: float, accepted: float, referred: float, changed: float
) -> DecisionChanges:
    return {
        "cases": round(cases),
        "coverage": {"active": old / cases, "candidate": new / cases},
        "newly_accepted": round(accepted),
        "newly_referred": round(referred),
        "class_changed": round(changed),
    }
