"""Which recent cases have stored scores that a release can reuse, and a sample of the images that do not."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as pa

from reviewdesk import sql
from reviewdesk.database import Database, literal, parquet
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import files_of_rows
from reviewdesk.lake.datasets import DECISIONS
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest, read_manifest

LOGITS_PER_PART = 2_000_000  # bounds memory, whatever the number of classes


def add_stored_scores(
    db: Database, project: Project, candidate: Manifest, baseline: Manifest | None, reuse_unnamed: bool
) -> None:
    """Create the view `stored_scores` over `traffic`. `reuse_unnamed` admits logs that name no model revision."""
    deciders = {}
    for (name,) in db.execute("select distinct release from received where release is not null").fetchall():
        with suppress(ReviewdeskError):  # the scores of a release whose folder is lost count as another model's
            deciders[name] = read_manifest(project.releases / name)[1]

    def can_reuse(release: Manifest) -> str:
        same_model = _decided_by(name for name, other in deciders.items() if _model(other) == _model(release))
        other_classes = _decided_by(name for name, other in deciders.items() if other.classes != release.classes)
        same_classes = f"len(logits) = {len(release.classes)} and not {other_classes}"
        logged = "logits is null" if release.selection_score else "not selection_score"
        logged += f" and if(logits is null, {not release.needs_logits}, {same_classes})"
        if release.model_revision is not None:
            ids, lake = (
                {batch for (batch,) in db.execute("select distinct batch from received").fetchall()},
                Lake(project.lake),
            )
            rows = parquet(lake.files(DECISIONS.name, files_of_rows(lake, ids)))
            differs = (
                f"model_revision {'!=' if reuse_unnamed else 'is distinct from'} {literal(release.model_revision)}"
            )
            logged += f" and case_id not in (select case_id from {rows} where {differs})"
        return f"if(from_image, {same_model}, {logged})"

    db.execute("set variable unscaled = ?", [[name for name, other in deciders.items() if other.temperature == 1]])
    new, old = can_reuse(candidate), can_reuse(baseline) if baseline else "true"
    db.execute(f"""
        create view reusable as select *, {new} as candidate_can_reuse, {old} as baseline_can_reuse from traffic;
        create view stored_scores as {sql.text("queries/capacity/stored_scores")}
    """)


def stored_parts(db: Database, classes: int) -> Iterator[pa.Table]:
    """The `stored_scores` that need no model: both releases can reuse them, or the case is unscorable."""
    rows = db.sql("from stored_scores where unscorable or candidate_can_reuse and baseline_can_reuse")
    for batch in rows.select("* exclude (case_id, image)").to_arrow_reader(max(LOGITS_PER_PART // classes, 1)):
        yield pa.Table.from_batches([batch])


def rescoring_sample(db: Database, project: Project, size: int) -> pa.Table:
    """A stratified sample of the other `stored_scores`, less the cases whose images are gone."""
    drawn = db.sql(sql.text("queries/capacity/rescoring_sample"), params={"size": size}).to_arrow_table()
    kept = [bool(image) and project.image(image).is_file() for image in drawn["image"].to_pylist()]
    return drawn.filter(pa.array(kept, pa.bool_()))


def _model(manifest: Manifest) -> tuple[object, ...]:
    return manifest.files.get(MODEL_FILE), manifest.preprocessing, manifest.classes


def _decided_by(releases: Iterable[str]) -> str:
    return f"coalesce(list_contains([{', '.join(map(literal, releases))}], release), false)"
