"""The production sample: reviewed referrals and answered audits, each weighted by 1 / its chance of being labelled."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reviewdesk import sql
from reviewdesk.capacity.decider import Decider
from reviewdesk.capacity.recent_traffic import image_batches
from reviewdesk.capacity.rescoring import add_stored_scores
from reviewdesk.database import Database, literal, parquet, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.project import Project
from reviewdesk.stats.sampled_cases import DeskRates
from reviewdesk.warehouse.versions import Version

# A larger sample is thinned, the lightest cases first. They are referrals, which add little to the variance.
MAX_CASES, MAX_LOGITS = 300_000, 20_000_000
UNUSED = "batch, release, decided_at, confidence, selection_score, reason, unscorable, predicted_class"


@dataclass(frozen=True, eq=False)
class ProductionSample:
    cases: pa.Table  # the rows of `queries/production/sample`, with the columns that `add_stored_scores` adds
    rates: DeskRates


def draw_sample(project: Project, days: list[date], deciders: Mapping[str, Decider | None]) -> ProductionSample:
    """The sample of one or more days. Each decider gets a flag for the scores it can reuse."""
    version = Version.published(project.root)
    if version is None or (manifest := version.manifest()) is None:
        raise ReviewdeskError("Some of the warehouse's files are missing. Run `reviewdesk run` first.")
    files = [project.root / name for day in days for name in manifest.case_files[str(day)]]
    if "holds" not in pq.read_schema(files[0]).names:
        raise ReviewdeskError("The warehouse is an earlier version's. Run `reviewdesk run` first.")
    with scratch(project.work) as db:
        db.execute(f"attach {literal(version.twin)} as twin (read_only)")
        db.execute("set parquet_metadata_cache = true")  # each file is read three times
        db.execute(f"create view rebuilt_cases as from {parquet(files)}")
        db.execute("set variable days = ?", [days])
        db.execute("set variable image_batches = ?::varchar[]", [image_batches(project)])
        _add_strata(db)
        limit = min(MAX_CASES, MAX_LOGITS // len(project.settings.classes))
        db.execute("set variable min_weight = ?", [_min_weight(db, limit)])
        db.execute(f"create table received as {sql.text('queries/production/sample')}")
        add_stored_scores(db, project, "received", deciders)
        query = f"select * exclude ({UNUSED}), predicted_class as decided_class from stored_scores"
        return ProductionSample(db.sql(query).to_arrow_table(), _desk_rates(db, project))


def _add_strata(db: Database) -> None:
    """The accepted cases' chances come from the same steps as the warehouse's own weights."""
    db.execute(f"""
        {sql.text("macros/labels")}
        create table daily_devices as select day, device, accepted from twin.daily_devices;
        create table label_history as {sql.text("queries/production/label_history")};
        create table label_snapshots as {sql.text("steps/label_snapshots")};
        create table day_samples as {sql.text("steps/day_samples")};
        create table own_audits as {sql.text("steps/own_audits")};
        set variable whole_days = (select coalesce(list(day), []) from day_samples where whole);
        set variable without_audits =
            not exists (from day_samples where whole or response_rate > 0) and not exists (from own_audits);
        create table candidates as {sql.text("queries/production/candidates")};
        set variable deciles = (
            select quantile_disc(confidence, {[tenth / 10 for tenth in range(1, 10)]})
            from candidates where not is_accepted
        );
        create view weighted as {sql.text("queries/production/weighted")};
        create table strata as {sql.text("queries/production/strata")}
    """)


def _min_weight(db: Database, limit: int) -> float:
    """The lowest weight at which about `limit` rows are kept, or 0 if there are no more than that."""
    strata = db.sql(
        "select cases::double as cases, if(labelled > 0, labelled, cases)::double as rows from strata"
    ).fetchnumpy()
    cases, rows = (np.asarray(strata[name], float) for name in ("cases", "rows"))
    if rows.sum() <= limit:
        return 0.0
    weights = np.geomspace(1, max(cases.sum() / limit, 1), 100)
    return float(next((each for each in weights if np.minimum(rows, cases / each).sum() <= limit), weights[-1]))


def _desk_rates(db: Database, project: Project) -> DeskRates:
    rates = db.execute("""
        select dispute_upheld_rate, error_upheld_rate, false_error_rate,
            (select coalesce(sum(disagreed) / nullif(sum(reviewed_twice), 0), 0) from strata)
        from twin.review_reliability
    """).fetchall()[0]
    return DeskRates(project.settings.audit.miss_rate, *map(float, rates))
