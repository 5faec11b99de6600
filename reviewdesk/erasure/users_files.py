"""The user's own files that hold erased cases. reviewdesk never changes them, so it lists them."""

from reviewdesk.database import first_column, parquet
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.errors import ReviewdeskError
from reviewdesk.inbox.discovery import find_files
from reviewdesk.lake.datasets import REFERENCES
from reviewdesk.project import Project


def input_files(stored: StoredRows) -> list[str]:
    """The files of the planned erasure's rows that are still there, and any copies of them in the inbox."""
    db, project = stored.db, stored.project
    quoted = "select sequence from bad_rows where raw in (select text from mentions where kind != 'value')"
    sequences = f"select sequence from case_rows where sequence is not null union {quoted}"
    origins = set(first_column(db, sequences))
    if referring := [batch.name for batch in stored.batches if not origins.isdisjoint(batch.origins)]:
        sequences += f"""
            union select runs.sequence from {parquet(stored.lake.files(REFERENCES.name, referring))} as runs
            semi join case_rows on case_rows.sequence = origin and case_rows.line - origin_line between 0 and rows - 1
        """
    batches = [stored.batches[sequence - 1] for sequence in first_column(db, sequences)]
    digests = {batch.digest for batch in batches}
    names = {batch.file for batch in batches if not batch.file.startswith(f"{project.relative(project.desk)}/")}
    names |= set(first_column(db, "select distinct file from case_rows where file is not null"))
    copies = (file for file in find_files(project).files if file.digest in digests and not file.from_desk)
    return sorted({name for name in names if _exists(project, name)} | {project.relative(file.path) for file in copies})


def images(stored: StoredRows) -> list[str]:
    paths = first_column(stored.db, "select distinct image from case_rows where image is not null order by 1")
    return [path for path in paths if _exists(stored.project, path)]


def _exists(project: Project, path: str) -> bool:
    """A file that cannot be checked counts as present."""
    try:
        return project.image(path).is_file()
    except (OSError, ReviewdeskError):
        return True
