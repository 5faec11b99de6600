"""Commit each new input file to the lake as a batch, or refuse it whole."""

import logging
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from reviewdesk.database import Database, ahead, literal, one, parts, records, scratch
from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.inbox.decide import decide
from reviewdesk.inbox.discovery import InputFile, on_this_machine
from reviewdesk.inbox.parse.layouts import LAYOUTS, Context
from reviewdesk.inbox.parse.parse_file import read_file, without_values
from reviewdesk.inbox.partial_files import cut_short
from reviewdesk.inbox.sample import draw_lots, oldest_sampled
from reviewdesk.inbox.score import Workers, forget_parts
from reviewdesk.inbox.stored_batches import StoredBatches
from reviewdesk.lake.batches import Batch, Refusal, next_timestamp
from reviewdesk.lake.datasets import BY_KIND, DECISIONS, QUARANTINE, Dataset
from reviewdesk.lake.releases import active_release
from reviewdesk.lake.runs import Run
from reviewdesk.lake.store import FORMAT_VERSION
from reviewdesk.project import Project
from reviewdesk.scoring.policy import FALLBACKS
from reviewdesk.scoring.release import Release
from reviewdesk.storage.faults import disk_fault

FEWEST_BAD_ROWS_TO_REFUSE = 20

log = logging.getLogger(__name__)


def load_files(project: Project, files: list[InputFile], run: Run, workers: Workers) -> Iterator[Batch | Refusal]:
    """Commit or refuse each of these new files. Of several with one content, the first that is taken stands for all."""
    release = active_release(project) if any(BY_KIND[file.kind] is DECISIONS for file in files) else None
    pending = deque(files)
    while pending:
        with scratch(project.work) as db:
            history = StoredBatches(db, project)
            stored = {batch.batch for batch in history.batches}
            while pending:
                if (file := pending.popleft()).batch in stored:
                    continue
                name = project.relative(file.path)
                log.info("Reading %s", name)
                try:
                    if file.problem:
                        raise Refused(file.problem)
                    with on_this_machine(project, file.path) as path:
                        batch = _write(project, history, release, file, path, run, workers)
                except Exception as error:
                    yield Refusal(file.batch, file.kind, name, f"{name} was refused: {_cause(error, project)}")
                    if isinstance(error, duckdb.Error):
                        break  # the connection may be unusable now
                else:
                    history.commit(batch)
                    for earlier in batch.completes:
                        log.info("Batch %s was this file, read in the middle of a row. It is now retracted.", earlier)
                    stored.add(file.batch)
                    yield batch
    forget_parts(project)


def _cause(error: Exception, project: Project) -> str:
    """Why one file is refused. A fault of the storage, the settings or the model is not the file's, and is raised."""
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, ReviewdeskError | OSError | duckdb.InterruptException) or disk_fault(error, project.root):
        raise error
    return (
        f"reading it failed ({type(error).__name__}: {without_values(str(error))}). "
        "Export it again, in smaller files or in another format."
    )


def _write(
    project: Project,
    history: StoredBatches,
    release: Release | None,
    file: InputFile,
    path: Path,
    run: Run,
    workers: Workers,
) -> Batch:
    """Write a file's rows to the lake, and return the record that will commit them."""
    db, dataset = history.db, BY_KIND[file.kind]
    context = Context(project, path, release.policy if release else None, file.path.parent)
    row_text = read_file(db, context, LAYOUTS[file.kind], file.kind)
    db.execute("""
        create or replace view good as select * exclude (fault) from parsed where fault is null;
        create or replace view bad as select line, fault.* from parsed where fault.reason != 'unanswered';
    """)
    related = history.look_up(dataset)
    counts = records(db, """
        select
            count(*) filter (fault is null) as rows,
            (select count(*) from repeats) as repeats,
            (select count(*) from bad) as bad_rows,
            count(*) filter (fault.reason = 'unanswered') as unanswered
        from parsed
    """)[0]  # fmt: skip

    decided_at = next_timestamp(history.batches)
    failures, draws = "from bad", []
    if dataset is DECISIONS:
        _refuse_if_mostly_bad(db, failures, counts["rows"] + counts["bad_rows"])  # before any time is spent on scoring
        decide(db, project, release, file, workers, decided_at)
        _refuse_if_no_image_is_found(db)
        oldest = oldest_sampled(history.lake, datetime.fromisoformat(run.as_of), project.settings.desk)
        draws = draw_lots(history, project.settings, oldest)
        failures += f" union all by name select line, reason from decided where reason in {FALLBACKS}"
        failures += " and line not in (from inherited)"
    _refuse_if_mostly_bad(db, failures, counts["rows"] + counts["bad_rows"])

    db.execute("create or replace table raws (line bigint, raw varchar)")
    if counts["repeats"] or counts["bad_rows"]:
        wanted = "select line from repeats union all select line from bad"
        db.execute(f"insert into raws select line, {row_text} from source where line in ({wanted})")
    name = project.relative(file.path)
    size, completes = path.stat().st_size, cut_short(path, name, history.batches)
    if file.has_changed():
        raise Refused("it changed while it was being read. The next run will take it.")

    batch = Batch(
        batch=file.batch,
        sequence=len(history.batches) + 1,
        kind=file.kind,
        file=name,
        stored_at=max(decided_at, datetime.now(UTC)).isoformat(),
        related=related,
        draws=draws,
        size=size,
        completes=completes,
        run=run.run,
        format_version=FORMAT_VERSION,
        **counts,
    )
    _write_rows(history, batch, dataset, "decided" if dataset is DECISIONS else "good")
    if batch.bad_rows:
        _write_rows(history, batch, QUARANTINE, "bad")
    return batch


def _write_rows(history: StoredBatches, batch: Batch, dataset: Dataset, table: str) -> None:
    query = f"""
        select {literal(batch.batch)} as batch, {batch.sequence} as sequence, line,
            {", ".join(dataset.columns)}, raws.raw
        from {table} left join raws using (line)
    """
    history.lake.write(dataset.name, batch.batch, dataset.schema, ahead(parts(history.db, query)))


def _refuse_if_no_image_is_found(db: Database) -> None:
    """However few they are, the paths are then likelier to be wrong than the images to be lost."""
    rows, missing, line, image = db.execute("""
        select count(*), count(*) filter (reason = 'missing_image'), min(line) filter (image not null),
            arg_min(image, line)
        from decided where line not in (from inherited)
    """).fetchall()[0]
    if rows == missing > 1 and image:
        raise Refused(
            f"none of its {rows:,} images is there: line {line} leads to {image}. "
            f"{_REMEDIES['missing_image']}, and run again."
        )


def _refuse_if_mostly_bad(db: Database, failures: str, rows_read: int) -> None:
    """So many failures mean a wrong setting or a missing mount, and storing them would make that permanent."""
    failed = one(db, f"select count(*) from ({failures})")
    if failed < FEWEST_BAD_ROWS_TO_REFUSE or failed <= rows_read / 2:
        return
    reason, column, line = db.execute(
        f"select reason, column_name, min(line) as line from ({failures}) group by all order by count(*) desc, line"
    ).fetchall()[0]
    raise Refused(
        f"{failed:,} of its {rows_read:,} rows are bad or cannot be scored. The commonest reason is {reason}"
        f"{f' in {column}' if column else ''}, first on line {line}. "
        f"{_REMEDIES.get(reason, 'Mend them')}, and run again."
    )


_REMEDIES = {
    "missing_image": "Paths are absolute or relative to the file: mend them or mount the images",
    "unknown_class": "Add those spellings under [aliases] in reviewdesk.toml",
    "unreadable_time": "Give each row a time like 2026-03-04 09:30:00, or check `date_order` if it is set",
    "missing_reviewer": "Fill in the reviewer, which `reviewdesk worklist --reviewer NAME` does for a new sheet",
    "rounded_id": "Export ids as text, since a spreadsheet rounds long numbers",
    "malformed_row": "Give each row as many cells as the header has",
    "invalid_probabilities": "Give probabilities that sum to 1, or adopt with --selection-score",
    "wrong_logit_count": "Give one logit for each of the `classes` in reviewdesk.toml",
}
