"""Score candidates on the release's own path, and keep confident ones, right and wrong, with their pixels."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from reviewdesk.explain.candidates import Candidate, in_turn
from reviewdesk.explain.protocol import Protocol
from reviewdesk.project import Project
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.engine import on_every_core
from reviewdesk.scoring.images import BadImage, Box, ImagePath, decode_image, read_image
from reviewdesk.scoring.occlusion import Pixels
from reviewdesk.scoring.policy import top_class
from reviewdesk.scoring.release import Release


@dataclass(frozen=True)
class Case:
    candidate: Candidate
    pixels: Pixels
    frame: Box
    logits: NDArray[np.float32]
    predicted_class: str
    confidence: float

    @property
    def right(self) -> bool:
        return self.predicted_class == self.candidate.label


@dataclass
class Sample:
    cases: list[Case] = field(default_factory=list)  # classes take turns, so any first few are balanced
    scored: int = 0
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # case ids, by reason


def draw_sample(
    project: Project,
    release: Release,
    candidates: Sequence[Candidate],
    protocol: Protocol,
    progress: Progress,
) -> Sample:
    """A class keeps one capture of a receipt and one copy of an image, so that its cases are independent."""
    size, sample = release.model.batch_size, Sample()
    batches = (candidates[start : start + size] for start in range(0, len(candidates), size))
    results = itertools.chain.from_iterable(on_every_core(lambda batch: _score(project, release, batch), batches))
    groups: dict[tuple[str, bool], list[Candidate]] = defaultdict(list)
    for candidate, case in zip(candidates, results, strict=True):
        progress(1)
        if isinstance(case, str):
            sample.skipped[case].append(candidate.case_id)
            continue
        sample.scored += 1
        if not np.isfinite(case.logits).all():
            sample.skipped["nonfinite_logits"].append(candidate.case_id)
        elif case.confidence >= release.policy.threshold:
            kept, most = groups[candidate.label, case.right], protocol.right if case.right else protocol.wrong
            if len(kept) < most and not any(map(candidate.repeats, kept)):
                kept.append(candidate)
                sample.cases.append(case)
    sample.cases = in_turn(sample.cases, lambda case: (case.candidate.label, case.right))
    return sample


def _score(project: Project, release: Release, batch: Sequence[Candidate]) -> list[Case | str]:
    """Each candidate as a case, or why its image cannot be used."""
    model, policy = release.model, release.policy
    images = [_load(project.image(candidate.image), candidate.image_sha256, release) for candidate in batch]
    results: list[Case | str] = [image if isinstance(image, str) else "" for image in images]
    if good := {row: image for row, image in enumerate(images) if not isinstance(image, str)}:
        pixels = model.buffer(len(good))
        pixels.numpy()[:] = [image for image, _ in good.values()]
        logits = model.logits(pixels)
        for row, values, top, confidence in zip(good, logits, *top_class(logits, policy.temperature), strict=True):
            results[row] = Case(batch[row], *good[row], values, policy.classes[top], float(confidence))
    return results


def _load(path: ImagePath, digest: str | None, release: Release) -> tuple[Pixels, Box] | str:
    try:
        content = read_image(path)
        if digest and hashlib.sha256(content).hexdigest() != digest:
            return "changed_image"  # its label and its box were given for other content
        return decode_image(content, release.model.preprocessing, release.manifest.decoding == "scaled")
    except BadImage as error:
        return error.reason
