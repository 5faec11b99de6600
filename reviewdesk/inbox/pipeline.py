"""Take each new file through the stages: read and parse, find repeats, score, decide, sample, commit."""

import logging
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from reviewdesk.database import Database, Relation, scratch
from reviewdesk.inbox import refusals
from reviewdesk.inbox.commit import write_rows
from reviewdesk.inbox.decide import decide, inherit_decisions, needs_release
from reviewdesk.inbox.discovery import InputFile, local_copy
from reviewdesk.inbox.parse.layouts import LAYOUTS
from reviewdesk.inbox.parse.parse_file import parse_file
from reviewdesk.inbox.parse.parser import Context, Parsed
from reviewdesk.inbox.partial_files import cut_short
from reviewdesk.inbox.sample import sample
from reviewdesk.inbox.score import Workers, delete_checkpoints, score_images
from reviewdesk.inbox.stored_batches import StoredBatches
from reviewdesk.inbox.undated_reviews import date_reviews
from reviewdesk.lake.batches import Batch, Draw, Refusal, next_timestamp
from reviewdesk.lake.datasets import BY_KIND, DECISIONS, REVIEWS
from reviewdesk.lake.releases import active_release
from reviewdesk.lake.runs import Run, latest_time
from reviewdesk.lake.store import FORMAT_VERSION
from reviewdesk.project import Project
from reviewdesk.scoring.release import Release

log = logging.getLogger(__name__)


def ingest(project: Project, files: list[InputFile], run: Run, workers: Workers) -> Iterator[Batch | Refusal]:
    """Commit or refuse each file. Once a file is committed, others with the same content are skipped."""
    release = active_release(project) if any(BY_KIND[file.kind] is DECISIONS for file in files) else None
    pending = deque(files)
    while pending:
        with scratch(project.work) as db:
            yield from Pipeline(db, project, release, run, workers).consume(pending)
    delete_checkpoints(project)


class Pipeline:
    def __init__(self, db: Database, project: Project, release: Release | None, run: Run, workers: Workers) -> None:
        self.db, self.project, self.release, self.run, self.workers = db, project, release, run, workers
        self.stored = StoredBatches(db, project)
        self.started_at = latest_time(self.stored.lake)

    def consume(self, pending: deque[InputFile]) -> Iterator[Batch | Refusal]:
        """Take files from the queue until it is empty, or until a DuckDB error may have broken the connection."""
        while pending:
            if (file := pending.popleft()).batch in self.stored.ids:
                continue
            log.info("Reading %s", name := self.project.relative(file.path))
            try:
                with local_copy(self.project, file) as path:
                    batch = self._write_batch(file, path, name)
            except Exception as error:
                yield Refusal(file.batch, file.kind, name, f"{name} was refused: {refusals.cause_or_raise(error)}")
                if isinstance(error, duckdb.Error):
                    return
            else:
                self.stored.commit(batch)
                for earlier in batch.completes:
                    log.info("Batch %s was this file, read in the middle of a row. It is now retracted.", earlier)
                yield batch

    def _write_batch(self, file: InputFile, path: Path, name: str) -> Batch:
        """Write a file's rows to the lake, and return the ledger record that will commit them."""
        db, dataset, policy = self.db, BY_KIND[file.kind], self.release.policy if self.release else None
        section = None if file.from_desk else file.kind
        context = Context(self.project, path, file.path.parent, section, policy, self.started_at)
        parsed = parse_file(db, context, LAYOUTS[file.kind])
        refusals.check_failure_rate(db, parsed.bad, parsed.rows_read)
        if dataset is REVIEWS:
            parsed = date_reviews(db, parsed, self.stored, file, datetime.fromisoformat(self.run.as_of))
        overlap = self.stored.find_overlap(dataset, parsed.good)
        now = next_timestamp(self.stored.batches)
        rows, draws = self._decide(file, parsed, overlap.earlier, now) if dataset is DECISIONS else (parsed.good, [])
        batch = Batch(
            batch=file.batch,
            sequence=len(self.stored.batches) + 1,
            kind=file.kind,
            file=name,
            stored_at=max(now, datetime.now(UTC)).isoformat(),
            rows=parsed.good_rows,
            repeats=overlap.repeat_count,
            bad_rows=parsed.bad_rows,
            unanswered=parsed.unanswered,
            related=overlap.related,
            draws=draws,
            size=path.stat().st_size,
            completes=cut_short(path, name, self.stored.batches),
            digest=file.digest,
            run=self.run.run,
            format_version=FORMAT_VERSION,
        )
        write_rows(db, self.stored.lake, file, batch, rows, parsed, overlap.repeats)
        return batch

    def _decide(self, file: InputFile, parsed: Parsed, earlier: Relation, now: datetime) -> tuple[Relation, list[Draw]]:
        """The file's cases with their decisions and samples, and the audit draws to record."""
        db, release, settings = self.db, self.release, self.project.settings
        inherited, new = inherit_decisions(db, parsed.good, earlier)
        if needs_release(db, new, release, file.kind) and release and file.kind == "receipts":
            new = score_images(db, new, self.project, release, file.batch, self.workers)
        decided = decide(db, new, release, settings.classes, now)
        refusals.check_fallbacks(db, decided, parsed.bad, parsed.rows_read)
        sampled, draws = sample(db, decided, self.stored, settings, datetime.fromisoformat(self.run.as_of))
        return Relation(f"(from {sampled} union all by name from {inherited})"), draws
