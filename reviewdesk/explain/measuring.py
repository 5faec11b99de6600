"""Hide each case's defect, its background regions and every patch in turn, and measure the target logit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from reviewdesk.explain.protocol import Protocol
from reviewdesk.explain.sampling import Case
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.images import Box
from reviewdesk.scoring.manifest import MODEL_FILE
from reviewdesk.scoring.model import Model
from reviewdesk.scoring.occlusion import NOTHING, Pixels, Probes, make_baseline, occlude, paper_colour
from reviewdesk.scoring.randomising import randomised
from reviewdesk.scoring.release import Release
from reviewdesk.stats import occlusion_effects as stats
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.regions import Regions, choose_regions, place


@dataclass
class Measurement:
    """What one baseline shows of one case. The names are columns of the lake's `explanations`."""

    pixel_change: float | None = None
    alters: bool | None = None
    defect_effect: float | None = None
    background_effect: float | None = None
    excess: float | None = None
    map: Floats | None = None
    randomised_map: Floats | None = None
    rank_correlation: float | None = None
    peak_in_box: bool | None = None


@dataclass
class Measured:
    case: Case
    untested: str | None  # a key of FAULTS
    regions: Regions | None
    baselines: dict[str, Pixels]
    readings: dict[str, Measurement]

    @property
    def boxes(self) -> list[Box]:
        """The regions to hide, the defect first."""
        return [self.regions.defect, *self.regions.backgrounds] if self.regions and not self.untested else []

    @property
    def has_maps(self) -> bool:
        return all(each.map is not None and each.randomised_map is not None for each in self.readings.values())


def prepare(case: Case, protocol: Protocol) -> Measured:
    """A case's baselines and regions, from its pixels and its box alone."""
    fault, regions = case.candidate.fault, None
    if fault in (None, "too_large"):
        defect = place(cast(Sequence[float], case.candidate.sides), case.frame)
        paper = paper_colour(case.pixels, case.frame).mean()
        regions = choose_regions(case.pixels.mean(axis=2), paper, case.frame, defect, protocol.backgrounds)
        fault = None if regions.backgrounds else fault or "no_like_ink"
    radius = cast(float, protocol.blur_radius)
    baselines = {name: make_baseline(name, case.pixels, case.frame, radius) for name in protocol.baselines}
    return Measured(case, fault, regions, baselines, {name: Measurement() for name in baselines})


@dataclass(frozen=True)
class Prober:
    release: Release
    protocol: Protocol
    patches: list[Box]
    progress: Progress

    def test_regions(self, cases: Sequence[Measured]) -> None:
        results = occlude(self.release.model, self._jobs(cases, lambda case: case.boxes), self.progress)
        for case, logits in zip(cases, _in_pairs(results), strict=True):
            falls = [self._effects(case, case.case.logits, after) for after in logits]
            if case.regions is None or not np.isfinite(falls).all():
                case.untested = "nonfinite"
                continue
            (left, top, right, bottom), _, ink, background_ink = case.regions
            differences = (np.abs(baseline.astype(int) - case.case.pixels) for baseline in case.baselines.values())
            changes = [float(difference[top:bottom, left:right].mean()) for difference in differences]
            for name, fall, change, alters in zip(case.baselines, falls, changes, stats.altering(changes), strict=True):
                defect, background = float(fall[0]), float(fall[1:].mean())
                excess = stats.excess(defect, background, ink, background_ink)
                case.readings[name] = Measurement(change, alters, defect, background, excess)

    def map(self, cases: Sequence[Measured]) -> None:
        results = occlude(self.release.model, self._jobs(cases, lambda _: self.patches), self.progress)
        for case, logits in zip(cases, _in_pairs(results), strict=True):
            for reading, after in zip(case.readings.values(), logits, strict=True):
                reading.map = _finite(self._effects(case, case.case.logits, after))
                if reading.map is not None and case.regions and not case.untested:
                    peak = self.patches[reading.map.argmax()]
                    reading.peak_in_box = bool(reading.map.max() > 0) and _overlap(peak, case.regions.defect)

    def map_randomised(self, cases: Sequence[Measured]) -> None:
        """The cases share out several draws of the weights, so that one draw's luck does not settle the check."""
        draws = min(self.protocol.draws, len(cases))
        models = randomised(self.release.folder / MODEL_FILE, self.release.model, self.protocol.seed)
        for draw in range(draws):
            self._compare(next(models), cases[draw * len(cases) // draws : (draw + 1) * len(cases) // draws])

    def _compare(self, model: Model, cases: Sequence[Measured]) -> None:
        whole = list(occlude(model, (Probes(c.case.pixels, c.case.pixels, [NOTHING]) for c in cases), self.progress))
        results = occlude(model, self._jobs(cases, lambda _: self.patches), self.progress)
        for case, before, logits in zip(cases, whole, _in_pairs(results), strict=True):
            for reading, after in zip(case.readings.values(), logits, strict=True):
                reading.randomised_map = _finite(self._effects(case, before, after))
                if reading.map is not None and reading.randomised_map is not None:
                    reading.rank_correlation = stats.rank_correlation(reading.map, reading.randomised_map)

    def _jobs(self, cases: Sequence[Measured], boxes: Callable[[Measured], Sequence[Box]]) -> Iterator[Probes]:
        return (Probes(case.case.pixels, pixels, boxes(case)) for case in cases for pixels in case.baselines.values())

    def _effects(self, case: Measured, before: np.ndarray, after: np.ndarray) -> Floats:
        name = case.case.candidate.label if self.protocol.target == "label" else case.case.predicted_class
        return stats.effects(before, after, self.release.policy.classes.index(name), self.protocol.target == "margin")


def _in_pairs(results: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A case's results under its two baselines."""
    return zip(items := iter(results), items, strict=True)


def _finite(values: Floats) -> Floats | None:
    return values if np.isfinite(values).all() else None


def _overlap(first: Box, second: Box) -> bool:
    return all(first[side] < second[side + 2] and second[side] < first[side + 2] for side in (0, 1))
