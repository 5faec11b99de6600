"""Erase cases on request, and describe what goes."""

from pathlib import Path
from typing import Literal, TypedDict

from reviewdesk.database import count, first_column, literal, one, scratch
from reviewdesk.erasure import users_files
from reviewdesk.erasure.applying import commit_and_apply
from reviewdesk.erasure.local_copies import clean_copies
from reviewdesk.erasure.plan import plan_request, planned, planned_holds
from reviewdesk.erasure.selection import ids_where, listed_ids
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.errors import UsageError
from reviewdesk.files import make_folder_durably
from reviewdesk.lake import populations
from reviewdesk.lake.erased_values import ErasedValues
from reviewdesk.lake.erasures import committed_erasures
from reviewdesk.project import Project


class ErasureResult(TypedDict):
    status: Literal["planned", "erased", "unchanged"]
    cases: int
    received: list[str]  # the first and last local days of those that have one
    labelled_cases: int  # of those, in the populations
    rows: int  # of those cases, in the lake
    other_captures: int  # of the same receipts, which lose only `receipt_id`
    holds: list[int]  # on a slice value that only these cases have. It is erased, so they hold nothing more
    texts: int  # bad rows, messages and notes
    already_erased: int
    unmatched: list[str]
    files: list[str]  # the user's, which still hold the cases
    images: list[str]
    problems: list[str]


def erase(project: Project, cases: Path | None, where: str | None, *, confirmed: bool) -> ErasureResult:
    """Erase the cases of a file of ids, or those that meet a condition. Unless `confirmed`, only say what would go."""
    with project.lock():
        with scratch(project.work) as db:
            stored = StoredRows(db, project)
            if not stored.lake.exists():
                raise UsageError(f"{project.lake} holds no lake, so there is nothing to erase. Is it mounted?")
            wanted = listed_ids(db, project, cases) if cases else ids_where(stored, where or "")
            record = plan_request(stored, wanted)
            result = _describe(stored, wanted)
            if record and confirmed:
                commit_and_apply(db, project)
        if record:
            result["status"] = "erased" if confirmed else "planned"
        if confirmed and committed_erasures(stored.lake):  # even with no new case, to retry a store that failed before
            make_folder_durably(project.erasing)
            result["problems"] = clean_copies(project)
    return result


def _describe(stored: StoredRows, wanted: str) -> ErasureResult:
    db = stored.db
    others = f"select case_id as value from {wanted} where case_id not in {planned('case')}"
    erased = ErasedValues(db, stored.lake, stored.project.index).among("case", others)
    unmatched = first_column(
        db, f"from ({others}) anti join {erased} using (value) where not is_erased(value) order by 1"
    )
    day = f"timezone({literal(stored.project.settings.timezone)}, received_at)::date"
    days = f"select min({day}), max({day}) from case_rows"
    return {
        "status": "unchanged",
        "cases": count(db, planned("case")),
        "received": [str(day) for day in db.execute(days).fetchall()[0] if day],
        "labelled_cases": one(db, f"select count(*) from case_rows where dataset = '{populations.DATASET}'"),
        "rows": one(db, "select count(*) from case_rows"),
        "other_captures": one(db, f"select count(*) from {planned('sibling')} where not is_erased(value)"),
        "holds": planned_holds(db),
        "texts": one(db, f"select count(distinct text) from mentions where text in {planned('text')}"),
        "already_erased": one(db, f"select count(*) from ({others})") - len(unmatched),
        "unmatched": unmatched,
        "files": users_files.input_files(stored),
        "images": users_files.images(stored),
        "problems": [],
    }
