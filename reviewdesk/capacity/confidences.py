"""Recent traffic's own confidences under a candidate, and so what any cutoff would accept of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.rescoring import place, sampled, score_again, stored_parts
from reviewdesk.database import Database
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.policy import as_matrix, top_class
from reviewdesk.scoring.release import Release
from reviewdesk.stats.arrays import Floats

FEWEST = 30  # a trial run of a few cases says less of coverage than the labelled ones do


@dataclass(frozen=True, eq=False)
class Confidences:
    """Of some of the traffic's cases. A device's other cases are like its sample, or else like its stored scores."""

    traffic: Traffic
    slot: NDArray[np.intp]
    confidence: Floats  # NaN where the candidate could not score the case
    again: NDArray[np.bool_]  # scored again, as opposed to stored
    hopeless: Floats  # by slot: the cases that no model could score

    @classmethod
    def unknown(cls, traffic: Traffic) -> "Confidences":
        return cls(traffic, np.empty(0, np.intp), np.empty(0), np.empty(0, bool), np.zeros(len(traffic.cases)))

    def at(self, cutoff: float, labelled: Mapping[str, float]) -> Traffic:
        """The traffic at this cutoff. A device with no confidence of its own has its `labelled` coverage."""
        traffic, passes = self.traffic, self.confidence >= cutoff
        coverage = np.array([labelled[name] for name in traffic.devices], float)
        stored, again = self._count(passes)
        for accepted, cases in zip((stored, again), self._known, strict=True):
            total = traffic.by_device(cases)
            np.divide(traffic.by_device(accepted), total, out=coverage, where=total > 0)
        return replace(traffic, accepted=stored + again + self._rest * coverage[traffic.device])

    def describe(self) -> dict[str, Any]:
        """Whose coverage it gives, and how many cases have theirs in each way."""
        stored, again = self._known
        own = (self.traffic.by_device(stored + again) > 0)[self.traffic.device]
        basis = {
            "stored": stored + self.hopeless,
            "scored_again": again,
            "estimated": self._rest[own],
            "labelled": self._rest[~own],
        }
        source = "labels" if not own.any() else "both" if basis["labelled"].any() else "traffic"
        seen = self.traffic.first_day is not None
        return {"coverage_from": source, "basis": {name: int(n.sum()) for name, n in basis.items()} if seen else None}

    @cached_property
    def _known(self) -> NDArray[np.int64]:
        return self._count(slice(None))

    @cached_property
    def _rest(self) -> Floats:
        return self.traffic.cases - self.hopeless - self._known.sum(axis=0)

    def _count(self, chosen: slice | NDArray[np.bool_]) -> NDArray[np.int64]:
        """By slot: the stored cases among these, and those scored again."""
        slots = len(self.traffic.cases)
        return np.bincount(self.slot[chosen] + slots * self.again[chosen], minlength=2 * slots).reshape(2, slots)


def read_confidences(
    db: Database, project: Project, traffic: Traffic, candidate: Manifest, model: Release | None, unnamed: bool
) -> Confidences:
    """Of the `recent_traffic` in `db`. `model` has the candidate's model, and scores a sample of what others scored."""
    place(db, project, candidate, unnamed=unnamed)
    slots, confidences, hopeless = [np.empty(0, np.intp)], [np.empty(0)], np.zeros(len(traffic.cases))
    for part in stored_parts(db, candidate):
        np.add.at(hopeless, part["slot"].filter(part["hopeless"]).to_numpy(), 1)
        for form in (pc.field("logits").is_valid(), pc.field("logits").is_null()):
            cases = part.filter(form & ~pc.field("hopeless"))
            slots.append(cases["slot"].to_numpy())
            confidences.append(candidate.policy.predict_stored(cases)["confidence"].to_numpy())
    stored = sum(map(len, slots))
    if model:
        cases = sampled(db, project)
        slots.append(cases["slot"].to_numpy())
        logits = as_matrix(score_again(cases, project, model)["logits"], len(candidate.classes))
        confidences.append(top_class(logits, candidate.temperature)[1])
    slot = np.concatenate(slots)
    if len(slot) < FEWEST:
        return replace(Confidences.unknown(traffic), hopeless=hopeless)
    return Confidences(traffic, slot, np.concatenate(confidences), np.arange(len(slot)) >= stored, hopeless)
