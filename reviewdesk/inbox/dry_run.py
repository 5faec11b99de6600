"""Take one file through a run's stages, against an empty lake in a temporary folder, and report how it was read."""

import copy
import os
import re
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from reviewdesk.database import Database, Relation, one, query_file, records, scratch
from reviewdesk.errors import UsageError
from reviewdesk.inbox import refusals
from reviewdesk.inbox.discovery import InputFile, examine, local_copy
from reviewdesk.inbox.file_names import ignored_as
from reviewdesk.inbox.parse.column_finder import MissingColumns
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.parse_file import read_source
from reviewdesk.inbox.parse.parser import Parsed
from reviewdesk.inbox.pipeline import Pipeline
from reviewdesk.inbox.score import Workers
from reviewdesk.lake.class_lists import stored_class_lists
from reviewdesk.lake.datasets import BY_KIND, DECISIONS
from reviewdesk.lake.releases import active_release
from reviewdesk.lake.runs import Run
from reviewdesk.names import fold
from reviewdesk.project import INPUTS, Project
from reviewdesk.storage.s3 import SCHEME, S3Path

BAD_ROWS_SHOWN = 20
# A column that only this input has, and other systems' names for it. They are tried in order, on folded names.
DISTINCTIVE_COLUMNS = {
    "roster": ("reviewers", "reviewers|startsat"),
    "reviews": ("reviewer", "reviewer|annotator|workerid"),
    "outcomes": ("observed_at", "observedat"),
    "scores": ("confidence", ".*(logit|prob|conf|score|pred).*"),
    "receipts": ("image", "image"),
}


@dataclass
class FileReport:
    """What `check` shows. A field keeps its default if the file was refused before that stage."""

    file: str
    input: str
    status: Literal["readable", "refused", "ignored"] = "readable"
    message: str | None = None
    format: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    from_folders: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    suggested_columns: dict[str, str] = field(default_factory=dict)
    timezone: str | None = None
    first_time: datetime | None = None
    last_time: datetime | None = None
    rows_read: int | None = None
    unanswered: int = 0
    waiting: int = 0
    quarantined: int = 0
    reasons: list[dict[str, Any]] = field(default_factory=list)  # of all the bad rows
    bad_rows: list[dict[str, Any]] = field(default_factory=list)  # the first ones
    release: str | None = None
    cases: int | None = None
    accepted: int | None = None
    fallbacks: int | None = None
    logged_decisions: int | None = None
    coverage: float | None = None

    def update(self, values: dict[str, Any]) -> None:
        vars(self).update(values)


def check_file(project: Project, address: str, kind: str | None, workers: Workers) -> FileReport:
    """Without `kind`, the input is the one whose folder holds the file, or else the one that its columns suggest."""
    path = project.locate(address) if address.startswith(SCHEME) else Path(os.path.abspath(address))  # noqa: PTH100
    holder = next((each for each in INPUTS if str(path).startswith(f"{project.inbox(each)}/")), None)
    file = examine(kind or holder or "scores", path)
    if not (file.problem or path.is_file()):
        raise UsageError(f"{address} is not a file. Name one file, such as a part of a folder's table.")
    report = FileReport(project.relative(path), file.kind)
    name = str(path).removeprefix(f"{project.inbox(holder) if holder else path.parent}/")
    if reason := ignored_as(name):
        report.status, report.message = "ignored", f"its name marks it as {reason}. If it is a table, rename it."
        return report
    with tempfile.TemporaryDirectory() as folder, scratch(Path(folder)) as db:
        trial = copy.copy(project)
        trial.work, trial.index, trial.lake = (Path(folder, name) for name in ("work", "index", "lake"))
        try:
            with local_copy(trial, file) as local:
                report.input = kind or holder or _likely_input(db, trial, local, path.parent)
                release = active_release(project) if BY_KIND[report.input] is DECISIONS else None
                report.release, now = release.id if release else None, datetime.now(UTC).isoformat()
                pipeline = Pipeline(db, trial, release, Run(0, now, now, project.settings.timezone), workers)
                pipeline.class_lists = stored_class_lists(project)
                _fill(report, pipeline, InputFile(report.input, path, file.fingerprint, batch="check"), local)
        except Exception as error:
            report.status, report.message = "refused", refusals.cause_or_raise(error)
            if isinstance(error, MissingColumns):
                report.update(asdict(error.reading) | {"suggested_columns": error.suggested})
    return report


def _fill(report: FileReport, pipeline: Pipeline, file: InputFile, path: Path) -> None:
    db, parsed = pipeline.db, pipeline.parse(file, path)
    report.update(asdict(parsed.reading) | {"rows_read": parsed.rows_read, "unanswered": parsed.unanswered})
    time = BY_KIND[file.kind].time or "starts_at"
    report.update(records(db, f"select min({time}) as first_time, max({time}) as last_time from {parsed.good}")[0])
    _add_bad_rows(report, db, parsed, parsed.bad)
    has_cases = BY_KIND[file.kind] is DECISIONS
    if has_cases and not pipeline.release and one(db, f"select bool_or(logged_decision is null) from {parsed.good}"):
        refusals.check_failure_rate(db, parsed.bad, parsed.rows_read)  # the last stage that needs no release
        return
    prepared = pipeline.prepare(file, path, report.file, parsed)
    if prepared.batch.bad_rows > parsed.bad_rows:
        _add_bad_rows(report, db, parsed, prepared.bad)
    report.waiting = prepared.batch.waiting
    if has_cases:
        report.update(records(db, query_file("inbox/trial_coverage", cases=prepared.rows))[0])


def _add_bad_rows(report: FileReport, db: Database, parsed: Parsed, bad: Relation) -> None:
    report.quarantined = one(db, f"select count(*) from {bad}")
    counts = f"select reason, column_name, count(*) as rows, min(line) as first_line from {bad} group by all"
    report.reasons = records(db, f"{counts} order by rows desc, first_line")
    first = f"(from {bad} order by line limit {BAD_ROWS_SHOWN})"
    texts = f"(select line, {parsed.row_text} as raw from {parsed.source} where line in (select line from {first}))"
    report.bad_rows = records(db, f"from {first} join {texts} using (line) order by line")


def _likely_input(db: Database, project: Project, path: Path, folder: Path | S3Path) -> str:
    with suppress(Exception):  # the pipeline meets the same error, and reports it
        names = [fold(column.name) for column in read_source(db, Context(project, path, folder, "scores")).columns]
        for kind, (ours, pattern) in DISTINCTIVE_COLUMNS.items():
            mapped = fold(project.input(kind).columns.get(ours, ours))
            if any(name == mapped or re.fullmatch(pattern, name) for name in names):
                return kind
    return "scores"
