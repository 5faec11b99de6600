"""A release's scores for recent traffic: the stored ones where they serve, and a sample scored again where not."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from reviewdesk.database import Database, literal, parquet
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.datasets import DECISIONS
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest, read_manifest
from reviewdesk.scoring.release import Release

SAMPLE = 2000  # images
NUMBERS_A_PART = 2_000_000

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
