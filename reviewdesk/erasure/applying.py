"""Commit an erasure's `plan`, and apply it to the lake, the releases, and whatever else needs the plain values."""

import json
import logging
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from reviewdesk.database import Database, create, one, parquet, parts
from reviewdesk.desk.erasing import rename_answers
from reviewdesk.erasure import prefect_logs
from reviewdesk.erasure.fields import FREE_TEXT
from reviewdesk.erasure.free_text import ledger_texts, replace_texts
from reviewdesk.erasure.lake_files import rewrite_files
from reviewdesk.erasure.local_copies import remove_caches
from reviewdesk.erasure.planning import PLAN, planned
from reviewdesk.errors import StorageError
from reviewdesk.files import make_folder_durably, replacing
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.erasures import ERASED, ERASURES, file_name, keyed_hash, local_plan
from reviewdesk.lake.holds import HOLDS
from reviewdesk.lake.index import CaseIndex
from reviewdesk.project import RELEASE_FILE, Project
from reviewdesk.scoring.manifest import with_evidence

# What replaces an applied plan: a `hash` for each value that later files are checked for, and the plan's record.
HASHES = pa.schema({"kind": pa.string(), "value": pa.string(), "hash": pa.uint64()})

log = logging.getLogger(__name__)


def commit_plan(db: Database, project: Project) -> None:
    """From the moment that the plan is in the lake, the erasure will happen."""
    lake = Lake(project.lake)
    make_folder_durably(project.erasing)
    lake.write(ERASURES, file_name(len(lake.records(ERASURES)) + 1), PLAN, parts(db, "from plan"))


def apply_plan(db: Database, project: Project) -> None:
    """Carry out the unfinished erasure. Its plan then gives way to the hashes, and it is recorded."""
    lake = Lake(project.lake)
    number = len(lake.records(ERASURES)) + 1
    (path,) = lake.files(ERASURES, [file_name(number)])
    create(db, "plan", f"(from {parquet([path])})")
    record = json.loads(one(db, planned("record")))
    if "hash" not in db.table("plan").columns:
        index = CaseIndex(db, lake, project.index, read_batches(lake))
        rewrite_files(db, project, lake)
        index.rename("erased_cases", record["batches"])
        _rewrite_ledgers(db, lake)
        _rewrite_holds(db, lake)
        _rewrite_releases(db, project)
        remove_caches(project)
        prefect_logs.remove_texts(project, _planned_texts(db, prefect_logs.read_texts(project)))
        with suppress(StorageError):  # `local_copies` tries the desk again, and reports a failure
            rename_answers(project, partial(_new_ids, db))
        for (page,) in db.execute(planned("page")).fetchall():
            (project.root / "reports" / page).unlink(missing_ok=True)
        with replacing(local_plan(project, number)) as draft:
            shutil.copyfile(path, draft)
        kinds = ["case", "receipt", "value"] if record["reason"] == "request" else ["case", "receipt"]
        hashes = f"select {keyed_hash(lake, 'kind', 'value')} as hash from plan where kind in {kinds}"
        sealed = f"select kind, value from plan where kind = 'record' union all by name {hashes} order by hash"
        lake.write(ERASURES, file_name(number), HASHES, parts(db, sealed))
    lake.append(ERASURES, record)


def _new_ids(db: Database, ids: Iterable[str]) -> dict[str, str]:
    """For those of these ids that are erased."""
    create(db, "met", pa.table({"case_id": pa.array(list(ids), pa.string())}))
    return dict(db.execute("select case_id, new_id from erased_cases semi join met using (case_id)").fetchall())


def _planned_texts(db: Database, texts: Iterable[str]) -> set[str]:
    """Those of these texts that must go."""
    create(db, "met", pa.table({"text": pa.array(list(texts), pa.string())}))
    return {text for (text,) in db.execute(f"from met where text in {planned('text')}").fetchall()}


def _rewrite_ledgers(db: Database, lake: Lake) -> None:
    texts = _planned_texts(db, ledger_texts(lake))
    for ledger, fields in FREE_TEXT.items():
        old = lake.records(ledger) if texts and fields else []
        new = replace_texts(old, fields, lambda text: ERASED if text in texts else text)
        lake.replace(ledger, {number: record for number, record in enumerate(new, 1) if record != old[number - 1]})


def _rewrite_holds(db: Database, lake: Lake) -> None:
    ids = {int(hold_id) for (hold_id,) in db.execute(planned("hold")).fetchall()}
    placed = {number: record for number, record in enumerate(lake.records(HOLDS), 1) if "value" in record}
    lake.replace(HOLDS, {number: hold | {"value": ERASED} for number, hold in placed.items() if hold["hold_id"] in ids})


def _rewrite_releases(db: Database, project: Project) -> None:
    """A release's evidence lists its most confident mistakes."""
    shutil.rmtree(project.releases / ".draft", ignore_errors=True)
    for path in project.releases.glob(f"*/{RELEASE_FILE}"):
        cases: list[dict[str, Any]] = []
        try:
            fields = json.loads(path.read_bytes(), object_hook=partial(_collect_case, cases))
        except ValueError:
            log.warning("%s is damaged, so no case can be erased from it. Delete that release.", path)
            continue
        if new_ids := _new_ids(db, (case["case_id"] for case in cases)):
            for case in cases:
                if case["case_id"] in new_ids:
                    case.update({"case_id": new_ids[case["case_id"]], "image": None})
            project.replace_release_file(f"{path.parent.name}/{RELEASE_FILE}", with_evidence(path, fields["evidence"]))


def _collect_case(cases: list[dict[str, Any]], value: dict[str, Any]) -> dict[str, Any]:
    if isinstance(value.get("case_id"), str):
        cases.append(value)
    return value
