"""The steps of an occlusion test, in order. Each returns a new value and leaves its arguments unchanged."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import cast

import numpy as np

from reviewdesk.errors import UsageError
from reviewdesk.explain.candidates import Candidate, find_candidates
from reviewdesk.explain.explain_page import write_report
from reviewdesk.explain.findings import Explanation, SampleCounts, conclude
from reviewdesk.explain.measuring import Effects, Maps, OcclusionRow, Prober, measurements
from reviewdesk.explain.protocol import Costs, Protocol
from reviewdesk.explain.sampling import Case, Screening, screen
from reviewdesk.lake import Lake
from reviewdesk.lake.explanations import next_number, store_explanation
from reviewdesk.lake.releases import active_release_id
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.release.registry import find_release
from reviewdesk.report import page_files
from reviewdesk.scoring.manifest import MODEL_FILE
from reviewdesk.scoring.occlusion import patches
from reviewdesk.scoring.preprocessing import Box
from reviewdesk.scoring.randomising import randomised
from reviewdesk.scoring.release import Release
from reviewdesk.stats.regions import FAULTS
from reviewdesk.warehouse.refresh import refresh_warehouse

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OcclusionPlan:
    project: Project
    release: Release
    protocol: Protocol
    patches: list[Box]
    costs: Costs
    candidates: list[Candidate]
    screened: int  # how many of the candidates the budget allows to be scored


@dataclass(frozen=True)
class Sample:
    screening: Screening
    target: str
    cases: list[Case]  # those whose regions fit the budget
    mapped: list[Case]  # those whose maps fit too
    forward_passes: int  # of all steps


def plan(project: Project, release_id: str | None, protocol: Protocol) -> OcclusionPlan:
    """Fill in the protocol's defaults, find the candidates, and log the most that the test will cost."""
    release = _with_model(project, release_id)
    height, width = (release.manifest.preprocessing[side] for side in ("height", "width"))
    protocol = protocol.fitted(height, width)
    boxes = patches(height, width, cast(int, protocol.patch), cast(int, protocol.stride))
    costs = Costs(protocol.budget, regions=2 * (1 + protocol.backgrounds), maps=4 * len(boxes) + 1)
    source, candidates = find_candidates(project, release.policy.classes, protocol)
    most = len({case.label for case in candidates}) * (protocol.right + protocol.wrong)
    screened = costs.screened(min(protocol.screen, len(candidates)), most)
    most = min(most, screened)
    passes = min(costs.budget, screened + most * (costs.regions + costs.maps))
    log.info(
        f"At most {passes:,} forward passes (--budget {costs.budget:,}): {screened:,} to find confident "
        f"cases, then {costs.regions} for the regions and {costs.maps:,} for the maps of each of up to {most:,}."
    )
    return OcclusionPlan(project, release, replace(protocol, source=source), boxes, costs, candidates, screened)


def draw_sample(plan: OcclusionPlan) -> Sample:
    """Sample confident cases, and allocate the rest of the budget: to their regions first, and then to maps."""
    with progress_bar("Finding confident cases", plan.screened, "pass") as bar:
        found = screen(plan.project, plan.release, plan.candidates[: plan.screened], plan.protocol, bar.update)
    cases, spent = [], found.scored
    for case in found.cases:
        if spent + 2 * len(case.boxes) <= plan.costs.before_maps:
            spent += 2 * len(case.boxes)
            cases.append(case)
    mapped = cases[: (plan.costs.budget - spent) // plan.costs.maps]
    target = plan.protocol.target or _default_target(found.cases)
    return Sample(found, target, cases, mapped, spent + len(mapped) * plan.costs.maps)


def test_regions(plan: OcclusionPlan, sample: Sample) -> Effects:
    """Occlude each case's defect and its background regions."""
    cases = [case for case in sample.cases if case.boxes]
    with progress_bar("Hiding regions", sum(2 * len(case.boxes) for case in cases), "pass") as bar:
        prober = Prober(plan.release.policy.classes, sample.target, bar.update)
        return prober.effects(plan.release.model, cases, lambda case: case.boxes)


def make_maps(plan: OcclusionPlan, sample: Sample) -> Maps:
    """Occlusion maps with trained and with random weights. Cases are split over several draws, to reduce variance."""
    release, cases, draws = plan.release, sample.mapped, min(plan.protocol.draws, len(sample.mapped))
    with progress_bar("Making maps", len(cases) * plan.costs.maps, "pass") as bar:
        prober = Prober(release.policy.classes, sample.target, bar.update)
        trained, random = prober.effects(release.model, cases, lambda _: plan.patches), {}
        models = randomised(release.folder / MODEL_FILE, release.model, plan.protocol.seed)
        for draw in range(draws):
            share = cases[draw * len(cases) // draws : (draw + 1) * len(cases) // draws]
            random.update(prober.effects(next(models), share, lambda _: plan.patches, rescore=True))
    return trained, random


def store(plan: OcclusionPlan, sample: Sample, regions: Effects, maps: Maps) -> Explanation:
    """Reach the verdict, write the page, and store the measurements and the result."""
    project, release, lake = plan.project, plan.release, Lake(plan.project.lake)
    rows = [row for case in sample.cases for row in measurements(case, regions, maps, plan.patches)]
    found = conclude(rows, release.policy.classes, plan.protocol.baselines)
    found = replace(found, notes=[*found.notes, *_limitations(plan, sample, rows)])
    right = sum(case.right for case in sample.cases)
    counts = SampleCounts(
        candidates=len(plan.candidates),
        screened=sample.screening.scored,
        right=right,
        wrong=len(sample.cases) - right,
        mapped=len(sample.mapped),
        devices=sorted({case.candidate.device for case in sample.cases}),
    )
    with project.lock():
        project.refuse_if_erased_meanwhile()
        number = next_number(lake)
        result = Explanation(
            **vars(found),
            explanation=number,
            release=release.id,
            created_at=datetime.now(UTC).isoformat(),
            protocol=replace(plan.protocol, target=sample.target),
            sample=counts,
            forward_passes=sample.forward_passes,
            report=f"{page_files.FOLDER}/explain-{release.id}-{number}.html",
        )
        write_report(project, result, sample.cases, rows, plan.patches)
        store_explanation(lake, asdict(result), [dict(row) for row in rows])
        refresh_warehouse(project, "explanations")
    return result


def _limitations(plan: OcclusionPlan, sample: Sample, rows: Sequence[OcclusionRow]) -> Iterator[str]:
    """Notes on what could not be measured, and why."""
    protocol, costs, screening = plan.protocol, plan.costs, sample.screening
    untested, faults = {row["case_id"]: row["untested"] for row in rows}, defaultdict(list)
    for candidate in plan.candidates:
        if fault := candidate.fault or untested.get(candidate.case_id):
            faults[fault].append(candidate.case_id)
    if len(faults.pop("no_box", [])) == len(plan.candidates):
        yield "No case has a defect box, so no region was tested. Boxes are the defect_* columns of `split`'s file."
    for fault, ids in faults.items():
        yield f"No region test for {_name_cases(ids)}: {FAULTS[fault]}."
    for reason, ids in screening.skipped.items():
        yield f"Left out as {reason}: {_name_cases(ids)}."

    policy = plan.release.policy
    threshold = "each device's threshold" if policy.device_thresholds else f"the threshold {policy.threshold:g}"
    among = f"among the {screening.scored:,} screened, at {threshold}"
    if not screening.cases:
        yield f"There is no confident case {among}."
    elif protocol.wrong and all(case.right for case in screening.cases):
        yield f"There is no confident wrong case {among}, so only right ones were measured."
    if costs.budget < costs.one_case:
        yield f"No map was made: one case takes {costs.one_case:,} forward passes. Raise --budget."
    elif plan.screened < min(protocol.screen, len(plan.candidates)) or len(sample.mapped) < len(screening.cases):
        yield (
            f"The budget allowed {plan.screened:,} cases to be screened, {len(sample.cases):,} to be measured and "
            f"{len(sample.mapped):,} to be mapped. Raise --budget for more."
        )
    unmapped = {row["case_id"] for row in rows if "map" not in row or "randomised_map" not in row}
    if lost := unmapped & {case.candidate.case_id for case in sample.mapped}:
        yield f"Maps are missing for {_name_cases(lost)}: the model or its random copy gave NaN or infinity."


def _with_model(project: Project, release_id: str | None) -> Release:
    if not (name := release_id or active_release_id(project)):
        raise UsageError(
            "No release is active. Name one with --release, or make one with "
            "`reviewdesk release adopt --threshold X --model FILE`."
        )
    if not (release := find_release(project, name)).has_model:
        raise UsageError(
            f"Release {release.id} has no model, so there is no image evidence to test: it decides scored logs. "
            "Make one that has with `reviewdesk release adopt --threshold X --model FILE`, or name it with --release."
        )
    return release


def _default_target(cases: Sequence[Case]) -> str:
    """Use the log odds if any logit is constant, as one of a binary model's often is: occlusion cannot move it."""
    logits = np.array([case.logits for case in cases])
    return "margin" if len(logits) > 1 and (np.ptp(logits, axis=0) == 0).any() else "predicted"


def _name_cases(ids: Collection[str]) -> str:
    return f'case "{min(ids)}"' if len(ids) == 1 else f'{len(ids):,} cases, such as "{min(ids)}"'
