"""Which cases have stored scores that a release can reuse, and a sample of the images that do not."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import pyarrow as pa

from reviewdesk import sql
from reviewdesk.capacity.decider import Decider, Periods
from reviewdesk.database import Database, literal, parquet, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import files_of_rows
from reviewdesk.lake.datasets import DECISIONS
from reviewdesk.project import Project
from reviewdesk.scoring.manifest import MODEL_FILE, Manifest, read_manifest
from reviewdesk.scoring.policy import STORED_SCORES
from reviewdesk.scoring.preprocessing import Preprocessing
from reviewdesk.warehouse.access import connect

LOGITS_PER_PART = 2_000_000  # bounds memory, whatever the number of classes
COLUMNS = "slot, device, predicted_class, decision, unscorable, candidate_can_reuse, baseline_can_reuse, "
COLUMNS += ", ".join(STORED_SCORES.names)


def logged_revisions(project: Project, decider: Decider, since: date) -> pa.Table:
    """Each `model_revision` that the logs name from this day on, while the decider's model was in use."""
    with connect(project.root) as db:
        batches = db.execute("select distinct batch from cases where day >= ?", [since]).fetchall()
    start = datetime.combine(since, time(), ZoneInfo(project.settings.timezone))
    with scratch(project.work) as db:
        return db.sql(f"""
            select distinct model_revision from {_lake_rows(project, batches)}
            where model_revision is not null and received_at >= {literal(start)} and {_during(decider.in_production)}
        """).to_arrow_table()


def add_stored_scores(db: Database, project: Project, cases: str, deciders: Mapping[str, Decider | None]) -> None:
    """Create the view `stored_scores` over `cases`, with the flag `<name>_can_reuse` for each decider.

    The view `received` must hold those cases too.
    """
    releases = {}
    for (name,) in db.execute("select distinct release from received where release is not null").fetchall():
        with suppress(ReviewdeskError):  # the scores of a release whose folder is lost count as another model's
            releases[name] = read_manifest(project.releases / name)[1]

    def can_reuse(decider: Decider) -> str:
        own = decider.manifest
        same_model = _decided_by(name for name, other in releases.items() if _model(other) == _model(own))
        other_classes = _decided_by(name for name, other in releases.items() if other.classes != own.classes)
        same_classes = f"len(logits) = {len(own.classes)} and not {other_classes}"
        form = "logits is null" if own.selection_score else "not selection_score"
        form += f" and if(logits is null, {not own.needs_logits}, {same_classes})"
        return f"if(from_image, {same_model}, {form} and {_is_own_log(db, project, decider, releases)})"

    flags = [f"{can_reuse(decider) if decider else 'true'} as {name}_can_reuse" for name, decider in deciders.items()]
    db.execute("set variable classes = ?", [project.settings.classes])
    db.execute("set variable unscaled = ?", [[name for name, other in releases.items() if other.temperature == 1]])
    db.execute(f"""
        create view reusable as select *, {", ".join(flags)} from {cases};
        create view stored_scores as {sql.text("queries/capacity/stored_scores")}
    """)


def stored_parts(db: Database, classes: int) -> Iterator[pa.Table]:
    """The `stored_scores` that need no model: both releases can reuse them, or the case is unscorable."""
    rows = db.sql(f"select {COLUMNS} from stored_scores where unscorable or candidate_can_reuse and baseline_can_reuse")
    for batch in rows.to_arrow_reader(max(LOGITS_PER_PART // classes, 1)):
        yield pa.Table.from_batches([batch])


def rescoring_sample(db: Database, project: Project, size: int) -> pa.Table:
    """A stratified sample of the other `stored_scores`, less the cases whose images are gone."""
    query = f"select {COLUMNS}, image from ({sql.text('queries/capacity/rescoring_sample')})"
    drawn = db.sql(query, params={"size": size}).to_arrow_table()
    return drawn.filter(has_image(project, drawn))


def has_image(project: Project, cases: pa.Table) -> pa.Array:
    return pa.array(
        [bool(image) and project.image(image).is_file() for image in cases["image"].to_pylist()], pa.bool_()
    )


def _is_own_log(db: Database, project: Project, decider: Decider, releases: Mapping[str, Manifest]) -> str:
    """SQL for whether a log's row is from the decider's model revision."""
    in_use, revision = _during(decider.in_production), decider.manifest.model_revision
    if revision is None:
        return in_use
    # A release refuses the logs of other revisions, so only the rows that it did not decide are looked up in the lake.
    same = _decided_by(name for name, other in releases.items() if other.model_revision == revision)
    same = f"({same} and reason != 'logged')"
    if not (batches := db.execute(f"select distinct batch from received where not {same}").fetchall()):
        return "true"
    named = f"select case_id from {_lake_rows(project, batches)} where model_revision"
    revision = literal(revision)
    return f"({same} or if({in_use}, case_id not in ({named} != {revision}), case_id in ({named} = {revision})))"


def _lake_rows(project: Project, batches: list[tuple[str]]) -> str:
    lake = Lake(project.lake)
    return parquet(lake.files(DECISIONS.name, files_of_rows(lake, {batch for (batch,) in batches})))


def _during(periods: Periods) -> str:
    spans = [f"decided_at >= {literal(start)} and decided_at < {literal(end)}" for start, end in periods]
    return f"({' or '.join(spans) or 'false'})"


def _model(manifest: Manifest) -> tuple[object, ...]:
    return manifest.files.get(MODEL_FILE), Preprocessing(**manifest.preprocessing), manifest.classes


def _decided_by(releases: Iterable[str]) -> str:
    return f"coalesce(list_contains([{', '.join(map(literal, releases))}], release), false)"
