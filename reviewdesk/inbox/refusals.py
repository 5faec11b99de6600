"""When a whole file is refused for its failed rows or for an exception, and what the message says."""

import re
from pathlib import Path

import duckdb

from reviewdesk.database import Database, Relation, query_file
from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.scoring.policy import FALLBACKS
from reviewdesk.storage.faults import disk_fault

MIN_FAILURES_TO_REFUSE = 20
REMEDIES = {
    "missing_image": "Paths are absolute or relative to the file: mend them or mount the images",
    "unknown_class": "Add those spellings under [aliases] in reviewdesk.toml",
    "unreadable_time": "Give each row a time like 2026-03-04 09:30:00, or check `date_order` and `timezone`",
    "missing_reviewer": "Fill in the reviewer, which `reviewdesk worklist --reviewer NAME` does for a new sheet",
    "rounded_id": "Export ids as text, since a spreadsheet rounds long numbers",
    "malformed_row": "Give each row as many cells as the header has",
    "invalid_probabilities": "Give probabilities that sum to 1, or adopt with --selection-score",
    "wrong_logit_count": "Give one logit for each of the `classes` in reviewdesk.toml",
}


def check_failure_rate(db: Database, failures: Relation, rows_read: int) -> None:
    """Refuse a file in which most rows fail. The likely cause is a setting or a mount, and storing is permanent."""
    for failed, reason, column, line in db.execute(query_file("inbox/commonest_failure", failures=failures)).fetchall():
        if failed >= MIN_FAILURES_TO_REFUSE and failed > rows_read / 2:
            raise Refused(
                f"{failed:,} of its {rows_read:,} rows are bad or cannot be scored. The commonest reason is {reason}"
                f"{f' in {column}' if column else ''}, first on line {line}. "
                f"{REMEDIES.get(reason, 'Mend them')}, and run again."
            )


def check_any_image(db: Database, decided: Relation) -> None:
    """Refuse a file if none of its images exists."""
    for cases, line, image in db.execute(query_file("inbox/missing_images", cases=decided)).fetchall():
        raise Refused(
            f"none of its {cases:,} images is there: line {line} leads to {image}. "
            f"{REMEDIES['missing_image']}, and run again."
        )


def check_fallbacks(db: Database, decided: Relation, bad: Relation, rows_read: int) -> None:
    """Refuse a file if most of its rows are bad or could not be scored. Documents of several pages are not a fault."""
    fallbacks = f"select line, reason from {decided} where reason in {FALLBACKS} and reason != 'several_pages'"
    check_failure_rate(db, Relation(f"(from {bad} union all by name {fallbacks})"), rows_read)


def cause_or_raise(error: Exception) -> str:
    """Why one file is refused. An error of the storage, the settings or the model concerns all files, and is raised."""
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, ReviewdeskError | OSError | duckdb.InterruptException) or disk_fault(error, Path()):
        raise error
    cause = f"{type(error).__name__}: {_without_values(str(error))}"
    return f"reading it failed ({cause}). Export it again, in smaller files or in another format."


def unreadable(message: str) -> Refused:
    """The refusal for a reader's error. DuckDB passes those on as text, so they are recognised by their message."""
    if re.search("codec can't decode|invalid UTF8", message):
        return Refused('it is not text in one encoding. Save it as "CSV UTF-8", or check `encoding` if it is set.')
    if "straddl" in message:
        return Refused('a quote (") in it is not closed for megabytes. Mend the cell that starts with one.')
    return Refused(f"it is damaged or cannot be read ({_without_values(message)}). Export or copy it again.")


def _without_values(message: str) -> str:
    """A library's message up to its first quotation, which could be a cell of a column that must not be stored."""
    return re.split(r"""(?<!\w)['"]|\n""", message)[0].strip(" :")
