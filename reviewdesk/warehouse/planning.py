"""Decide what a build must recompute, by comparing the lake and the code with the published version's manifest."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from pathlib import Path

from reviewdesk import contracts, scoring, sql
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches, read_retracted, still_waiting
from reviewdesk.lake.datasets import BY_KIND
from reviewdesk.lake.erasures import ERASURES, committed_erasures, local_plan
from reviewdesk.lake.holds import Hold, read_holds
from reviewdesk.lake.runs import Run, read_runs
from reviewdesk.project import Project
from reviewdesk.warehouse.versions import BuildRecord, Version

PACKAGE = Path(__file__).parents[1]
# The modules here that shape no stored row.
NOT_BUILDING = ("access", "checking", "exporting", "published_copy", "refresh")


@dataclass(frozen=True)
class Plan:
    runs: list[Run]  # ending with the run that the tables are built for
    batches: list[Batch]
    retracted: set[str]
    changed: list[Batch]  # whose rows must be deduplicated again; their cases are the touched cases
    needed: list[Batch]  # the batches that store any row of a touched case, retracted or not
    base: Version | None  # whose untouched rows are kept; None for a full rebuild
    manifest: BuildRecord  # of the new version, but still with the base's case files
    only: list[str] = field(default_factory=list)  # the tables to build, if the others are copied from the base
    erased: Path | None = None  # the plan of an erasure since the base, whose cases are touched too


def plan_build(project: Project, run: Run, rebuild: bool) -> Plan | None:
    """None if the published warehouse is up to date."""
    lake = Lake(project.lake)
    runs, batches = read_runs(lake, run), read_batches(lake)
    manifest = _manifest(project, batches, _inputs_hash(project, run), run.run)
    base = None if rebuild else Version.published(project.root)
    before = base.manifest() if base else None
    # A run that failed or died after publishing leaves its figures for this one to record.
    recorded = before and before.run < run.run and runs[-2].status != "failed"
    if before and recorded and replace(before, case_files={}, run=run.run) == manifest:
        return None
    return _plan(project, runs, batches, manifest, base, before)


def plan_after_erasure(project: Project) -> Plan | None:
    """Build from all that the lake has, with no new run. None if no run has been, or the erased cases are gone."""
    base, lake = Version.published(project.root), Lake(project.lake)
    before = base.manifest() if base else None
    if before and before.erasures == committed_erasures(lake):
        return None
    if not (runs := read_runs(lake)) or not (base or (project.publish and project.erasing.exists())):
        return None
    batches = read_batches(lake)
    return _plan(project, runs, batches, _manifest(project, batches, "", runs[-1].run), base, before)


def plan_refresh(project: Project, tables: list[str]) -> Plan | None:
    """Build these tables again, with no new run, batch or retraction. None if only a run can update the warehouse."""
    base, lake = Version.published(project.root), Lake(project.lake)
    if base is None or (before := base.manifest()) is None:
        return None
    runs, batches = read_runs(lake)[: before.run], [b for b in read_batches(lake) if b.name in before.batches]
    if (len(runs), len(batches), committed_erasures(lake)) != (before.run, len(before.batches), before.erasures):
        return None
    manifest = replace(before, logic=_history_hash(project), inputs="", case_files={}, holds=_holds(project))
    plan = _plan(project, runs, batches, manifest, base, before)
    return replace(plan, only=tables) if plan.base and not plan.changed else plan


def is_built_by_this_code(project: Project, version: Version) -> bool:
    """Whether the version is whole, and has the tables and columns that this program and these settings give."""
    return (manifest := version.manifest()) is not None and manifest.logic == _history_hash(project)


def _manifest(project: Project, batches: list[Batch], inputs: str, run: int) -> BuildRecord:
    retracted = read_retracted(lake := Lake(project.lake), batches)
    states = {b.name: ["retracted" if b.batch in retracted else "stored", b.stored_at] for b in batches}
    return BuildRecord(_history_hash(project), inputs, states, {}, run, committed_erasures(lake), _holds(project))


def _plan(
    project: Project,
    runs: list[Run],
    batches: list[Batch],
    manifest: BuildRecord,
    base: Version | None,
    before: BuildRecord | None,
) -> Plan:
    states, earlier, holds = manifest.batches, {}, []
    # Only the folder that applied an erasure knows which ids it replaced.
    erased = local_plan(project, manifest.erasures) if before and before.erasures != manifest.erasures else None
    follows = not erased or (erased.exists() and before and before.erasures + 1 == manifest.erasures)
    if before and follows and before.logic == manifest.logic and _only_grew(before, manifest):
        holds = [hold for hold in read_holds(project) if [hold.placed_at, hold.lifted_at] not in before.holds]
        earlier, manifest = before.batches, replace(manifest, case_files=before.case_files)
    else:
        base = erased = None
    retracted = {batch.batch for batch in batches if states[batch.name][0] == "retracted"}
    news = [batch for batch in batches if earlier.get(batch.name) != states[batch.name]]
    news += [batch for hold in holds for batch in batches if batch.batch not in retracted and _may_recall(hold, batch)]
    changed = _with_dependents(news, batches, retracted) if base else batches
    touched = _with_retracted_origins(changed, batches, retracted)
    linked = touched.union(*(batches[sequence - 1].related for sequence in touched))
    if erased:
        linked.update(Lake(project.lake).records(ERASURES)[-1]["batches"])
    needed = [batch for batch in batches if batch.sequence in linked or not touched.isdisjoint(batch.related)]
    return Plan(runs, batches, retracted, changed, needed, base, manifest, erased=erased)


def _with_dependents(news: list[Batch], batches: list[Batch], retracted: set[str]) -> list[Batch]:
    """All parts of the new and newly retracted batches, and of those whose counts these can change."""
    ids = {batch.batch for batch in news}
    if any(batch.part or batch.batch in retracted for batch in news):  # another copy of a waiting row may now be first
        ids.update(batch.batch for batch in still_waiting(batches, retracted))
    # A withdrawn row lets later rows of its key stand, and those that other batches took over from retracted ones.
    withdrawn = _with_retracted_origins([batch for batch in news if batch.batch in retracted], batches, retracted)
    affected = set(withdrawn)
    for later in batches if withdrawn else ():
        for earlier in (batches[sequence - 1] for sequence in later.related):
            if BY_KIND[earlier.kind] is BY_KIND[later.kind]:
                if earlier.sequence in withdrawn:
                    affected.add(later.sequence)
                if later.sequence in withdrawn and earlier.batch in retracted:
                    affected.add(earlier.sequence)
    dependents = (batch for batch in batches if batch.sequence in affected or not affected.isdisjoint(batch.origins))
    ids.update(batch.batch for batch in dependents if batch.batch not in retracted)
    return [batch for batch in batches if batch.batch in ids]


def _with_retracted_origins(chosen: list[Batch], batches: list[Batch], retracted: set[str]) -> set[int]:
    """The sequences of the chosen batches, and of the retracted ones whose rows they may have taken over."""
    origins = set().union(*(batch.origins for batch in chosen))
    return {batch.sequence for batch in chosen} | {
        origin for origin in origins if batches[origin - 1].batch in retracted
    }


def _holds(project: Project) -> list[list[str | None]]:
    return [[hold.placed_at, hold.lifted_at] for hold in read_holds(project)]


def _may_recall(hold: Hold, batch: Batch) -> bool:
    """Whether placing or lifting the hold can change which of a batch's cases are recalled."""
    if not batch.has_cases:
        return False
    # A case is stored after it is received, and a local date is at most a day ahead of UTC's.
    latest_day = datetime.fromisoformat(batch.stored_at).date() + timedelta(days=1)
    return batch.sequence > hold.placed_after or str(latest_day) >= (hold.recall_since or str(date.max))


def _only_grew(before: BuildRecord, now: BuildRecord) -> bool:
    """False if the lake was replaced, or restored from an older backup."""
    no_fewer = before.run <= now.run and len(before.holds) <= len(now.holds)
    return no_fewer and all(
        now.batches.get(batch) in ([status, at], ["retracted", at]) for batch, (status, at) in before.batches.items()
    )


def history_files() -> list[Path]:
    """The source files that shape the rows which are kept from run to run. A change to one rebuilds every day."""
    files = [path for path in sql.FOLDER.rglob("*.sql") if not path.is_relative_to(sql.FOLDER / "queries")]
    files += [*Path(contracts.__file__).parent.glob("*.py"), Path(scoring.__file__).with_name("policy.py")]
    files += [PACKAGE / "database.py", PACKAGE / "lake/datasets.py"]
    return files + [path for path in PACKAGE.glob("warehouse/*.py") if path.stem not in NOT_BUILDING]


def _history_hash(project: Project) -> str:
    settings = project.settings
    audit = settings.audit.model_dump(include={"confirm", "miss_rate"})
    desk = settings.desk.model_dump(include={"arrival", "expire_days", "max_wait_hours"})
    used = [settings.timezone, settings.slices, settings.device_names, settings.schedule, desk, audit]
    return _hash([_texts(history_files()), used])


def _inputs_hash(project: Project, run: Run) -> str:
    """Everything else that the tables depend on. A change here rebuilds only the tables that are not incremental."""
    code = _texts([*PACKAGE.glob("alerts/**/*.py"), *PACKAGE.glob("stats/*.py"), *sql.FOLDER.glob("queries/*/*.sql")])
    settings = project.settings.model_dump(exclude={"alerts": {"notify"}})
    latest = [Lake(project.lake).latest(ledger) for ledger in ("acceptances", "activations", "builds", "explanations")]
    return _hash([code, project.root, settings, run.day, run.refused, latest])


def _texts(paths: list[Path]) -> list[str]:
    return sorted(path.read_text("utf-8") for path in paths)


def _hash(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()
