"""Commit an erasure's `plan`, and apply it to the lake, the releases and every store that needs the unhashed ids."""

import json
import logging
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from reviewdesk.database import Database, create, create_texts, first_column, one, parquet, parts
from reviewdesk.desk.erased_answers import rename_answers
from reviewdesk.erasure import prefect_logs
from reviewdesk.erasure.fields import FREE_TEXT
from reviewdesk.erasure.free_text import ledger_texts, replace_texts
from reviewdesk.erasure.lake_files import rewrite_files
from reviewdesk.erasure.local_copies import remove_caches
from reviewdesk.erasure.plan import PLAN, planned, planned_holds
from reviewdesk.errors import ReviewdeskError, StorageError
from reviewdesk.files import make_folder_durably, replacing
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.erasures import ERASED, ERASURES, file_name, keyed_hash, local_plan
from reviewdesk.lake.holds import HOLDS
from reviewdesk.lake.index import CaseIndex
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.report import page_files
from reviewdesk.scoring.manifest import DRAFT, MANIFEST_FILE, with_evidence

# What replaces an applied plan: a `hash` for each value that later files are checked for, and the plan's record.
HASHES = pa.schema({"kind": pa.string(), "value": pa.string(), "hash": pa.uint64()})

log = logging.getLogger(__name__)


def commit_and_apply(db: Database, project: Project) -> None:
    """Writing the plan to the lake is the commit: if this command dies after that, the next one applies it."""
    lake = Lake(project.lake)
    make_folder_durably(project.erasing)
    lake.write(ERASURES, file_name(len(lake.records(ERASURES)) + 1), PLAN, parts(db, "from plan"))
    try:
        apply_plan(db, project)
    except (OSError, ReviewdeskError) as error:
        raise ReviewdeskError(f"The erasure has begun, and the next command will finish it. {error}") from error


def apply_plan(db: Database, project: Project) -> None:
    """Carry out the unfinished erasure, overwrite its plan with keyed hashes, and append its record."""
    lake = Lake(project.lake)
    number = len(lake.records(ERASURES)) + 1
    (path,) = lake.files(ERASURES, [file_name(number)])
    create(db, "plan", f"(from {parquet([path])})")
    record = json.loads(one(db, planned("record")))
    if "hash" not in db.table("plan").columns:  # or else only the record is missing
        _rewrite_stores(db, project, lake, record)
        with replacing(local_plan(project, number)) as draft:
            shutil.copyfile(path, draft)
        lake.write(ERASURES, file_name(number), HASHES, parts(db, _hashed_plan(lake, record)))
    lake.append(ERASURES, record)


def _rewrite_stores(db: Database, project: Project, lake: Lake, record: Record) -> None:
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
    for page in first_column(db, planned("page")):
        (project.root / page_files.FOLDER / page).unlink(missing_ok=True)


def _hashed_plan(lake: Lake, record: Record) -> str:
    """SQL for the rows of `HASHES`."""
    kinds = ["case", "receipt", "value"] if record["reason"] == "request" else ["case", "receipt"]
    hashes = f"select {keyed_hash(lake, 'kind', 'value')} as hash from plan where kind in {kinds}"
    return f"select kind, value from plan where kind = 'record' union all by name {hashes} order by hash"


def _new_ids(db: Database, ids: Iterable[str]) -> dict[str, str]:
    """The replacement of each of these ids that the plan erases."""
    asked = create_texts(db, "looked_up", "case_id", ids)
    return dict(db.execute(f"select case_id, new_id from erased_cases semi join {asked} using (case_id)").fetchall())


def _planned_texts(db: Database, texts: Iterable[str]) -> set[str]:
    """Those of these texts that the plan erases."""
    asked = create_texts(db, "looked_up", "text", texts)
    return set(first_column(db, f"from {asked} where text in {planned('text')}"))


def _rewrite_ledgers(db: Database, lake: Lake) -> None:
    texts = _planned_texts(db, ledger_texts(lake))
    for ledger, fields in FREE_TEXT.items():
        old = lake.records(ledger) if texts and fields else []
        new = replace_texts(old, fields, lambda text: ERASED if text in texts else text)
        lake.replace(ledger, {number: record for number, record in enumerate(new, 1) if record != old[number - 1]})


def _rewrite_holds(db: Database, lake: Lake) -> None:
    ids = planned_holds(db)
    placed = {number: record for number, record in enumerate(lake.records(HOLDS), 1) if "value" in record}
    lake.replace(HOLDS, {number: hold | {"value": ERASED} for number, hold in placed.items() if hold["hold_id"] in ids})


def _rewrite_releases(db: Database, project: Project) -> None:
    """A release's evidence lists its most confident mistakes."""
    shutil.rmtree(project.releases / DRAFT, ignore_errors=True)
    for path in project.releases.glob(f"*/{MANIFEST_FILE}"):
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
            project.replace_release_file(f"{path.parent.name}/{MANIFEST_FILE}", with_evidence(path, fields["evidence"]))


def _collect_case(cases: list[dict[str, Any]], value: dict[str, Any]) -> dict[str, Any]:
    if isinstance(value.get("case_id"), str):
        cases.append(value)
    return value
