"""Remove erased cases from the review page's database and from its files of answers. The server may be running."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from reviewdesk.desk.state import open_state, state_file, transaction
from reviewdesk.errors import StorageError
from reviewdesk.files import remove_drafts, replacing
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.project import Project
from reviewdesk.sheets import unescape_formula


def rename_answers(project: Project, new_ids: Callable[[Iterable[str]], Mapping[str, str]]) -> None:
    """Give the answers that no run has stored yet their cases' new ids, so that they still count as labels."""
    _rewrite_files(project, new_ids, {batch.file for batch in read_batches(Lake(project.lake))})
    if state_file(project).exists():
        with open_state(project) as db, transaction(db):
            ids = new_ids(_assigned_ids(db))
            # `reopened` keeps an answer from being undone.
            db.executemany(
                """
                update assignments
                set case_id = ?2, image = null, details = json_remove(details, '$.case_id'), reopened = true
                where case_id = ?1 and state = 'answered'
                """,
                ids.items(),
            )


def remove_answers(project: Project, erased: Callable[[Iterable[str]], set[str]], skipped: Collection[str]) -> None:
    """Delete whatever still names an erased case, except in the `skipped` files. Publish the warehouse first."""
    remove_drafts(project.desk)
    _rewrite_files(project, lambda ids: dict.fromkeys(erased(ids)), skipped)
    if not state_file(project).exists():
        return
    with open_state(project) as db:
        with transaction(db):
            ids = erased(_assigned_ids(db))
            db.executemany("delete from assignments where case_id = ?", zip(ids))
            db.execute("insert into erasures default values")
        db.execute("vacuum")  # deleted rows stay in free pages, and in the write-ahead log
        if db.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
            raise StorageError(f"Another program is reading {state_file(project)}. Close it.")


def _assigned_ids(db: sqlite3.Connection) -> list[str]:
    return [case_id for (case_id,) in db.execute("select distinct case_id from assignments")]


def _rewrite_files(
    project: Project, new_ids: Callable[[Iterable[str]], Mapping[str, str | None]], skipped: Collection[str]
) -> None:
    """An answer is dropped if its new id is None."""
    paths = [path for path in project.desk.glob("*/*.jsonl") if project.relative(path) not in skipped]
    changes = new_ids({case_id for path in paths for case_id, _ in _answers(path)})
    for path in paths if changes else ():
        if any(case_id in changes for case_id, _ in _answers(path)):
            kept = (answer | {"case_id": changes.get(case_id, answer["case_id"])} for case_id, answer in _answers(path))
            with replacing(path) as draft:
                draft.write_text("".join(json.dumps(answer) + "\n" for answer in kept if answer["case_id"]))


def _answers(path: Path) -> list[tuple[str, dict[str, object]]]:
    """Each answer with its case's id, which the file has with a sheet's escaping."""
    try:
        answers = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        return [(unescape_formula(answer["case_id"]), answer) for answer in answers]
    except (ValueError, KeyError, TypeError):
        raise StorageError(f"{path} is damaged. Mend it, or remove it.") from None
