"""Occlude each case's defect, its background regions and every patch, and measure the fall in the target logit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from reviewdesk.explain.sampling import Case
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.model import Model
from reviewdesk.scoring.occlusion import NOTHING, Probes, occlude
from reviewdesk.scoring.preprocessing import Box
from reviewdesk.stats import occlusion_effects as stats
from reviewdesk.stats.arrays import Floats

Key = tuple[str, str]  # case id and baseline
Effects = dict[Key, Floats]  # one effect per occluded box. Leaves out any case and baseline with a non-finite logit.
Maps = tuple[Effects, Effects]  # with the trained weights, and with random ones


class OcclusionRow(TypedDict, total=False):
    """A row of the lake's `explanations`, for one case and baseline. What was not measured is left out."""

    case_id: str
    baseline: str
    population: str
    device: str
    true_class: str
    predicted_class: str
    confidence: float
    untested: str | None  # a key of FAULTS
    defect_box: Box
    background_boxes: list[Box]
    ink: float
    background_ink: float
    pixel_change: float
    alters: bool
    defect_effect: float
    background_effect: float
    excess: float
    peak_in_box: bool
    map: Floats
    randomised_map: Floats
    rank_correlation: float | None


@dataclass(frozen=True)
class Prober:
    classes: Sequence[str]
    target: str
    progress: Progress

    def effects(
        self, model: Model, cases: Sequence[Case], boxes: Callable[[Case], Sequence[Box]], rescore: bool = False
    ) -> Effects:
        """The effect of occluding each of a case's `boxes`. `rescore` if `model` did not give the cases' logits."""
        before = [case.logits for case in cases]
        if rescore:
            unchanged = (Probes(case.pixels, case.pixels, [NOTHING]) for case in cases)
            before = list(occlude(model, unchanged, self.progress))
        jobs = [(case, logits, name) for case, logits in zip(cases, before, strict=True) for name in case.baselines]
        probes = (Probes(case.pixels, case.baselines[name], boxes(case)) for case, _, name in jobs)
        found = {}
        for (case, logits, name), after in zip(jobs, occlude(model, probes, self.progress), strict=True):
            target = self.classes.index(case.candidate.label if self.target == "label" else case.predicted_class)
            found[case.candidate.case_id, name] = stats.effects(logits, after, target, self.target == "margin")
        return {key: effects for key, effects in found.items() if np.isfinite(effects).all()}


def measurements(case: Case, regions: Effects, maps: Maps, patches: Sequence[Box]) -> Iterator[OcclusionRow]:
    """A case's row for each baseline."""
    candidate, tests = case.candidate, _region_tests(case, regions)
    for name in case.baselines:
        row: OcclusionRow = {
            "case_id": candidate.case_id,
            "baseline": name,
            "population": candidate.population,
            "device": candidate.device,
            "true_class": candidate.label,
            "predicted_class": case.predicted_class,
            "confidence": case.confidence,
            "untested": None if tests else case.untested or "nonfinite",
            **tests.get(name, OcclusionRow()),
        }
        trained, randomised = (each.get((candidate.case_id, name)) for each in maps)
        if case.regions:
            row["defect_box"] = case.regions.defect
        if trained is not None:
            row["map"] = trained
            if tests:
                peak = patches[int(trained.argmax())]
                row["peak_in_box"] = bool(trained.max() > 0) and _overlap(peak, row["defect_box"])
        if randomised is not None:
            row["randomised_map"] = randomised
            row["rank_correlation"] = None if trained is None else stats.rank_correlation(trained, randomised)
        yield row


def _region_tests(case: Case, regions: Effects) -> dict[str, OcclusionRow]:
    """By baseline. Empty unless the case's regions were measured under both."""
    if case.regions is None or any((case.candidate.case_id, name) not in regions for name in case.baselines):
        return {}
    (left, top, right, bottom), backgrounds, ink, background_ink = case.regions
    differences = (np.abs(baseline.astype(int) - case.pixels) for baseline in case.baselines.values())
    changes = [float(difference[top:bottom, left:right].mean()) for difference in differences]
    tests = {}
    for name, change, alters in zip(case.baselines, changes, stats.altering(changes), strict=True):
        effects = regions[case.candidate.case_id, name]
        defect, background = float(effects[0]), float(effects[1:].mean())
        tests[name] = OcclusionRow(
            background_boxes=backgrounds,
            ink=ink,
            background_ink=background_ink,
            pixel_change=change,
            alters=alters,
            defect_effect=defect,
            background_effect=background,
            excess=stats.excess(defect, background, ink, background_ink),
        )
    return tests


def _overlap(first: Box, second: Box) -> bool:
    return all(first[side] < second[side + 2] and second[side] < first[side + 2] for side in (0, 1))
