"""Decide what a build must recompute, by comparing the lake and the code with the published version's manifest."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from reviewdesk import contracts, scoring, sql
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches, read_retracted
from reviewdesk.lake.datasets import BY_KIND
from reviewdesk.lake.runs import Run, read_runs
from reviewdesk.project import Project
from reviewdesk.warehouse.versions import BuildRecord, Version

PACKAGE = Path(__file__).parents[1]
NOT_BUILDING = ("access", "checking", "published_copy", "refresh")  # the modules here that shape no stored row


@dataclass(frozen=True)
class Plan:
    runs: list[Run]  # ending with the run that the tables are built for
    batches: list[Batch]
    retracted: set[str]
    changed: list[Batch]  # whose rows must be deduplicated again; their cases are the touched cases
    needed: list[Batch]  # the batches, not retracted, that hold any row of a touched case
    base: Version | None  # whose untouched rows are kept; None for a full rebuild
    manifest: BuildRecord  # of the new version, but still with the base's case files


def plan_build(project: Project, run: Run, rebuild: bool) -> Plan | None:
    """None if the published warehouse is up to date."""
    lake = Lake(project.lake)
    runs, batches = read_runs(lake, run), read_batches(lake)
    retracted = read_retracted(lake, batches)
    states = {b.batch: ["retracted" if b.batch in retracted else "stored", b.stored_at] for b in batches}
    manifest = BuildRecord(_history_hash(project), _inputs_hash(project, run), states, {}, run.run)
    base = None if rebuild else Version.published(project.root)
    before = base.manifest() if base else None
    # A run that failed or died after publishing leaves its figures for this one to record.
    recorded = before and before.run < run.run and runs[-2].status != "failed"
    if before and recorded and replace(before, case_files={}, run=run.run) == manifest:
        return None
    return _plan(runs, batches, manifest, base, before)


def plan_refresh(project: Project) -> Plan | None:
    """Build the published version again, with no new run, batch or retraction. None if the lake lacks its run."""
    base, lake = Version.published(project.root), Lake(project.lake)
    if base is None or (before := base.manifest()) is None:
        return None
    runs, batches = read_runs(lake)[: before.run], [b for b in read_batches(lake) if b.batch in before.batches]
    if (len(runs), len(batches)) != (before.run, len(before.batches)):
        return None
    return _plan(runs, batches, replace(before, logic=_history_hash(project), inputs="", case_files={}), base, before)


def _plan(
    runs: list[Run], batches: list[Batch], manifest: BuildRecord, base: Version | None, before: BuildRecord | None
) -> Plan:
    states, earlier = manifest.batches, {}
    if before and before.logic == manifest.logic and _only_grew(before.batches, states):
        earlier, manifest = before.batches, replace(manifest, case_files=before.case_files)
    else:
        base = None
    retracted = {batch for batch, (status, _) in states.items() if status == "retracted"}
    changed = {batch.sequence: batch for batch in batches if earlier.get(batch.batch) != states[batch.batch]}
    withdrawn = {sequence: batch for sequence, batch in changed.items() if batch.batch in retracted}
    for batch in batches:
        if any(BY_KIND[withdrawn[other].kind] is BY_KIND[batch.kind] for other in withdrawn.keys() & batch.related):
            changed[batch.sequence] = batch  # its rows may have been duplicates of the retracted ones
    linked = set(changed).union(*(batch.related for batch in changed.values()))
    needed = [
        batch
        for batch in batches
        if batch.batch not in retracted and (batch.sequence in linked or changed.keys() & batch.related)
    ]
    return Plan(runs, batches, retracted, list(changed.values()), needed, base, manifest)


def _only_grew(before: dict[str, list[str]], now: dict[str, list[str]]) -> bool:
    """False if the lake was replaced, or restored from an older backup."""
    return all(now.get(batch) in ([status, at], ["retracted", at]) for batch, (status, at) in before.items())


def history_files() -> list[Path]:
    """The source files that shape the rows which are kept from run to run. A change to one rebuilds every day."""
    files = [path for path in sql.FOLDER.rglob("*.sql") if not path.is_relative_to(sql.FOLDER / "queries")]
    files += [*Path(contracts.__file__).parent.glob("*.py"), Path(scoring.__file__).with_name("policy.py")]
    files += [PACKAGE / "database.py", PACKAGE / "lake/datasets.py"]
    return files + [path for path in PACKAGE.glob("warehouse/*.py") if path.stem not in NOT_BUILDING]


def _history_hash(project: Project) -> str:
    settings = project.settings
    audit = settings.audit.model_dump(include={"confirm", "miss_rate"})
    used = [settings.timezone, settings.slices, settings.schedule, settings.desk.arrival, audit]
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
