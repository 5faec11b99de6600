"""Recent traffic as two releases would decide it. Nothing is stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.database import Database, literal, parquet
from reviewdesk.desk.traffic import Traffic
from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.datasets import DECISIONS
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest, read_manifest
from reviewdesk.scoring.release import Release
from reviewdesk.stats.arrays import Floats

SAMPLE = 2000  # images
NUMBERS_A_PART = 2_000_000
COUNTED = ("cases", "candidate", "baseline", "newly_accepted", "newly_referred", "class_changed")

PLACED = """
    create view placed as
    select
        slot, case_id, device, image, from_image, logits, predicted_class, decision,
        if({unscaled} and logits is not null, confidence, null) as top_probability,
        predicted_class as logged_class,
        confidence as logged_confidence,
        if(confidence is null, reason, null) as fallback,
        confidence is null and not (from_image and reason = 'nonfinite_logits') as hopeless,
        {candidate} as serves_candidate,
        {baseline} as serves_baseline
    from traffic join slots using (day, hour, device, urgent)
"""
# Half of the sample is shared equally, so that a small device has a figure too.
SAMPLED = """
    with pending as (from placed where from_image and not hopeless and not (serves_candidate and serves_baseline))
    from pending
    qualify count(*) over () <= {size} or row_number() over (partition by device order by hash(case_id))
        <= {size} / 2 * (count(*) over (partition by device) / count(*) over () + 1 / count(distinct device) over ())
"""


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


def place(
    db: Database, project: Project, candidate: Manifest, baseline: Manifest | None = None, unnamed: bool = True
) -> None:
    """Make the view `placed`: each recent case with its slot, and whether its stored scores serve each release.

    `unnamed` is whether a log that names no revision can be of a release's own.
    """
    makers = _makers(db, project)
    serves = {
        side: _served(db, project, release, makers, unnamed) if release else "true"
        for side, release in (("candidate", candidate), ("baseline", baseline))
    }
    unscaled = _made_by(name for name, maker in makers.items() if maker.temperature == 1)
    db.execute(PLACED.format(unscaled=f"(release is null or {unscaled})", **serves))


def stored_parts(db: Database, release: Manifest) -> Iterator[pa.Table]:
    """The `placed` cases that need no scoring: their stored scores serve, or no model could score them."""
    query = "select * exclude (case_id, image) from placed where hopeless or serves_candidate and serves_baseline"
    for batch in db.sql(query).to_arrow_reader(max(NUMBERS_A_PART // len(release.classes), 1)):
        yield pa.Table.from_batches([batch])


def sampled(db: Database, project: Project, size: int = SAMPLE) -> pa.Table:
    """Up to so many of the other `placed` cases, whose images are still there."""
    drawn = db.sql(SAMPLED.format(size=size)).to_arrow_table()
    kept = [bool(image) and project.image(image).is_file() for image in drawn["image"].to_pylist()]
    return drawn.filter(pa.array(kept, pa.bool_()))


def score_again(cases: pa.Table, project: Project, release: Release) -> pa.Table:
    with progress_bar("Scoring recent traffic", len(cases)) as bar:
        return release.predict([project.image(image) for image in cases["image"].to_pylist()], bar.update)


def _makers(db: Database, project: Project) -> dict[str, Manifest]:
    """The releases that decided this traffic. The scores of one whose folder is lost are taken for another model's."""
    makers = {}
    for (name,) in db.execute("select distinct release from received where release is not null").fetchall():
        try:
            makers[name] = read_manifest(project.releases / name)[1]
        except ReviewdeskError:
            continue
    return makers


def _served(db: Database, project: Project, release: Manifest, makers: dict[str, Manifest], unnamed: bool) -> str:
    """SQL for whether a case's stored scores are what `release` would work from."""

    def model(manifest: Manifest) -> tuple[Any, ...]:
        return manifest.files.get(MODEL_FILE), manifest.preprocessing, manifest.classes

    same_model = _made_by(name for name, maker in makers.items() if model(maker) == model(release))
    in_logs = "logits is null" if release.selection_score else "not selection_score"
    classes = release.classes
    other_classes = _made_by(name for name, maker in makers.items() if maker.classes != classes)
    in_logs += (
        f" and if(logits is null, {not release.needs_logits}, len(logits) = {len(classes)} and not {other_classes})"
    )
    if release.model_revision is not None:
        batches = [batch for (batch,) in db.execute("select distinct batch from received").fetchall()]
        rows = parquet(Lake(project.lake).files(DECISIONS.name, batches))
        other = f"model_revision {'!=' if unnamed else 'is distinct from'} {literal(release.model_revision)}"
        in_logs += f" and case_id not in (select case_id from {rows} where {other})"
    return f"if(from_image, {same_model}, {in_logs})"


def _made_by(releases: Iterable[str]) -> str:
    return f"coalesce(list_contains([{', '.join(map(literal, releases))}], release), false)"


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
