"""One occlusion audit of one release. Its public methods are the steps that the flow runs, in order."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import cast

import numpy as np
from tqdm import tqdm

from reviewdesk.errors import UsageError
from reviewdesk.explain import findings
from reviewdesk.explain.candidates import find_candidates
from reviewdesk.explain.explain_page import write_report
from reviewdesk.explain.measuring import Measured, Prober, prepare
from reviewdesk.explain.protocol import Costs, Protocol
from reviewdesk.explain.sampling import Sample, draw_sample
from reviewdesk.lake import Lake
from reviewdesk.lake.explanations import next_number, store_explanation
from reviewdesk.lake.releases import active_release_id
from reviewdesk.lake.store import Record
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.release.registry import find_release
from reviewdesk.scoring.occlusion import patches
from reviewdesk.scoring.release import Release
from reviewdesk.stats.regions import FAULTS
from reviewdesk.warehouse.amending import publish_table
from reviewdesk.warehouse.inputs import add_explanations

log = logging.getLogger(__name__)


class OcclusionAudit:
    def __init__(self, project: Project, release_id: str | None, protocol: Protocol) -> None:
        """Settle the protocol, and say what it will cost."""
        release = _with_model(project, release_id)
        self.project, self.release, self.classes = project, release, release.policy.classes
        height, width = (release.manifest.preprocessing[side] for side in ("height", "width"))
        protocol = protocol.fitted(height, width)
        self.patches = patches(height, width, cast(int, protocol.patch), cast(int, protocol.stride))
        self.costs = costs = Costs.of(protocol, len(self.patches))
        source, self.candidates = find_candidates(
            project, self.classes, protocol.source, protocol.screen, protocol.seed
        )
        self.protocol = replace(protocol, source=source)
        self.sample, self.cases, self.mapped = Sample(), list[Measured](), list[Measured]()
        self.passes = 0

        most = len({case.label for case in self.candidates}) * (protocol.right + protocol.wrong)
        self.screened = costs.screened(min(protocol.screen, len(self.candidates)), most)
        most = min(most, self.screened)
        self.planned = min(costs.budget, self.screened + most * (costs.regions + costs.maps))
        log.info(
            f"At most {self.planned:,} forward passes (--budget {costs.budget:,}): {self.screened:,} to find confident "
            f"cases, then {costs.regions} for the regions and {costs.maps:,} for the maps of each of up to {most:,}."
        )

    def draw(self) -> None:
        """Sample the cases, choose their regions, and share out what is left of the budget."""
        with progress_bar("Finding confident cases", self.screened, "pass") as bar:
            candidates = self.candidates[: self.screened]
            self.sample = draw_sample(self.project, self.release, candidates, self.protocol, bar.update)
        self.protocol = replace(self.protocol, target=self.protocol.target or _default_target(self.sample))
        self.passes = spent = self.sample.scored
        for case in self.sample.cases:
            measured = prepare(case, self.protocol)
            if spent + 2 * len(measured.boxes) <= self.costs.before_maps:
                spent += 2 * len(measured.boxes)
                self.cases.append(measured)
        self.mapped = self.cases[: (self.costs.budget - spent) // self.costs.maps]

    def test_regions(self) -> None:
        cases = [case for case in self.cases if case.boxes]
        with progress_bar("Hiding regions", sum(2 * len(case.boxes) for case in cases), "pass") as bar:
            self._prober(bar).test_regions(cases)

    def make_maps(self) -> None:
        with progress_bar("Making maps", len(self.mapped) * self.costs.maps, "pass") as bar:
            self._prober(bar).map(self.mapped)
            self._prober(bar).map_randomised(self.mapped)

    def store(self) -> Record:
        """Write the page, and then the measurements and the result to the lake and its table. Return the result."""
        rows, lake = findings.rows_of(self.cases), Lake(self.project.lake)
        found = findings.conclude(rows, self.classes, self.protocol.baselines)
        right = sum(measured.case.right for measured in self.cases)
        with self.project.lock():
            number = next_number(lake)
            result = {
                "explanation": number,
                "release": self.release.id,
                "created_at": datetime.now(UTC).isoformat(),
                **found,
                "notes": [*found["notes"], *self._notes()],
                "protocol": asdict(self.protocol),
                "sample": {
                    "candidates": len(self.candidates),
                    "screened": self.sample.scored,
                    "right": right,
                    "wrong": len(self.cases) - right,
                    "mapped": len(self.mapped),
                    "devices": sorted({measured.case.candidate.device for measured in self.cases}),
                },
                "forward_passes": self.passes,
                "report": f"reports/explain-{self.release.id}-{number}.html",
            }
            write_report(self.project.root / result["report"], result, self.cases, self.patches)
            store_explanation(lake, result, rows)
            publish_table(self.project, "explanations", add_explanations)
        return result

    def _prober(self, bar: tqdm) -> Prober:
        def count(passes: int) -> None:
            self.passes += passes
            bar.update(passes)

        return Prober(self.release, self.protocol, self.patches, count)

    def _notes(self) -> Iterator[str]:
        """What could not be measured, and why."""
        faults = defaultdict(list)
        for candidate in self.candidates:
            faults[candidate.fault].append(candidate.case_id)
        for measured in self.cases:
            if measured.untested and not measured.case.candidate.fault:
                faults[measured.untested].append(measured.case.candidate.case_id)
        if len(faults.pop("no_box", [])) == len(self.candidates):
            yield "No case has a defect box, so no region was tested. Boxes are the defect_* columns of `split`'s file."
        for fault, ids in faults.items():
            if fault:
                yield f"No region test for {_cases(ids)}: {FAULTS[fault]}."
        for reason, ids in self.sample.skipped.items():
            yield f"Left out as {reason}: {_cases(ids)}."

        among = f"among the {self.sample.scored:,} screened, at the threshold {self.release.policy.threshold:g}"
        if not self.sample.cases:
            yield f"There is no confident case {among}."
        elif self.protocol.wrong and all(case.right for case in self.sample.cases):
            yield f"There is no confident wrong case {among}, so only right ones were measured."
        cut = self.screened < min(self.protocol.screen, len(self.candidates))
        if self.costs.budget < self.costs.one_case:
            yield f"No map was made: one case takes {self.costs.one_case:,} forward passes. Raise --budget."
        elif cut or len(self.mapped) < len(self.sample.cases):
            yield (
                f"The budget allowed {self.screened:,} cases to be screened, {len(self.cases):,} to be measured and "
                f"{len(self.mapped):,} to be mapped. Raise --budget for more."
            )
        if lost := [case.case.candidate.case_id for case in self.mapped if not case.has_maps]:
            yield f"Maps are missing for {_cases(lost)}: the model or its random copy gave NaN or infinity."


def _with_model(project: Project, release_id: str | None) -> Release:
    if not (name := release_id or active_release_id(project)):
        raise UsageError(
            "No release is active. Name one with --release, or make one with "
            "`reviewdesk release adopt --threshold X --model FILE`."
        )
    if not (release := find_release(project, name)).has_model:
        raise UsageError(
            f"Release {release.id} has no model, so there is no image evidence to audit: it decides scored logs. "
            "Make one that has with `reviewdesk release adopt --threshold X --model FILE`, or name it with --release."
        )
    return release


def _default_target(sample: Sample) -> str:
    """A logit that never moves, as a binary model's first often is, shows nothing. Its class's log odds do."""
    logits = np.array([case.logits for case in sample.cases])
    return "margin" if len(logits) > 1 and (np.ptp(logits, axis=0) == 0).any() else "predicted"


def _cases(ids: Sequence[str]) -> str:
    return f'case "{ids[0]}"' if len(ids) == 1 else f'{len(ids):,} cases, such as "{min(ids)}"'
