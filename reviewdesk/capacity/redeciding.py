"""Recent traffic as two releases would decide it. Nothing is stored."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.rescoring import SAMPLE, place, sampled, score_again, stored_parts
from reviewdesk.database import Database
from reviewdesk.errors import Refused
from reviewdesk.project import Project
from reviewdesk.scoring.release import Release
from reviewdesk.stats.arrays import Floats

COUNTED = ("cases", "candidate", "baseline", "newly_accepted", "newly_referred", "class_changed")


@dataclass(frozen=True, eq=False)
class Redecided:
    traffic: Traffic
    counts: dict[str, Floats]  # each of `COUNTED`, by slot. `candidate` and `baseline` count accepted cases
    basis: dict[str, int]  # the cases decided from `stored` scores, `scored_again`, and `estimated` from those

    def under(self, side: str) -> Traffic:
        return replace(self.traffic, accepted=self.counts[side])


def redecide(
    db: Database, project: Project, traffic: Traffic, candidate: Release, baseline: Release | None, sample: int = SAMPLE
) -> Redecided:
    """Decide the `recent_traffic` in `db` by both releases. With no `baseline`, the stored decisions stand for it.

    Stored scores serve a release whose model made them. Of the other cases, up to `sample` images are scored again,
    and the rest are taken to be like their device's.
    """
    sides = {"candidate": candidate, "baseline": baseline}
    place(db, project, candidate.manifest, baseline.manifest if baseline else None)
    stored, again, hopeless = np.zeros((3, len(traffic.cases), len(COUNTED)))
    for part in stored_parts(db, candidate.manifest):
        np.add.at(hopeless[:, 0], part["slot"].filter(part["hopeless"]).to_numpy(), 1)
        _count(stored, part.filter(~pc.field("hopeless")), project, sides)
    if all(release is None or release.has_model for release in sides.values()):
        _count(again, sampled(db, project, sample), project, sides)

    known = stored + again + hopeless
    rest = traffic.cases - known[:, 0]
    if rest.any():
        if not (stored + again).any():
            raise Refused(
                f"None of the recent cases can be decided again by release {candidate.id}: their scores are another "
                "model's or on another scale, and their images cannot be scored again. That needs the image files, "
                "and a model in each release."
            )
        known += rest[:, None] * _rates(traffic, again, stored)[traffic.device]
    basis = {"stored": (stored + hopeless)[:, 0].sum(), "scored_again": again[:, 0].sum(), "estimated": rest.sum()}
    return Redecided(traffic, dict(zip(COUNTED, known.T, strict=True)), {name: int(n) for name, n in basis.items()})


def _count(counts: Floats, cases: pa.Table, project: Project, sides: dict[str, Release | None]) -> None:
    """Add these cases to their slots' counts, taking together those that have their scores in one form."""
    form = sum(
        2**bit * flags.to_numpy()
        for bit, flags in enumerate([cases["logits"].is_valid(), *(cases[f"serves_{side}"] for side in sides)])
    )
    for part in (cases.filter(form == kind) for kind in np.unique(form)):
        new, old = (_decide(part, project, release, side) for side, release in sides.items())
        now, before = (pc.equal(decided["decision"], "accept").to_numpy() for decided in (new, old))
        changed = pc.not_equal(new["predicted_class"], old["predicted_class"]).fill_null(False).to_numpy()
        for column, values in enumerate([np.ones(len(part)), now, before, now & ~before, before & ~now, changed]):
            counts[:, column] += np.bincount(part["slot"].to_numpy(), values, len(counts))


def _decide(cases: pa.Table, project: Project, release: Release | None, side: str) -> pa.Table:
    if release is None:
        return cases
    if cases[f"serves_{side}"][0].as_py():
        return release.policy.decide(release.policy.predict_stored(cases), cases["device"])
    return release.policy.decide(score_again(cases, project, release), cases["device"])


def _rates(traffic: Traffic, again: Floats, stored: Floats) -> Floats:
    """Each device's counts for one case: from its sample, else from its stored scores, else from all the devices'."""
    totals = np.zeros((len(traffic.devices), len(COUNTED)))
    for source in (again, stored):
        by_device = np.stack([traffic.by_device(column) for column in source.T], axis=1)
        totals = np.where(totals[:, :1] > 0, totals, by_device)
    totals = np.where(totals[:, :1] > 0, totals, totals.sum(axis=0))
    return totals / totals[:, :1]
