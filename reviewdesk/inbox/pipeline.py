"""Take each new file through the stages: read and parse, find repeats, score, decide, sample, commit.

Rows that wait in the lake go through the same stages again, from finding repeats on, as a further part of their batch.
"""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

from reviewdesk.database import Database, Relation, count, create, one, parquet, query_file, scratch
from reviewdesk.inbox import refusals
from reviewdesk.inbox.commit import Prepared, RowTexts, write_rows
from reviewdesk.inbox.decide import decide, inherit_decisions, needs_release
from reviewdesk.inbox.discovery import InputFile, local_copy
from reviewdesk.inbox.erased_rows import without_erased
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.layouts import LAYOUTS
from reviewdesk.inbox.parse.parse_file import parse_file
from reviewdesk.inbox.parse.parser import Parsed
from reviewdesk.inbox.partial_files import cut_short
from reviewdesk.inbox.sample import sample
from reviewdesk.inbox.score import Workers, delete_checkpoints, score_images
from reviewdesk.inbox.stored_batches import StoredBatches
from reviewdesk.inbox.undated_reviews import date_reviews
from reviewdesk.inbox.waiting import due_rows, without_late_images
from reviewdesk.lake.batches import Batch, Draw, Refusal, next_timestamp
from reviewdesk.lake.class_lists import check_order, stored_class_lists
from reviewdesk.lake.datasets import BY_KIND, DECISIONS, REVIEWS, WAITING
from reviewdesk.lake.erased_values import ErasedValues
from reviewdesk.lake.erasures import with_erased_rows
from reviewdesk.lake.releases import active_release
from reviewdesk.lake.runs import Run, latest_time
from reviewdesk.lake.store import FORMAT_VERSION
from reviewdesk.project import Project
from reviewdesk.scoring.release import Release

NO_BAD_ROWS = Relation("(select 0 as line, '' as reason, '' as column_name limit 0)")

log = logging.getLogger(__name__)


def ingest(
    project: Project, inputs: Sequence[InputFile | Batch], run: Run, workers: Workers
) -> Iterator[Batch | Refusal]:
    """Commit or refuse each file, and try each batch's waiting rows. Copies of a committed file are skipped."""
    release = active_release(project) if any(BY_KIND[each.kind] is DECISIONS for each in inputs) else None
    pending = deque(inputs)
    while pending:
        with scratch(project.work) as db:
            yield from Pipeline(db, project, release, run, workers).consume(pending)
    delete_checkpoints(project)


class Pipeline:
    def __init__(self, db: Database, project: Project, release: Release | None, run: Run, workers: Workers) -> None:
        self.db, self.project, self.release, self.run, self.workers = db, project, release, run, workers
        self.stored = StoredBatches(db, project)
        self.started_at, self.as_of = latest_time(self.stored.lake), datetime.fromisoformat(run.as_of)
        self.class_lists = stored_class_lists(project, self.stored.batches)

    def consume(self, pending: deque[InputFile | Batch]) -> Iterator[Batch | Refusal]:
        """Take inputs from the queue until it is empty, or until a DuckDB error may have broken the connection."""
        while pending:
            item = pending.popleft()
            try:
                batch = self._write_file(item) if isinstance(item, InputFile) else self._write_late_part(item.batch)
            except Exception as error:
                yield self._refusal(item, refusals.cause_or_raise(error))
                if isinstance(error, duckdb.Error):
                    return
                continue
            if batch:
                self.stored.commit(batch)
                for earlier in batch.completes:
                    log.info("Batch %s was this file, read in the middle of a row. It is now retracted.", earlier)
                yield batch

    def _refusal(self, item: InputFile | Batch, cause: str) -> Refusal:
        if isinstance(item, InputFile):
            name = self.project.relative(item.path)
            return Refusal(item.batch, item.kind, name, f"{name} was refused: {cause}")
        message = f"The waiting rows of {item.file} were refused, and still wait: {cause}"
        way_out = f"To give up on the file, run `reviewdesk retract {item.batch}`."
        return Refusal(replace(item, part=item.part + 1).name, item.kind, item.file, f"{message} {way_out}")

    def _write_file(self, file: InputFile) -> Batch | None:
        """Write a file's rows to the lake, and return the ledger record that will commit them."""
        if file.batch in self.stored.ids:
            return None
        log.info("Reading %s", name := self.project.relative(file.path))
        with local_copy(self.project, file) as path:
            prepared = self.prepare(file, path, name, self.parse(file, path))
            write_rows(self.db, self.stored.lake, prepared, file)
        return prepared.batch

    def parse(self, file: InputFile, path: Path) -> Parsed:
        section, policy = None if file.from_desk else file.kind, self.release.policy if self.release else None
        earlier = frozenset(self.class_lists | ({policy.classes} if policy else set()))
        if BY_KIND[file.kind] is DECISIONS:
            check_order(self.project.settings.classes, self.class_lists)
        context = Context(self.project, path, file.path.parent, section, policy, self.started_at, earlier)
        return parse_file(self.db, context, LAYOUTS[file.kind])

    def prepare(self, file: InputFile, path: Path, name: str, parsed: Parsed) -> Prepared:
        """Take a parsed file through every stage but the commit. Nothing is written to the lake."""
        db, batches = self.db, self.stored.batches
        parsed, erased = without_erased(db, parsed, ErasedValues(db, self.stored.lake, self.project.index))
        refusals.check_failure_rate(db, parsed.bad, parsed.rows_read)
        rows, bad = parsed.good, parsed.bad
        if BY_KIND[file.kind] is REVIEWS:
            rows = date_reviews(db, parsed, self.stored, file, name, self.as_of).good
            conflicts = create(db, "contradicting", query_file("inbox/contradicting_reviews", rows=rows))
            rows = Relation(f"(from {rows} anti join {conflicts} using (line))")
            bad = Relation(f"(from {bad} union all by name from {conflicts})")
        batch = Batch(
            batch=file.batch,
            sequence=0,
            kind=file.kind,
            file=name,
            stored_at="",
            rows=0,
            repeats=0,
            bad_rows=0,
            unanswered=parsed.unanswered,
            related=[],
            draws=[],
            size=path.stat().st_size,
            completes=cut_short(path, file.kind, name, batches, with_erased_rows(self.stored.lake, batches)),
            erased=erased,
            digest=file.digest,
            timezone=parsed.reading.timezone,
            first_seen=self.run.started_at,
        )
        if BY_KIND[file.kind] is DECISIONS:
            settings, logged = self.project.settings, one(db, f"select max(len(logits)) from {rows}")
            scored = len(self.release.policy.classes) if self.release and file.kind == "receipts" else 0
            batch = replace(batch, classes=settings.classes[: logged or scored] or None, slices=settings.slices)
        return self._route_rows(batch, rows, bad, RowTexts(parsed.source, parsed.row_text), parsed.rows_read)

    def _write_late_part(self, batch_id: str) -> Batch | None:
        """Write those of a batch's waiting rows that need wait no longer, if there are any."""
        parts = [batch for batch in self.stored.batches if batch.batch == batch_id]
        first, last = parts[0], parts[-1]
        if not last.waiting:  # an earlier try of this step committed them
            return None
        waiting = create(self.db, "waited", f"(from {parquet(self.stored.lake.files(WAITING.name, [last.name]))})")
        # A case that was erased while it waited has no image to wait for.
        is_dropped = "is_erased(case_id)" if last.kind == "receipts" else "false"
        rows = Relation(f"(select * exclude (batch, sequence, raw) from {waiting} where not {is_dropped})")
        erased = last.waiting - count(self.db, rows)
        part = replace(last, part=last.part + 1, unanswered=0, erased=erased, completes=[])
        prepared = self._route_rows(part, rows, NO_BAD_ROWS, RowTexts(waiting, "raw"), first.rows + first.waiting)
        if prepared.batch.waiting == last.waiting:
            return None
        log.info("Rows of %s that have stopped waiting: %s", last.file, f"{last.waiting - prepared.batch.waiting:,}")
        write_rows(self.db, self.stored.lake, prepared)
        return prepared.batch

    def _route_rows(self, batch: Batch, good: Relation, bad: Relation, texts: RowTexts, out_of: int) -> Prepared:
        """Divide good rows into references, rows to store and rows that wait, and complete their ledger record.

        The batch is refused if more than half of `out_of` rows are bad or cannot be scored.
        """
        db, dataset, now = self.db, BY_KIND[batch.kind], next_timestamp(self.stored.batches)
        holding = self.stored.holding(dataset, good)
        unseen, identical = self.stored.split_identical(dataset, good, holding)
        references = create(db, "reference_runs", query_file("inbox/reference_runs", identical=identical))
        rows = due_rows(dataset, unseen, self.started_at)
        related, earlier = self.stored.find_overlap(dataset, rows, holding)
        rows, draws = self._decide(batch, rows, earlier, bad, out_of, now) if dataset is DECISIONS else (rows, [])
        stored = count(db, rows)
        others = f"anti join {rows} using (line)" if stored < count(db, unseen) else "limit 0"
        waiting = create(db, "waiting", f"(from {unseen} {others})")
        kept = f"(from {unseen} anti join {waiting} using (line))"  # the lines of `rows`, without their sampling

        def repeating(key: Sequence[str]) -> Relation:
            return query_file("inbox/repeated_lines", rows=kept, earlier=earlier, key=", ".join(key or ["line"]))

        # A label's time can repeat without being equal, so any label by one author on one case may be a repeat.
        repeats = create(db, "repeats", repeating([name for name in dataset.key if name != dataset.time]))
        batch = replace(
            batch,
            sequence=len(self.stored.batches) + 1,
            stored_at=max(now, datetime.now(UTC)).isoformat(),
            rows=stored,
            repeats=count(db, repeating(dataset.key) if dataset.time in dataset.key else repeats),
            referenced=count(db, identical),
            waiting=count(db, waiting),
            bad_rows=count(db, bad),
            related=related,
            origins=[
                origin for (origin,) in db.execute(f"select distinct origin from {references} order by 1").fetchall()
            ],
            draws=draws,
            run=self.run.run,
            format_version=FORMAT_VERSION,
        )
        return Prepared(batch, rows, references, waiting, bad, repeats, texts)

    def _decide(
        self, batch: Batch, cases: Relation, earlier: Relation, bad: Relation, out_of: int, now: datetime
    ) -> tuple[Relation, list[Draw]]:
        """The cases that need not wait, with their decisions and samples, and the audit draws to record."""
        db, release, settings = self.db, self.release, self.project.settings
        # A case that is stored as a fallback has had its wait, and its image was counted then.
        given_up = Relation(f"(select case_id from {earlier} where from_image and logits is null and not retracted)")
        inherited, new = inherit_decisions(db, cases, earlier, str(batch.timezone))
        if needs_release(db, new, release, batch.kind) and release and batch.kind == "receipts":
            new = score_images(db, new, self.project, release, batch.name, self.workers, self.run)
            waited = datetime.fromisoformat(self.run.started_at) - datetime.fromisoformat(str(batch.first_seen))
            if abs(waited) < timedelta(hours=settings.scoring.wait_hours):  # it is negative after a fast clock
                new = without_late_images(db, new, given_up, self.project, self.as_of)
        decided = decide(db, new, release, self.project, now)
        counted = Relation(f"(from {decided} anti join {given_up} using (case_id))")
        if not batch.part:
            refusals.check_any_image(db, counted)
        refusals.check_fallbacks(db, counted, bad, out_of)
        sampled, draws = sample(db, decided, self.stored, settings, self.as_of)
        return Relation(f"(from {sampled} union all by name from {inherited})"), draws
