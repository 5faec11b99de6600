"""The two ways to erase: on request, and by age in each run."""

import logging
from datetime import UTC
from pathlib import Path
from typing import Literal, TypedDict

from reviewdesk.database import Database, count, literal, one, scratch
from reviewdesk.erasure import users_files
from reviewdesk.erasure.applying import apply_plan, commit_plan
from reviewdesk.erasure.cutoff import retention_cutoff
from reviewdesk.erasure.local_copies import clean_copies
from reviewdesk.erasure.planning import plan_expiry, plan_request, planned
from reviewdesk.erasure.retention import expired_rows
from reviewdesk.erasure.selection import ids_where, listed_ids
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.files import make_folder_durably
from reviewdesk.lake import populations
from reviewdesk.lake.erasures import ErasedValues, committed_erasures
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.wording import counted

log = logging.getLogger(__name__)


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
                _commit_and_apply(db, project)
        if record:
            result["status"] = "erased" if confirmed else "planned"
        if confirmed and committed_erasures(stored.lake):  # so repeating the command tries a place that failed before
            make_folder_durably(project.erasing)
            result["problems"] = clean_copies(project)
    return result


def erase_expired(project: Project, run: Run) -> bool:
    """Erase the cases past `retention_days` from the lake. If there were any, build, and then call `clean_copies`."""
    days, expire_days = project.settings.retention_days or 0, project.settings.desk.expire_days
    with scratch(project.work) as db:
        if not (stored := StoredRows(db, project)).batches:
            return False
        cutoff = retention_cutoff(stored, run, days)
        before = cutoff.astimezone(UTC)
        if record := plan_expiry(stored, expired_rows(stored, before), before):
            _commit_and_apply(db, project)
            log.info("Erased %s from before %s (retention_days).", counted(record["cases"], "case"), cutoff.date())
    if record and days < expire_days:
        log.warning(
            f"retention_days = {days} is below desk.expire_days = {expire_days}, so cases are erased while they may "
            "still wait for the desk, and their later labels are dropped."
        )
    return bool(record)


def _commit_and_apply(db: Database, project: Project) -> None:
    commit_plan(db, project)
    try:
        apply_plan(db, project)
    except (OSError, ReviewdeskError) as error:
        raise ReviewdeskError(f"The erasure has begun, and the next command will finish it. {error}") from error


def _describe(stored: StoredRows, wanted: str) -> ErasureResult:
    db = stored.db
    others = f"select case_id as value from {wanted} where case_id not in {planned('case')}"
    erased = ErasedValues(db, stored.lake, stored.project.index).among("case", others)
    unmatched = db.execute(
        f"from ({others}) anti join {erased} using (value) where not is_erased(value) order by 1"
    ).fetchall()
    day = f"timezone({literal(stored.project.settings.timezone)}, received_at)::date"
    days = f"select min({day}), max({day}) from case_rows"
    return {
        "status": "unchanged",
        "cases": count(db, planned("case")),
        "received": [str(day) for day in db.execute(days).fetchall()[0] if day],
        "labelled_cases": one(db, f"select count(*) from case_rows where dataset = '{populations.DATASET}'"),
        "rows": one(db, "select count(*) from case_rows"),
        "other_captures": one(db, f"select count(*) from {planned('sibling')} where not is_erased(value)"),
        "holds": sorted(int(hold_id) for (hold_id,) in db.execute(planned("hold")).fetchall()),
        "texts": one(db, f"select count(distinct text) from mentions where text in {planned('text')}"),
        "already_erased": one(db, f"select count(*) from ({others})") - len(unmatched),
        "unmatched": [value for (value,) in unmatched],
        "files": users_files.input_files(stored),
        "images": users_files.images(stored),
        "problems": [],
    }
