"""Score candidates with the release's model, and sample confident ones, both right and wrong."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
from numpy.typing import NDArray

from reviewdesk.explain.candidates import Candidate, round_robin
from reviewdesk.explain.protocol import Protocol
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import read_ids
from reviewdesk.project import Project
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.decoders import idle_decoders, read_and_decode
from reviewdesk.scoring.engine import on_every_core, score_batch
from reviewdesk.scoring.images import BadImage, DecodedImage, decode_image, read_image
from reviewdesk.scoring.occlusion import Pixels, make_baseline, paper_colour
from reviewdesk.scoring.policy import top_class
from reviewdesk.scoring.preprocessing import Box, clipped
from reviewdesk.scoring.release import Release
from reviewdesk.stats.regions import Regions, choose_regions, place, visible_part

Loaded = tuple[Candidate, DecodedImage]


@dataclass(frozen=True)
class Case:
    candidate: Candidate
    image: DecodedImage
    logits: NDArray[np.float32]
    predicted_class: str
    confidence: float
    baselines: dict[str, Pixels] = field(default_factory=dict)
    regions: Regions | None = None
    untested: str | None = None  # a key of FAULTS

    @property
    def pixels(self) -> Pixels:
        return self.image.pixels

    @property
    def frame(self) -> Box:
        """The part of `pixels` that is not padding."""
        return clipped(self.image.frame, self.pixels.shape[1], self.pixels.shape[0])

    @property
    def right(self) -> bool:
        return self.predicted_class == self.candidate.label

    @property
    def boxes(self) -> list[Box]:
        """The regions to occlude, the defect first."""
        return [self.regions.defect, *self.regions.backgrounds] if self.regions and not self.untested else []


@dataclass(frozen=True)
class Screening:
    cases: list[Case]  # in round-robin order of class, so that any prefix is balanced
    scored: int
    skipped: dict[str, list[str]]  # case ids, by reason


def screen(
    project: Project, release: Release, candidates: Sequence[Candidate], protocol: Protocol, progress: Progress
) -> Screening:
    """Each class keeps one capture of a receipt and one copy of an image, so that its cases are independent."""
    size, held_out = release.model.batch_size, set(read_ids(Lake(project.lake), "test")["image_sha256"].to_pylist())
    batches = (candidates[start : start + size] for start in range(0, len(candidates), size))
    results = on_every_core(lambda batch: _score(project, release, batch, held_out), batches)
    policy = release.policy.with_aliases(project.settings.device_names)
    groups: dict[tuple[str, bool], list[Candidate]] = defaultdict(list)
    cases, scored, skipped = [], 0, defaultdict(list)
    for candidate, case in zip(candidates, itertools.chain.from_iterable(results), strict=True):
        progress(1)
        if isinstance(case, str):
            skipped[case].append(candidate.case_id)
            continue
        scored += 1
        if not np.isfinite(case.logits).all():
            skipped["nonfinite_logits"].append(candidate.case_id)
        elif policy.is_confident(case.logits[None], case.candidate.device)[0]:
            kept, most = groups[candidate.label, case.right], protocol.right if case.right else protocol.wrong
            if len(kept) < most and not any(map(case.candidate.duplicates, kept)):
                kept.append(case.candidate)
                cases.append(_with_regions(case, protocol))
    return Screening(round_robin(cases, lambda case: (case.candidate.label, case.right)), scored, skipped)


def _score(project: Project, release: Release, batch: Sequence[Candidate], held_out: set[str]) -> Iterator[Case | str]:
    """For each candidate, its scored case, or the reason why its image cannot be used."""
    policy, loaded = release.policy, [_load(project, release, candidate, held_out) for candidate in batch]
    logits, _ = score_batch(release.model, [item if isinstance(item, str) else item[1] for item in loaded])
    return (
        item if isinstance(item, str) else Case(*item, values, policy.classes[top], float(confidence))
        for item, values, top, confidence in zip(loaded, logits, *top_class(logits, policy.temperature), strict=True)
    )


def _load(project: Project, release: Release, candidate: Candidate, held_out: set[str]) -> Loaded | str:
    try:
        content = read_image(project.image(candidate.image))
        digest = hashlib.sha256(content).hexdigest()
        if candidate.image_sha256 not in (None, digest):
            return "changed_image"  # the label and the box describe the original
        if digest in held_out:
            return "test_image"  # a production case can be a test image under another id
    except BadImage as error:
        return error.reason
    scaled = release.manifest.scaled_decoding
    image = read_and_decode(idle_decoders(decode_image), release.model.preprocessing, scaled, content)
    return image if isinstance(image, str) else (replace(candidate, image_sha256=digest), image)


def _with_regions(case: Case, protocol: Protocol) -> Case:
    """Add the baselines and the regions. They depend only on the pixels and the box, never on the model."""
    fault, regions = case.candidate.fault, None
    if fault in (None, "too_large"):
        placed = place(cast(Sequence[float], case.candidate.sides), case.image.frame)
        if defect := visible_part(placed, case.frame):
            paper = paper_colour(case.pixels, case.frame).mean()
            regions = choose_regions(case.pixels.mean(axis=2), paper, case.frame, defect, protocol.backgrounds)
            fault = None if regions.backgrounds else fault or "no_like_ink"
        else:
            fault = "cropped"
    radius = cast(float, protocol.blur_radius)
    baselines = {name: make_baseline(name, case.pixels, case.frame, radius) for name in protocol.baselines}
    return replace(case, baselines=baselines, regions=regions, untested=fault)
