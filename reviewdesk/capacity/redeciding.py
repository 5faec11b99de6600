"""Recent traffic as a candidate would decide it, beside a baseline. Nothing is stored.

Stored scores are reused where they are the release's own. A sample of the other images is scored again, and the
remaining cases are extrapolated from their device's.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reviewdesk.capacity.decider import Decider, decider_of
from reviewdesk.capacity.recent_traffic import Traffic, recent_traffic
from reviewdesk.capacity.rescoring import add_stored_scores, rescoring_sample, stored_parts
from reviewdesk.database import scratch
from reviewdesk.errors import Refused
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.scoring.policy import as_matrix
from reviewdesk.scoring.release import Release
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.wording import listed

SAMPLE = 2000  # images

FLAGS = ("sampled", "accepted", "was_accepted", "class_changed")
# A case that was decided again. `rank` is the candidate's `Policy.rank`, and NaN where it could not score the case.
CASE = np.dtype([("slot", np.int32), ("rank", float), *((flag, bool) for flag in FLAGS)])


@dataclass(frozen=True, eq=False)
class Redecided:
    traffic: Traffic
    unscorable: Floats | float = 0.0  # by slot: cases that no model could score
    cases: NDArray[np.void] = field(default_factory=lambda: np.empty(0, CASE))

    def estimate(self, flags: Mask, default_rates: Mapping[str, float] | None = None) -> Floats:
        """By slot, the number of all cases that have a property, given its `flags` on `cases`.

        The rate among undecided cases is that of their device's sample, else of its stored scores, else its default,
        else that of all devices.
        """
        traffic, (stored, sampled) = self.traffic, self._count(flags)
        has_sample = traffic.by_device(self._decided[1]) > 0
        hits, total = (
            np.where(has_sample, traffic.by_device(counts[1]), traffic.by_device(counts[0]))
            for counts in ((stored, sampled), self._decided)
        )
        overall = hits.sum() / max(total.sum(), 1)
        defaults = [default_rates[name] for name in traffic.devices] if default_rates else overall
        rates = np.where(total > 0, hits / np.maximum(total, 1), defaults)
        return stored + sampled + self.undecided * rates[traffic.device]

    def accepting(self, flags: Mask, default_rates: Mapping[str, float] | None = None) -> Traffic:
        """The traffic, if the flagged `cases` were accepted, and the undecided ones at the same rates."""
        return replace(self.traffic, accepted=self.estimate(flags, default_rates))

    @cached_property
    def undecided(self) -> Floats:
        return self.traffic.cases - self.unscorable - self._decided.sum(axis=0)

    @property
    def basis(self) -> dict[str, int]:
        """How many cases were decided from stored scores, scored again, and estimated from those."""
        stored, sampled = self._decided
        counts = {"stored": stored + self.unscorable, "scored_again": sampled, "estimated": self.undecided}
        return {name: round(count.sum()) for name, count in counts.items()}

    @cached_property
    def _decided(self) -> Floats:
        return self._count(np.ones(len(self.cases), bool))

    def _count(self, flags: Mask) -> Floats:
        """The flagged cases by slot, in two rows: those with stored scores, and those of the sample."""
        slots = len(self.traffic.cases)
        counts = np.bincount(self.cases["slot"] + slots * self.cases["sampled"], flags, 2 * slots)
        return counts.reshape(2, slots).astype(float)


def describe_basis(basis: Mapping[str, int]) -> str:
    """`900 from stored scores and 100 scored again`. A build's basis also has `labelled`."""
    sources = {
        "stored": "from stored scores",
        "scored_again": "scored again",
        "estimated": "estimated from those",
        "labelled": "at the labelled cases' coverage, as their devices have no such scores",
    }
    return listed(f"{count:,} {sources[source]}" for source, count in basis.items() if count)


def redecide_release(project: Project, candidate: Release, baseline: Release | None, sample: int = SAMPLE) -> Redecided:
    """`redecide` for packaged releases, which have no labelled cases to fall back on."""
    decided = redecide(
        project, decider_of(project, candidate), decider_of(project, baseline) if baseline else None, sample
    )
    if decided.undecided.any() and not len(decided.cases):
        raise Refused(
            f"None of the recent cases can be decided again by release {candidate.id}: their scores are another "
            "model's or on another scale, and their images cannot be scored again. That needs the image files, "
            "and a model in each release. `release replay` also takes its scores, with --scores FILE."
        )
    return decided


def redecide(
    project: Project,
    candidate: Decider,
    baseline: Decider | None = None,
    sample: int = SAMPLE,
    unpooled: Collection[str] = (),
) -> Redecided:
    """Decide the recent traffic by both policies. With no `baseline`, the stored decisions are used for it."""

    def compare(cases: pa.Table, sampled: bool) -> Iterator[NDArray[np.void]]:
        # `_decide` takes cases whose scores all have one form and one source.
        sources = [cases["logits"].is_valid(), cases["candidate_can_reuse"], cases["baseline_can_reuse"]]
        group = sum(2**bit * flags.to_numpy() for bit, flags in enumerate(sources))
        for part in (cases.filter(group == value) for value in np.unique(group)):
            new = _decide(project, part, candidate, part["candidate_can_reuse"][0].as_py())
            old = _decide(project, part, baseline, part["baseline_can_reuse"][0].as_py()) if baseline else part
            changed = pc.not_equal(new["predicted_class"], old["predicted_class"]).fill_null(False)
            flags = [
                np.full(len(part), sampled),
                *(pc.equal(side["decision"], "accept") for side in (new, old)),
                changed,
            ]
            yield np.rec.fromarrays([part["slot"], candidate.manifest.policy.rank(new), *flags], CASE)

    with scratch(project.work) as db:
        traffic = recent_traffic(db, project, unpooled)
        cases = "traffic join slots using (day, hour, device_group, urgent)"
        add_stored_scores(
            db, project, f"(select traffic.*, slot from {cases})", {"candidate": candidate, "baseline": baseline}
        )
        parts, unscorable = [np.empty(0, CASE)], np.zeros(len(traffic.cases))
        for part in stored_parts(db, len(candidate.manifest.classes)):
            np.add.at(unscorable, part["slot"].filter(part["unscorable"]).to_numpy(), 1)
            parts += compare(part.filter(~pc.field("unscorable")), sampled=False)
        if candidate.model and (baseline is None or baseline.model):
            parts += compare(rescoring_sample(db, project, sample), sampled=True)
    return Redecided(traffic, unscorable, np.concatenate(parts))


def _decide(project: Project, cases: pa.Table, decider: Decider, reuse: bool) -> pa.Table:
    policy = decider.manifest.policy
    if reuse or decider.model is None:
        return policy.decide(policy.predict_stored(cases), cases["device"])
    with progress_bar("Scoring recent traffic", len(cases)) as bar:
        scores = decider.model.predict([project.image(image) for image in cases["image"].to_pylist()], bar.update)
    predictions = policy.predict(as_matrix(scores["logits"], len(policy.classes)), scores["fallback"].combine_chunks())
    return policy.decide(predictions, cases["device"])
