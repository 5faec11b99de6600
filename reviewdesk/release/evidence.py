"""The figures that a release carries, as plain values."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.release.population_scores import logits_and_labels
from reviewdesk.release.search import Demands, Load, Search
from reviewdesk.scoring.policy import Policy
from reviewdesk.stats.calibration import TemperatureFit, calibration_figures
from reviewdesk.stats.devices import judge_devices
from reviewdesk.stats.estimation import RiskEstimate, estimate_risk

CURVE_POINTS = 50
MISTAKES = 20

Figures = dict[str, Any]


def counts(cases: pa.Table) -> Figures:
    return {
        "cases": len(cases),
        "receipts": pc.count_distinct(cases["receipt_id"]).as_py(),
        "unscored": pc.count(cases["fallback"]).as_py(),
    }


def cases_by_device(cases: pa.Table) -> dict[str, int]:
    return {count["values"]: count["counts"] for count in cases["device"].value_counts().to_pylist()}


def calibration(cases: pa.Table, classes: list[str], fit: TemperatureFit) -> Figures:
    def before_and_after(own: pa.Table) -> Figures:
        scores = logits_and_labels(own, classes)
        temperatures = {"before": 1.0, "after": fit.temperature}
        return {when: asdict(calibration_figures(*scores, value)) for when, value in temperatures.items()}

    return asdict(fit) | {"devices": {device: before_and_after(own) for device, own in _by_device(cases)}}


def selection(search: Search) -> Figures:
    """The threshold population: at the cutoff that was chosen or came nearest, and along the grid."""
    cutoff, certificate = search.finding.cutoff, search.certificate
    found = {"guarantee": certificate.guarantee, "cutoff": cutoff, "curve": _curve(search)}
    if cutoff is None:
        return found
    return found | _at(search.population, search.demands, cutoff)


def test(cases: pa.Table, demands: Demands, policy: Policy) -> Figures:
    """The test population at the frozen threshold. Recall is of the labelled cases as they are, unweighted."""
    decided = policy.decide(cases.select(["confidence", "fallback"]), cases["device"])
    cases = cases.append_column("accepted", pc.equal(decided["decision"], "accept"))
    found = _at(cases, demands, policy.threshold)
    for device, own in _by_device(cases):
        found["devices"][device] |= _recall(own, policy.classes)
    return {"threshold": policy.threshold, **found, **_recall(cases, policy.classes)}


def mistakes(*populations: pa.Table) -> list[Figures]:
    """The most confident errors."""
    columns = ["case_id", "population", "device", "label", "predicted_class", "confidence", "image"]
    wrong = pa.concat_tables(cases.filter(cases["error"]).select(columns) for cases in populations)
    return wrong.sort_by([("confidence", "descending"), ("case_id", "ascending")]).slice(0, MISTAKES).to_pylist()


def _at(cases: pa.Table, demands: Demands, cutoff: float) -> Figures:
    """Coverage and risk overall and by device, and what they come to at the traffic's volume."""
    limits, weighed = demands.settings.policy, demands.weigh(cases)
    verdicts = judge_devices(weighed, cutoff, limits.max_risk, limits.assurance)
    shares, devices = demands.traffic.mix, {}
    labelled = cases_by_device(cases)
    for name in sorted({*shares, *labelled}, key=lambda name: (-shares.get(name, 0), name)):
        if judged := verdicts.get(name):
            verdict, estimate = str(judged.verdict), judged.estimate
        else:
            verdict, coverage = ("always_review", 0.0) if name in demands.always_review else ("unlabelled", None)
            estimate = RiskEstimate(labelled.get(name, 0), 0, 0, 0, coverage, None, None, None, None, None, exact=True)
        devices[name] = {"traffic_share": shares.get(name, 0.0), "verdict": verdict, **_estimate(estimate)}

    load, overall = Load(weighed, demands), estimate_risk(weighed, cutoff, limits.assurance)
    traffic = load.traffic(cutoff)
    accepted, received = (float(values.sum()) / traffic.days for values in (traffic.accepted, traffic.cases))
    errors = {
        name: risk and risk * accepted for name, risk in (("errors", overall.risk), ("errors_high", overall.risk_high))
    }
    return {
        **_estimate(overall),
        "cases": len(cases),
        "devices": devices,
        "per_day": {"cases": received, "accepted": accepted, "referred": received - accepted, **errors},
        "desk": load.at(cutoff).describe(),
    }


def _estimate(estimate: RiskEstimate) -> Figures:
    referred = None if estimate.coverage is None else max(100 * (1 - estimate.coverage), 0)
    return asdict(estimate) | {"reviews_per_100": referred}


def _recall(cases: pa.Table, classes: tuple[str, ...]) -> Figures:
    """The model's is among the cases that it could score. It is None for a class with no such case."""
    label, right = pc.index_in(cases["label"], pa.array(classes)).to_numpy(), ~cases["error"].to_numpy()

    def among(chosen: Any) -> dict[str, float | None]:
        hits, total = (np.bincount(label[chosen & also], minlength=len(classes)).tolist() for also in (right, True))
        return {name: hit / count if count else None for name, hit, count in zip(classes, hits, total, strict=True)}

    return {
        "class_cases": dict(zip(classes, np.bincount(label, minlength=len(classes)).tolist(), strict=True)),
        "class_recall": among(cases["confidence"].is_valid().to_numpy()),
        "class_recall_accepted": among(cases["accepted"].to_numpy()),
    }


def _curve(search: Search) -> list[Figures]:
    grid = search.certificate.grid
    spaced = np.linspace(0, len(grid.cutoff) - 1, min(CURVE_POINTS, len(grid.cutoff))).astype(int)
    points = []
    for index in np.union1d(spaced, np.flatnonzero(grid.cutoff == search.finding.cutoff)):
        point = {
            name: getattr(grid, name)[index].item() for name in ("cutoff", "coverage", "risk", "bound", "eligible")
        }
        if not math.isnan(point["risk"]):
            load = search.load.at(point["cutoff"])
            points.append(point | {"reviewer_hours": load.reviewer_hours, "copes": load.copes})
    return points


def _by_device(cases: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    cases, start = cases.sort_by("device"), 0
    for device, count in sorted(cases_by_device(cases).items()):
        yield device, cases.slice(start, count)
        start += count
