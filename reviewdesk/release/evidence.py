"""The evidence that a release carries: its calibration, threshold selection and test figures."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.workload import weekly
from reviewdesk.lake.releases import model_key, new_model
from reviewdesk.lake.store import Record
from reviewdesk.release.adjudication import OPEN
from reviewdesk.release.candidate_release import CandidateRelease
from reviewdesk.release.case_scores import accepted_by, logits_and_labels
from reviewdesk.release.notes import MethodNote, notes
from reviewdesk.release.production_source import ProductionSource
from reviewdesk.release.results import (
    BuildCount,
    BuildTraffic,
    DeviceFigures,
    Evaluation,
    Evidence,
    HeldOut,
    Recall,
    Rechecks,
    SampleFigures,
    Selection,
)
from reviewdesk.release.search import Search
from reviewdesk.scoring.policy import Policy
from reviewdesk.stats.arrays import Mask
from reviewdesk.stats.calibration import TemperatureFit, calibration_figures
from reviewdesk.stats.device_check import judge_devices
from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases

CURVE_POINTS = 50
CURVE_COLUMNS = ("cutoff", "coverage", "risk", "bound", "eligible")
MISTAKES = 20


def assemble(candidate: CandidateRelease, earlier_builds: list[Record]) -> Evidence:
    search, populations, manifest = candidate.search, candidate.populations, candidate.manifest
    settings, cutoff = search.settings, search.finding.cutoff
    threshold = None if cutoff is None else search.threshold(cutoff)
    selection: Selection = {
        "guarantee": search.certificate.guarantee,
        "cutoff": threshold,
        "log_odds": None if cutoff is None or threshold == search.rank(cutoff) else search.rank(cutoff),
        "curve": [*_curve(search)],
    }
    at_cutoff = None if cutoff is None else _evaluate(search.population, search.cases, search, cutoff)
    if at_cutoff and cutoff is not None:  # the bound that is certified uses this look's alpha
        at_cutoff["at_most"] = estimate_risk(search.cases, cutoff, search.assurance)["at_most"]
    evidence: Evidence = {
        "source": candidate.source_name,
        "production": _sample_figures(candidate),
        "production_check": candidate.check,
        "new_model": new_model(manifest),
        "builds": _count_builds(candidate, earlier_builds),
        "populations": {name: _counts(cases) for name, cases in populations.items()},
        "calibration": candidate.calibration,
        "test": candidate.test,
        "limits": settings.policy.model_dump() | settings.desk.model_dump(include={"max_wait_hours", "max_backlog"}),
        "traffic": _traffic(search),
        "rostered_hours": weekly(search.capacity) / settings.desk.cases_per_reviewer_hour,
        "selection": cast(Selection, {**selection, **(at_cutoff or {})}),
        "mistakes": _confident_mistakes(search.pilot, search.population),
        "rechecks": _rechecks(candidate),
    }
    if candidate.model and (candidate.test or not candidate.conflict):
        evidence |= {"precision": manifest.precision, "precision_trial": manifest.precision_trial}
    all_notes = list(notes(evidence, at_cutoff, search.cases.mix, populations, settings.classes))
    return evidence | {
        "notes": list(map(str, all_notes)),
        "caveats": [note for note in all_notes if not isinstance(note, MethodNote)],
    }


def _sample_figures(candidate: CandidateRelease) -> SampleFigures | None:
    if not isinstance(source := candidate.source, ProductionSource):
        return None
    if (look := candidate.look) is None:
        return source.figures
    return source.figures | {"look": look["look"], "alpha": look["alpha"], "budget_left": look["left"]}


def _count_builds(candidate: CandidateRelease, earlier: list[Record]) -> BuildCount:
    """Each build on labelled cases has its own chance of being over target. Those from production share one."""
    key = model_key(candidate.manifest)
    # Format 1 recorded a model only by its revision.
    own = [
        build
        for build in earlier
        if build.get("model", build.get("has_model") or build.get("model_revision") or "") == key
    ]
    sources = [build.get("source", "labelled") for build in own] + [candidate.source_name]
    tries = sources.count("labelled") + ("production" in sources)
    return {"count": len(sources), "chance_over_target": min(tries * (1 - candidate.search.limits.assurance), 1)}


def cases_by_device(cases: pa.Table) -> dict[str, int]:
    return {count["values"]: count["counts"] for count in cases["device"].value_counts().to_pylist()}


def calibration(cases: pa.Table, classes: list[str], fit: TemperatureFit) -> dict[str, Any]:
    def before_and_after(own: pa.Table) -> dict[str, Any]:
        scores = logits_and_labels(own, classes)
        temperatures = {"before": 1.0, "after": fit.temperature}
        return {when: asdict(calibration_figures(*scores, value)) for when, value in temperatures.items()}

    return asdict(fit) | {"devices": {device: before_and_after(own) for device, own in _by_device(cases)}}


def held_out(cases: pa.Table, search: Search, policy: Policy, earlier_looks: list[int]) -> HeldOut:
    """The test population at the frozen threshold. `earlier_looks` has its size at each. Recall is unweighted."""
    cases, cutoff = cases.append_column("accepted", [accepted_by(policy, cases)]), cast(float, search.finding.cutoff)
    weighted = search.weigh_test(cases, cutoff)
    found = _evaluate(cases, weighted, search, cutoff)
    for device, own in _by_device(cases):
        found["devices"][device] = cast(DeviceFigures, {**found["devices"][device], **_recall(own, policy.classes)})
    looks, unseen = len(earlier_looks) + 1, max(len(cases) - max(earlier_looks, default=0), 0)
    recall = _recall(cases, policy.classes)
    return {
        "threshold": policy.threshold,
        **found,
        **recall,
        "looks": looks,
        "unseen_cases": unseen,
        "spurious_risk": weighted.noise.spurious,
    }


def _counts(cases: pa.Table) -> dict[str, int]:
    receipts, unscored = pc.count_distinct(cases["receipt_id"]).as_py(), pc.count(cases["fallback"]).as_py()
    return {"cases": len(cases), "receipts": receipts, "unscored": unscored}


def _rechecks(candidate: CandidateRelease) -> Rechecks:
    search, request = candidate.search, candidate.request

    def count(condition: pc.Expression) -> int:
        return 0 if search.rates else sum(len(cases.filter(condition)) for cases in candidate.populations.values())

    return {
        "adjudicated": count(pc.field("adjudicated")),
        "relabelled": count(pc.field("label") != pc.field("frozen_label")),
        "queued": 0 if request is None else len(request.filter(OPEN)),
        "miss_rate": round(search.cases.noise.miss_rate, 3),
    }


def _traffic(search: Search) -> BuildTraffic:
    """The traffic, and how much of its coverage comes from its own confidences rather than the labelled cases'."""
    decided, device = search.decided, search.decided.traffic.device
    own = np.isin(device, device[decided.cases["slot"]])
    estimated, labelled = (round(decided.undecided[slots].sum()) for slots in (own, ~own))
    return {
        **search.traffic.describe(),
        "coverage_from": "labels" if not own.any() else "both" if labelled else "traffic",
        "basis": None if decided.traffic.is_stated else decided.basis | {"estimated": estimated, "labelled": labelled},
        "mix_from": "labels" if decided.traffic.is_stated else "traffic",
    }


def _confident_mistakes(*populations: pa.Table) -> list[dict[str, Any]]:
    columns = ["case_id", "population", "device", "label", "predicted_class", "confidence", "image"]
    wrong = pa.concat_tables(cases.filter(cases["error"]).select([*columns, "rank"]) for cases in populations)
    return wrong.sort_by([("rank", "descending"), ("case_id", "ascending")]).select(columns)[:MISTAKES].to_pylist()


def _evaluate(cases: pa.Table, weighted: LabelledCases, search: Search, cutoff: float) -> Evaluation:
    limits = search.limits
    verdicts = judge_devices(weighted, cutoff, limits.max_risk, limits.assurance)
    shares, labelled = search.traffic.mix, cases_by_device(cases)
    undefined = estimate_risk(labelled_cases([], []), cutoff)
    devices: dict[str, DeviceFigures] = {}
    for name in sorted({*shares, *labelled}, key=lambda name: (-shares.get(name, 0), name)):
        own = verdicts.get(name) or {"verdict": "unlabelled", **undefined, "cases": labelled.get(name, 0)}
        if name in limits.always_review:
            own |= {"verdict": "always_review", "coverage": 0.0, "reviews_per_100": 100.0}
        devices[name] = {"traffic_share": shares.get(name, 0.0), **own}

    overall, traffic = estimate_risk(weighted, cutoff, limits.assurance), search.traffic_at(weighted, cutoff)
    accepted, received = (float(values.sum()) / traffic.days for values in (traffic.accepted, traffic.cases))
    risks = {"errors": overall["risk"], "errors_high": overall["risk_high"]}
    errors = {name: risk and risk * accepted for name, risk in risks.items()}
    return {
        **overall,
        "cases": len(cases),
        "devices": devices,
        "per_day": {"cases": received, "accepted": accepted, "referred": received - accepted, **errors},
        "desk": search.workload(weighted, cutoff).describe(),
    }


def _recall(cases: pa.Table, classes: tuple[str, ...]) -> Recall:
    """Recall among the scored cases, and among the accepted ones. It is None for a class with no such case."""
    label, right = pc.index_in(cases["label"], pa.array(classes)).to_numpy(), ~cases["error"].to_numpy()

    def among(chosen: Mask) -> dict[str, float | None]:
        hits, total = (np.bincount(label[chosen & also], minlength=len(classes)).tolist() for also in (right, True))
        return {name: hit / count if count else None for name, hit, count in zip(classes, hits, total, strict=True)}

    return {
        "class_cases": dict(zip(classes, np.bincount(label, minlength=len(classes)).tolist(), strict=True)),
        "class_recall": among(cases["confidence"].is_valid().to_numpy()),
        "class_recall_accepted": among(cases["accepted"].to_numpy()),
    }


def _curve(search: Search) -> Iterator[dict[str, float]]:
    grid = search.certificate.grid
    spaced = np.linspace(0, len(grid.cutoff) - 1, min(CURVE_POINTS, len(grid.cutoff))).astype(int)
    for index in np.union1d(spaced, np.flatnonzero(grid.cutoff == search.finding.cutoff)):
        point = {name: getattr(grid, name)[index].item() for name in CURVE_COLUMNS}
        if not math.isnan(point["risk"]):
            load = search.workload(search.cases, point["cutoff"])
            point["cutoff"] = search.threshold(point["cutoff"])
            yield point | {"reviewer_hours": load.reviewer_hours, "copes": load.copes}


def _by_device(cases: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    cases, start = cases.sort_by("device"), 0
    for device, count in sorted(cases_by_device(cases).items()):
        yield device, cases.slice(start, count)
        start += count
