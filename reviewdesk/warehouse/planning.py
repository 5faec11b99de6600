"""Work out what a run must rebuild, from what the published warehouse was built from and what the lake holds now."""

import hashlib
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from reviewdesk import contracts, sql
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch, read_batches, read_retracted
from reviewdesk.lake.datasets import BY_KIND
from reviewdesk.lake.runs import Run, last_run
from reviewdesk.project import Project
from reviewdesk.warehouse.versions import BuildRecord, Version


@dataclass(frozen=True)
class Plan:
    batches: list[Batch]
    retracted: set[str]
    changed: list[Batch]  # whose rows may stand otherwise than they did; their cases are the ones touched
    needed: list[Batch]  # the batches in force that hold any row of a touched case
    base: Version | None  # whose untouched rows are kept; None for a rebuild
    manifest: BuildRecord  # of the version to be, but still with the base's case files


def plan_build(project: Project, run: Run, rebuild: bool) -> Plan | None:
    """None when the published warehouse is already what a build would give."""
    lake = Lake(project.lake)
    batches = read_batches(lake)
    retracted = read_retracted(lake, batches)
    states = {
        batch.batch: ["retracted" if batch.batch in retracted else "stored", batch.stored_at] for batch in batches
    }
    logic, inputs = _logic(project), _inputs(project, run)

    base = None if rebuild else Version.published(project.root)
    before = base.manifest() if base else None
    if before is None or before.logic != logic or not _only_grew(before.batches, states):
        base, before = None, BuildRecord(logic, "", {}, {}, 0)
    previous = last_run(lake)
    # A run that died between publishing and recording itself has left its figures for this one to record.
    ended_well = previous and previous.status != "failed" and previous.run >= before.run
    if (before.batches, before.inputs) == (states, inputs) and ended_well:
        return None

    changed = {batch.sequence: batch for batch in batches if before.batches.get(batch.batch) != states[batch.batch]}
    withdrawn = {sequence: batch for sequence, batch in changed.items() if batch.batch in retracted}
    for batch in batches:
        if any(BY_KIND[withdrawn[other].kind] is BY_KIND[batch.kind] for other in withdrawn.keys() & batch.related):
            changed[batch.sequence] = batch  # its rows may have been shadowed
    reach = set(changed).union(*(batch.related for batch in changed.values()))
    needed = [
        batch
        for batch in batches
        if batch.batch not in retracted and (batch.sequence in reach or changed.keys() & batch.related)
    ]
    manifest = BuildRecord(logic, inputs, states, before.case_files, run.run)
    return Plan(batches, retracted, list(changed.values()), needed, base, manifest)


def _only_grew(before: dict[str, list[str]], now: dict[str, list[str]]) -> bool:
    """False if the lake was replaced, or restored from an older backup."""
    return all(now.get(batch) in ([status, at], ["retracted", at]) for batch, (status, at) in before.items())


def _logic(project: Project) -> str:
    folders = [Path(path).parent for path in (sql.__file__, contracts.__file__, __file__)]
    paths = [path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".sql")]
    code = sorted(path.read_text("utf-8") for path in paths)
    settings = project.settings
    return _hash(
        [code, settings.timezone, settings.slices, settings.schedule, settings.desk.arrival, settings.audit.confirm]
    )


def _inputs(project: Project, run: Run) -> str:
    today = datetime.fromisoformat(run.as_of).astimezone(ZoneInfo(run.timezone)).date()
    settings = project.settings.model_dump(exclude={"alerts": {"notify"}})
    latest = [Lake(project.lake).latest(ledger) for ledger in ("acceptances", "activations", "builds", "explanations")]
    return _hash([project.root, settings, today, run.refused, latest])


def _hash(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, default=str).encode()).hexdigest()
